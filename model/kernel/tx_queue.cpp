#include "kernel/tx_queue.hpp"

#include "kernel/qdisc_runner.hpp"
#include "packet/framing.hpp"

namespace nicsim {

Duration segment_front(Cpu& cpu, PacketQueue& packets, int mtu) {
  Machine& machine = cpu.machine();
  Packet* large = packets.pop();
  const Duration time = cpu.time_for(Step::gso, large->segments);
  PacketQueue cut;
  const int mss = mss_for(mtu - large->flow->mtu_cut);
  while (large->segments > 1) cut.push(split_segment(machine.ledger, *large, mss));
  cut.push(large);
  cut.splice(packets);
  packets = cut;
  return time;
}

void TxQueue::sent(int bytes) {
  if (!bql_) return;
  const bool had_room = dql_.available() >= 0;
  dql_.queued(bytes);
  machine_.counters[Counter::bql_stops] += static_cast<int>(had_room && dql_.available() < 0);
}

void TxQueue::completed(Cpu& cpu, int bytes, bool has_room) {
  const bool was_stopped = stopped();
  if (bql_) dql_.completed(bytes, machine_.now());
  if (driver_stopped_ && has_room) {
    driver_stopped_ = false;
    ++machine_.counters[Counter::tx_restart_queue];
    spinners.poke();
  }
  if (was_stopped && !stopped() && qdisc != nullptr) qdisc->schedule(cpu);
}

}  // namespace nicsim
