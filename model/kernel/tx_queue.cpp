#include "kernel/tx_queue.hpp"

#include "kernel/qdisc_runner.hpp"
#include "kernel/veth.hpp"
#include "packet/framing.hpp"

namespace nicsim {
namespace {

/// Enough descriptors for the largest packet.
constexpr int kStopBelow = 21;

}  // namespace

Duration segment_front(Cpu& cpu, PacketQueue& packets, int mtu) {
  Machine& machine = cpu.machine();
  Packet* large = packets.pop();
  const Duration time = machine.costs.gso.times(large->segments);
  PacketQueue cut;
  while (large->segments > 1) cut.push(split_segment(machine.ledger, *large, mss_for(mtu)));
  cut.push(large);
  cut.splice(packets);
  packets = cut;
  return time;
}

TxQueue::TxQueue(Machine& machine, Nic& nic, int index)
    : ring(nic.rx.queue(index).tx), machine_(machine), nic_(nic), bql_(machine.kernel.bql) {}

Task<> TxQueue::transmit(Cpu& cpu, PacketQueue& packets) {
  return veth == nullptr ? post_to_ring(cpu, packets) : veth->transmit(cpu, packets);
}

Task<> TxQueue::post_to_ring(Cpu& cpu, PacketQueue& packets) {
  const KernelConfig& kernel = machine_.kernel;
  for (bool more = !packets.empty() && !ring_stopped_; more;) {
    if (packets.front()->segments > 1 && !nic_.config.tso) {
      co_await cpu.spend(segment_front(cpu, packets, nic_.config.mtu));
    }
    co_await cpu.spend(lock_.hold(cpu, cpu.draw(machine_.costs.driver_tx)));
    if (!ring_stopped_) post(packets.pop());  // Another CPU may have had the lock first.
    more = !packets.empty() && !(kernel.bql_interrupts_bulk() ? stopped() : ring_stopped_);
    const bool xmit_more = more && kernel.dequeues_in_bulk();
    if (xmit_more || ring.posted.empty()) continue;
    co_await cpu.spend(machine_.costs.doorbell);
    nic_.tx.doorbell(ring);
  }
}

void TxQueue::post(Packet* packet) {
  nic_.tx.post(ring, packet);
  ring_stopped_ = ring.free < kStopBelow;
  if (!bql_) return;
  const bool had_room = dql_.available() >= 0;
  dql_.queued(packet->ring_bytes);
  machine_.counters[Counter::bql_stops] += static_cast<int>(had_room && dql_.available() < 0);
}

void TxQueue::completed(Cpu& cpu, int descriptors, int bytes) {
  const bool was_stopped = stopped();
  ring.free += descriptors;
  if (bql_) dql_.completed(bytes, machine_.now());
  if (ring_stopped_ && ring.free >= std::min(2 * kStopBelow, nic_.config.tx_ring - 1)) {
    ring_stopped_ = false;
    ++machine_.counters[Counter::tx_restart_queue];
    spinners.poke();
  }
  if (was_stopped && !stopped() && qdisc != nullptr) qdisc->schedule(cpu);
}

}  // namespace nicsim
