#include "kernel/conntrack.hpp"

#include "kernel/skb.hpp"

namespace nicsim {

// The entries of connections that closed before the run expire evenly.
bool Conntrack::full() {
  const Time now = machine_.now();
  while (!closed_.empty() && closed_.front() <= now) closed_.pop_front();
  const double age =
      to_seconds(now.time_since_epoch()) / to_seconds(kernel_.nf_conntrack_time_wait);
  const double earlier = kernel_.conntrack_closed_before * std::max(1 - age, 0.0);
  return static_cast<double>(open_ + std::ssize(closed_) + 1) + earlier > kernel_.nf_conntrack_max;
}

Task<bool> Conntrack::track(Cpu& cpu, Packet* packet, Hop& hop) {
  co_await cpu.spend(Step::conntrack);
  if (hop.tracked && static_cast<std::int16_t>(packet->connection - hop.connection) <= 0) {
    co_return true;
  }
  if (hop.tracked) {
    hop.tracked = false;
    --open_;
    closed_.push_back(machine_.now() + kernel_.nf_conntrack_time_wait);
  }
  const Duration time = cpu.draw(Step::conntrack_new);
  co_await cpu.spend(time + touch_count(cpu));
  if (hop.action == Action::input_drop) {  // It is freed again before it is confirmed.
    co_await cpu.spend(touch_count(cpu));
  } else if (hop.tracked) {  // Another CPU was quicker.
  } else if (!full()) {
    hop.tracked = true;
    hop.connection = packet->connection;
    ++open_;
    unassured_ += static_cast<int>(!packet->tcp && !packet->flow->journey.round_trip);
  } else if (unassured_ > 0) {
    // early_drop makes room at another flow's expense, so as many flows stay without an entry.
    ++machine_.counters[Counter::conntrack_early_drop];
  } else {
    co_await cpu.spend(drop_skb(cpu, packet, Place::conntrack, Counter::conntrack_drop));
    co_return false;
  }
  co_return true;
}

}  // namespace nicsim
