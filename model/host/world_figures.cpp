// What a world has counted so far.
#include "host/world.hpp"

namespace nicsim {

Usage World::usage() const {
  Usage usage{.interrupts = host_.machine.counters[Counter::interrupts],
              .completions = host_.stack.completions,
              .completion_us = host_.stack.completion_us};
  usage.cpus.reserve(config.host.cpu.cores);
  for (int id = 0; id < config.host.cpu.cores; ++id) {
    const Cpu& cpu = host_.machine.cpu(id);
    usage.cpus.push_back(cpu.times());
    usage.unhalted_s += to_seconds(cpu.residency().unhalted);
    usage.spending.add(cpu.spending);
  }
  usage.clocks = host_.machine.clock_totals();
  std::copy_n(&host_.machine.counters[Counter::c0_usage], kCStates, usage.idle_entries.begin());
  for (int i = 0; i < std::ssize(links_); ++i) {
    Usage::Port& port = usage.ports.emplace_back();
    if (const Nic* nic = host_.nodes().front().nic(i)) {
      port = {nic->rx.wire_bytes_seen(),    nic->tx.wire_bytes_sent(),
              nic->rx.pcie_drops(),         nic->rx.frames_written(),
              nic->tx.frames_sent(),        nic->rx.ddio().lines_written(),
              nic->rx.ddio().lines_missed()};
    }
  }
  for (int id = 0; mirror_ && id < config.mirror.cpu.cores; ++id) {
    usage.peer_cpus.push_back(mirror_->machine.cpu(id).times());
  }
  for (std::size_t i = 0; i < paths_.size(); ++i)
    usage.paths.at(i) = paths_[i].totals(engine.now());
  usage.apps = host_.nodes().front().time_in_apps();
  if (peer_ != nullptr) usage.peer_apps = peer_->time_in_apps();
  return usage;
}

std::int64_t World::unsent(const Stream& stream, bool measured) const {
  constexpr int kMessagesPerCheckIn = 65536;
  const Dispatcher* sender = dispatchers_[stream.index].get();
  if (sender == nullptr || !sender->behind() || sender->counts_from_call()) return 0;
  if (!recounts_.contains(stream.index)) {
    recounts_.emplace(stream.index, Recount{{stream.schedule, recording_of(stream.traffic)}});
  }
  auto& [again, in_warmup] = recounts_.at(stream.index);
  for (; again.next().at <= engine.now(); again.advance()) {
    if (again.taken() % kMessagesPerCheckIn == 0) config.check_in();
    in_warmup += static_cast<int>(!ledger.measures(again.next().at));
  }
  return again.taken() - std::max(stream.schedule.taken(), measured ? in_warmup : 0);
}

bool World::has_ended(int stream) const {
  const TrafficConfig& traffic = config.traffic[stream];
  if (traffic.pattern != Pattern::closed_loop) return streams_[stream].schedule.next().at == kNever;
  return engine.now() >= Time{traffic.stop} ||
         (traffic.count > 0 && ledger.tally(stream).whole.offered >= traffic.count);
}

Reading World::read() const {
  Reading reading{.at = engine.now(), .usage = usage(), .counters = host_.machine.counters};
  for (const Stream& stream : streams_) {
    const auto [made, delivered, dropped] = ledger.tally(stream.index).whole;
    const std::int64_t offered = made + unsent(stream, false);
    reading.streams.push_back({offered, offered - delivered - dropped});
  }
  reading.look_at(host_);
  return reading;
}

Measurement World::measure() const {
  const Usage now = usage();
  Measurement m{{.span = std::max(engine.now() - Time{config.run.warmup}, Duration{}),
                 .usage = now.since(after_warmup_.value_or(now)),
                 .counters = host_.machine.counters},
                config,
                watches.present().survey};
  if (mirror_) m.peer_counters = mirror_->machine.counters;
  if (ideal_peer_) m.peer_counters = ideal_peer_->counters();
  m.in_flight = ledger.messages_alive();
  m.fingerprint = ledger.fingerprint();
  m.moments = watches.present().history.moments();
  for (const Stream& stream : streams_) {
    Tally& tally = m.streams.emplace_back(ledger.tally(stream.index));
    m.unsent += unsent(stream, false);
    tally.whole.offered += unsent(stream, false);
    tally.measured.offered += unsent(stream, true);
    tally.in_flight = tally.whole.offered - tally.whole.delivered - tally.whole.dropped;
    m.total.merge(tally);
    std::vector<int>& silent = m.silent_flows.emplace_back();
    for (const Flow& flow : stream.flows()) {
      if (!flow.delivered) silent.push_back(flow.index);
    }
  }
  m.total.in_flight = m.in_flight + m.unsent;
  return m;
}

}  // namespace nicsim
