#include "kernel/veth.hpp"

#include "kernel/net_device.hpp"
#include "kernel/skb.hpp"

namespace nicsim {

void Veth::pair(const NetDevice& one, const NetDevice& other) {
  for (int i = 0; i < one.config.queues; ++i) {
    auto& here = dynamic_cast<Veth&>(one.queue(i));
    auto& there = dynamic_cast<Veth&>(other.queue(i));
    here.peer_ = &there;
    there.peer_ = &here;
  }
}

// veth_xmit
Task<> Veth::start_xmit(Cpu& cpu, PacketQueue& packets) {
  const bool pushes_back = tx.qdisc != nullptr && machine_.kernel.veth_stops_its_queue();
  while (!packets.empty()) {
    if (packets.front()->segments > 1) co_await cpu.spend(segment_front(cpu, packets, config_.mtu));
    co_await cpu.spend(Step::driver_tx);
    if (!peer_->full()) {
      co_await cpu.spend(peer_->accept(cpu, packets.pop()));
    } else if (pushes_back) {
      tx.stop();
      co_return;
    } else {
      co_await cpu.spend(drop_skb(cpu, packets.pop(), Place::nic, Counter::tx_dropped));
    }
  }
}

Duration Veth::accept(Cpu& cpu, Packet* packet) {
  ++machine_.counters[Counter::tx_packets];
  machine_.stamp(*packet, Stage::driver_tx);
  machine_.ledger.depart(*packet, machine_.now());
  packet->enter(&device);
  packet->descriptors = 1;
  ring_.push(packet);
  spinners.poke();
  return request_poll(cpu);
}

// __veth_xdp_flush
Duration Veth::request_poll(Cpu& cpu) {
  if (masked_) return 0s;
  // While a busy poller or the timer has the NAPI, the request is only noted.
  masked_ = !napi.scheduled();
  return napi.request_poll(cpu, machine_.now());
}

Duration Veth::unmask(Cpu& cpu) {
  masked_ = false;
  return ring_.empty() ? 0s : request_poll(cpu);
}

Duration Veth::take_over(Cpu& cpu, Packet& packet) const {
  ++machine_.counters[Counter::rx_packets];
  const Duration time = orphan_skb(cpu, packet);
  packet.truesize = allocated_truesize(std::max(packet.length - kUdpHeaders, 0), config_.truesize);
  return time;
}

// veth_poll
Task<Pollable::Outcome> Veth::poll(Cpu& cpu, int budget) {
  int work = 0;
  Duration cold = cpu.quote(Step::cold_stack);
  while (work < budget) {
    if (consumed_ >= config_.rx_refill) {
      consumed_ = 0;
      peer_->tx.completed(cpu, 0, /*has_room=*/true);
    }
    Packet* packet = ring_.pop();
    if (packet == nullptr) break;
    ++work;
    ++consumed_;
    Duration time = read_descriptor(cpu, *packet);
    time += take_over(cpu, *packet);
    if (native_xdp_) {
      const Xdp::Verdict verdict = xdp.verdict(*packet);
      co_await cpu.spend(std::exchange(time, 0s) + xdp.cost(cpu, *packet, verdict));
      if (xdp.run(cpu, packet, verdict) != Xdp::Fate::passed) continue;
    }
    co_await cpu.spend(time + cpu.charge(Step::cold_stack, std::exchange(cold, 0s)) +
                       napi.receive_time(cpu));
    if (napi.receive(packet)) co_await napi.pass_up(cpu);
  }
  if (native_xdp_ && xdp.needs_flush()) co_await xdp.flush(cpu);
  co_return {work};
}

}  // namespace nicsim
