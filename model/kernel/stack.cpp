#include "kernel/stack.hpp"

#include "kernel/skb.hpp"
#include "socket/tcp_sock.hpp"

namespace nicsim {

Stack::Stack(Machine& machine, const LinkConfig& link_config, std::deque<Link>& links,
             const Stack* beside)
    : machine(machine), steers_(!machine.kernel.rps_cpus.empty() || machine.kernel.rfs) {
  for (int id = 0; id < machine.config.cpu.cores; ++id) {
    softnets_.push_back(beside != nullptr ? beside->softnets_[id]
                                          : std::make_shared<Softnet>(*this, machine.cpu(id)));
  }
  for (const NicConfig& nic : machine.config.nics) {
    devices_.push_back(
        std::make_unique<NetDevice>(*this, nic, link_config, links[devices_.size()]));
  }
}

Duration Stack::netif_rx(Cpu& cpu, Packet* packet) {
  const int target = packet->flow->ends[machine.side].steer_cpu;
  return softnet(cpu).enqueue_to(*softnets_[target < 0 ? cpu.id() : target], packet);
}

Task<> Stack::steer(Cpu& cpu, PacketQueue& packets) {
  PacketQueue local;
  while (Packet* packet = packets.pop()) {
    if (packet->flow->ends[machine.side].steer_cpu < 0) {
      local.push(packet);
      continue;
    }
    co_await cpu.spend(machine.costs.backlog);
    co_await cpu.spend(netif_rx(cpu, packet));
  }
  co_await process(cpu, local, Stage::driver);
}

Task<> Stack::process(Cpu& cpu, PacketQueue& packets, Stage waited) {
  while (Packet* packet = packets.pop()) {
    machine.stamp(*packet, waited);
    NetDevice& input = device(packet->flow->traffic->nic_index);
    const NicConfig& nic = input.nic.config;
    if (!input.taps.empty() || (nic.xdp && nic.xdp_mode == XdpMode::generic)) [[unlikely]] {
      const bool goes_on = co_await before_ip(cpu, input, packet);
      if (!goes_on) continue;
    }

    const FlowEnd& end = packet->flow->ends[machine.side];
    if (end.socket == nullptr) {
      co_await without_socket(cpu, packet);
      continue;
    }
    if (packet->fragment) [[unlikely]] {
      const bool whole = co_await reassemble(cpu, packet);
      if (!whole) continue;
    }

    Duration time = cpu.draw(machine.costs.ip_rx);
    time += cpu.fetch_from(std::exchange(packet->cpu, cpu.id()));
    co_await cpu.spend(time + end.socket->admit(cpu, *packet));
    machine.stamp(*packet, Stage::stack);
    end.socket->note_napi(input.napi(packet->queue));
    co_await cpu.spend(end.socket->enqueue(cpu, packet));
    if (end.tcp != nullptr && end.tcp->has_output()) co_await end.tcp->push(cpu);
  }
}

Task<bool> Stack::before_ip(Cpu& cpu, NetDevice& device, Packet* packet) {
  const NicConfig& nic = device.nic.config;
  if (nic.xdp && nic.xdp_mode == XdpMode::generic) {
    Xdp& xdp = device.napi(packet->queue).driver.xdp;
    co_await cpu.spend(xdp.cost(cpu, *packet));
    Packet buffer = *packet;  // The verdict may take the record, and leaves the sk_buff to free.
    const std::int16_t allocator = std::exchange(packet->alloc_cpu, -1);
    if (!xdp.run(cpu, packet)) {
      co_await xdp.flush(cpu);
      co_await cpu.spend(release_skb(cpu, buffer));
      co_return false;
    }
    packet->alloc_cpu = allocator;
  }
  co_await device.visit_taps(cpu, *packet, true);
  co_return true;
}

// A datagram that has lost a fragment is given up at once, and not after ipfrag_time.
Task<bool> Stack::reassemble(Cpu& cpu, Packet* fragment) {
  ++machine.counters[Counter::reasm_reqds];
  co_await cpu.spend(machine.costs.defrag);
  Message* message = fragment->messages;
  const bool intact = message == nullptr || (message->holders == 1 && message->lost_at == kNever);
  if (!fragment->more_fragments && intact) {
    if (message != nullptr) fragment->truesize += message->truesize;
    co_return true;
  }
  if (message != nullptr) message->truesize += fragment->truesize;
  machine.ledger.deliver(*fragment, machine.now());
  const Duration time = cpu.draw(machine.costs.ip_rx);
  co_await cpu.spend(time + consume_skb(cpu, fragment));
  co_return false;
}

// A packet that no socket wants: filtered, forwarded, or dropped.
Task<> Stack::dispose(Cpu& cpu, Packet* packet) {
  const CostConfig& costs = machine.costs;
  const Action action = packet->flow->traffic->action;
  Duration time = cpu.draw(costs.ip_rx);
  time += cpu.fetch_from(packet->cpu);
  if (action == Action::filter_drop) time += cpu.draw(costs.filter);
  co_await cpu.spend(time);
  machine.stamp(*packet, Stage::stack);

  if (action == Action::ip_forward) {
    ++machine.counters[Counter::forw_datagrams];
    co_await cpu.spend(costs.ip_forward);
    machine.stamp(*packet, Stage::route);
    co_await cpu.spend(costs.netfilter);
    machine.stamp(*packet, Stage::netfilter);
    NetDevice& output = output_device(*packet);
    packet->queue = output.pick_forward_queue(cpu.id(), packet->queue);
    co_await output.queue_xmit(cpu, packet);
  } else if (action == Action::filter_drop) {
    ++machine.counters[Counter::filter_drops];
    machine.ledger.deliver(*packet, machine.now());
    co_await cpu.spend(consume_skb(cpu, packet));
  } else {
    co_await cpu.spend(drop_skb(cpu, packet, Place::no_socket, Counter::udp_no_ports));
  }
}

}  // namespace nicsim
