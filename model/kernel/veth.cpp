#include "kernel/veth.hpp"

#include "kernel/skb.hpp"

namespace nicsim {

Veth::Veth(Machine& sender, NetDevice& from, NetDevice& to, int queue)
    : sender_(sender),
      tx_queue_(from.tx_queue(queue)),
      napi_(to.napi(queue)),
      ring_(napi_.driver.queue.rx),
      config_(to.nic.config) {
  tx_queue_.veth = this;
  napi_.driver.veth = this;
}

Task<> Veth::transmit(Cpu& cpu, PacketQueue& packets) {
  const bool pushes_back = tx_queue_.qdisc != nullptr && sender_.kernel.veth_stops_its_queue();
  while (!packets.empty()) {
    if (packets.front()->segments > 1) co_await cpu.spend(segment_front(cpu, packets, config_.mtu));
    co_await cpu.spend(sender_.costs.driver_tx);
    if (ring_.empty > 0) {
      push(packets.pop());
      co_await cpu.spend(notify(cpu));
    } else if (pushes_back) {
      tx_queue_.stop();
      co_return;
    } else {
      co_await cpu.spend(drop_skb(cpu, packets.pop(), Place::nic, Counter::tx_dropped));
    }
  }
}

void Veth::push(Packet* packet) {
  ++sender_.counters[Counter::tx_packets];
  sender_.stamp(*packet, Stage::driver_tx);
  packet->from = sender_.side;
  if (packet->flow->traffic->host_sends && sender_.side == Side::host) {
    sender_.ledger.deliver(*packet, sender_.now());
  }
  packet->descriptors = 1;
  packet->sender = -1;
  --ring_.empty;
  ring_.done.push(packet);
  napi_.driver.queue.poke_spinners();
}

// __veth_xdp_flush
Duration Veth::notify(Cpu& cpu) {
  if (masked_) return 0s;
  // While a busy poller or the timer has the NAPI, the request is only noted.
  masked_ = !napi_.scheduled();
  return napi_.request_poll(cpu, sender_.now());
}

Duration Veth::unmask(Cpu& cpu) {
  masked_ = false;
  return ring_.done.empty() ? 0s : notify(cpu);
}

Duration Veth::take(Cpu& cpu, Packet& packet) const {
  ++cpu.machine().counters[Counter::rx_packets];
  PacketOwner* owner = std::exchange(packet.owner, nullptr);
  const Duration time = owner == nullptr ? 0s : owner->on_freed(cpu, packet.truesize);
  packet.truesize = allocated_truesize(std::max(packet.length - kUdpHeaders, 0), config_.truesize);
  return time;
}

void Veth::on_refill(Cpu& cpu) {
  if (tx_queue_.ring_stopped()) tx_queue_.completed(cpu, 0, 0);
}

}  // namespace nicsim
