#include "packet/ledger.hpp"

#include "base/random.hpp"

namespace nicsim {
namespace {

constexpr Duration kSpillOver = Duration::max() / 2;

void add(Tally::Counts& to, const Tally::Counts& from) {
  to.offered += from.offered;
  to.delivered += from.delivered;
  to.dropped += from.dropped;
}

double samples(const Tally& tally) {
  return static_cast<double>(std::max<std::int64_t>(tally.latency.count(), 1));
}

}  // namespace

void Tally::spill() {
  for (std::size_t i = 0; i < kStages; ++i) spilled_us[i] += to_us(recent_stages[i]);
  spilled_total_us += to_us(recent_total);
  recent_stages = {};
  recent_total = {};
}

void Tally::merge(const Tally& other) {
  add(whole, other.whole);
  add(measured, other.measured);
  for (std::size_t i = 0; i < kPlaces; ++i) {
    drops[i] += other.drops[i];
    measured_drops[i] += other.measured_drops[i];
    lost_segments[i] += other.lost_segments[i];
    measured_lost_segments[i] += other.measured_lost_segments[i];
  }
  in_flight += other.in_flight;
  transactions += other.transactions;
  payload_bytes += other.payload_bytes;
  repeated_segments += other.repeated_segments;
  latency.merge(other.latency);
  spilled_total_us += other.spilled_total_us + to_us(other.recent_total);
  for (std::size_t i = 0; i < kStages; ++i) {
    spilled_us[i] += other.spilled_us[i] + to_us(other.recent_stages[i]);
  }
}

void Tally::absorb(Tally& other) {
  for (std::size_t i = 0; i < kStages; ++i) recent_stages[i] += other.recent_stages[i];
  recent_total += std::exchange(other.recent_total, {});
  other.recent_stages = {};
  merge(std::exchange(other, {}));
  if (recent_total > kSpillOver) spill();
}

double Tally::mean_latency_us() const {
  return (spilled_total_us + to_us(recent_total)) / samples(*this);
}

double Tally::mean_us(std::size_t stage) const {
  return (spilled_us[stage] + to_us(recent_stages[stage])) / samples(*this);
}

Ledger::Ledger(std::span<const TrafficConfig> traffic, Time warmup_end)
    : traffic_(traffic),
      warmup_end_(warmup_end == Time{} ? Time{Duration{-1}} : warmup_end),
      accounts_(traffic.size()) {
  for (std::size_t i = 0; i < traffic.size(); ++i) accounts_[i].transmits = traffic[i].transmitted;
}

Ledger& Ledger::add_branch() {
  return *branches_.emplace_back(std::make_unique<Ledger>(traffic_, warmup_end_));
}

void Ledger::gather() {
  for (const auto& branch : branches_) {
    for (std::size_t i = 0; i < accounts_.size(); ++i) {
      accounts_[i].tally.absorb(branch->accounts_[i].tally);
    }
    fingerprint_ += std::exchange(branch->fingerprint_, 0);
  }
}

std::int64_t Ledger::messages_alive() const {
  std::int64_t alive = messages_.in_use();
  for (const auto& branch : branches_) alive += branch->messages_.in_use();
  return alive;
}

std::int64_t Ledger::packets_alive() const {
  std::int64_t alive = packets_.in_use();
  for (const auto& branch : branches_) alive += branch->packets_.in_use();
  return alive;
}

bool Ledger::holds_over(std::int64_t most) const {
  std::int64_t records = messages_.made() + packets_.made();
  for (const auto& branch : branches_)
    records += branch->messages_.made() + branch->packets_.made();
  return records > most && std::max(messages_alive(), packets_alive()) > most;
}

void Ledger::drop(Packet* packet, Place place, Time now) {
  if (packet->tcp && packet->keeper != nullptr) {
    Tally& tally = accounts_[packet->flow->stream].tally;
    tally.lost_segments[place] += packet->segments;
    if (!recent_.empty()) recent_[packet->flow->stream].lost_segments[place] += packet->segments;
    if (measures(now)) tally.measured_lost_segments[place] += packet->segments;
    while (Message* message = packet->messages) {
      packet->messages = message->next;
      packet->keeper->keep(message);
    }
  }
  if (packet->departed && measures(now)) {
    accounts_[packet->flow->stream].tally.bytes_lost_beyond += packet->payload;
  }
  while (Message* message = packet->messages) {
    packet->messages = message->next;
    // The NIC may learn of its drops late, so compare times and do not trust the order.
    if (std::tie(now, place) < std::tie(message->lost_at, message->lost_in)) {
      message->lost_at = now;
      message->lost_in = place;
    }
    if (--message->holders == 0) settle_lost(message);
  }
  free(packet);
}

// The latency of a TCP source's message ends here, but it is delivered only once it is read.
void Ledger::note_departure(const Packet& frame, Time now) {
  const Observer& observer = accounts_[frame.flow->stream].observer;
  for (Message* m = frame.messages; m != nullptr; m = m->next) {
    if (m->has_left()) continue;
    m->left_at = now;
    m->stamped = kNever;
    m->reached_port = true;
    if (observer) observer(*m, now, false);
  }
}

void Ledger::deliver_otherwise(Message* message, Time now) {
  if (--message->holders > 0) return;
  message->stamp(Stage::stack, now);  // If fragments overtook each other.
  if (message->lost_at == kNever) {
    settle(message, now, message->has_left() ? message->left_at : now);
  } else {
    settle_lost(message);
  }
}

void Ledger::settle(Message* message, Time now, Time end) {
  Account& account = accounts_[message->flow->stream];
  ++account.tally.whole.delivered;
  if (measures(now)) [[likely]] {
    message->flow->delivered = true;
    record(account.tally, *message, end, account.transmits);
  }
  close(message, account, end, 0);
}

void Ledger::settle_lost(Message* message) {
  Account& account = accounts_[message->flow->stream];
  Tally& tally = account.tally;
  const int measured = static_cast<int>(measures(message->lost_at));
  ++tally.whole.dropped;
  ++tally.drops[message->lost_in];
  tally.measured.dropped += measured;
  tally.measured_drops[message->lost_in] += measured;
  close(message, account, message->lost_at, 1 + static_cast<std::uint64_t>(message->lost_in));
}

void Ledger::close(Message* message, const Account& account, Time when, std::uint64_t fate) {
  const std::uint64_t which = (static_cast<std::uint64_t>(message->sequence) << 20U) +
                              (static_cast<std::uint64_t>(message->flow->stream) << 8U) + fate;
  fingerprint_ += mix((which * kGoldenRatio) + when.time_since_epoch().count());
  if (account.watched) [[unlikely]]
    tell_watchers(*message, when);
  messages_.give_back(message);
}

void Ledger::tell_watchers(const Message& message, Time end) {
  const Account& account = accounts_[message.flow->stream];
  const bool lost = message.lost_at != kNever;
  if (!recent_.empty()) {
    Tally& tally = recent_[message.flow->stream];
    if (lost) {
      ++tally.measured.dropped;
      ++tally.drops[message.lost_in];
    } else {
      record(tally, message, end, account.transmits);
    }
  }
  if (observer_) observer_(message, end, lost);
  if (account.observer && !message.has_left()) account.observer(message, end, lost);
}

void Ledger::record(Tally& tally, const Message& message, Time end, bool transmits) {
  ++tally.measured.delivered;
  tally.transactions += static_cast<int>(message.reply);
  tally.payload_bytes += message.payload;
  const Duration latency = end - message.origin;
  tally.latency.add(latency);
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kReceiveStages; ++i) tally.recent_stages[i] += message.stages[i];
  if (transmits) {
#pragma GCC unroll 16
    for (auto i = kReceiveStages; i < kStages; ++i) tally.recent_stages[i] += message.stages[i];
  }
  tally.recent_total += latency;
  if (tally.recent_total > kSpillOver) tally.spill();
}

}  // namespace nicsim
