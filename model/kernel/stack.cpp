#include "kernel/stack.hpp"

#include "kernel/skb.hpp"
#include "nic/ddio.hpp"

namespace nicsim {
namespace {

[[gnu::always_inline]] inline Pause admit(Cpu& cpu, Packet& packet, Socket& socket) {
  const Duration time = ip_receive_time(cpu, packet);
  return cpu.spend(time + socket.admit(cpu, packet));
}

}  // namespace

Stack::Stack(Machine& machine) : machine(machine) {
  for (int id = 0; id < machine.config.cpu.cores; ++id) {
    softnets_.push_back(std::make_unique<Softnet>(*this, machine.cpu(id)));
  }
}

Duration Stack::enqueue_to_backlog(Cpu& cpu, Packet* packet) {
  const int target = packet->hop().steer_cpu;
  return softnet(cpu).enqueue_to(*softnets_[target < 0 ? cpu.id() : target], packet);
}

Task<> Stack::netif_rx(Cpu& cpu, PacketQueue& packets) {
  while (Packet* packet = packets.pop()) co_await cpu.spend(enqueue_to_backlog(cpu, packet));
}

Task<> Stack::steer(Cpu& cpu, PacketQueue& packets) {
  PacketQueue local;
  while (Packet* packet = packets.pop()) {
    if (packet->hop().steer_cpu < 0) {
      local.push(packet);
      continue;
    }
    co_await cpu.spend(Step::backlog);
    co_await cpu.spend(enqueue_to_backlog(cpu, packet));
  }
  co_await receive(cpu, local);
}

Task<> Stack::process(Cpu& cpu, PacketQueue& packets, Stage waited) {
  while (Packet* packet = packets.pop()) {
    const Time began = cpu.now();
    if (packet->device->has_hooks()) [[unlikely]] {
      cpu.machine().stamp(*packet, waited);
      const bool goes_on = co_await packet->device->run_hooks(cpu, packet);
      if (!goes_on) continue;
    }
    const Hop& hop = packet->hop();
    if (hop.socket == nullptr) {
      cpu.machine().stamp(*packet, waited);
      co_await without_socket(cpu, packet, hop);
      continue;
    }
    if (packet->fragment) [[unlikely]] {
      cpu.machine().stamp(*packet, waited);
      const bool whole = co_await reassemble(cpu, packet);
      if (!whole) continue;
    }

    co_await admit(cpu, *packet, *hop.socket);
    cpu.machine().stamp(*packet, Stage::stack, Lap{waited, began});
    if (hop.socket->notes_napi()) hop.socket->note_napi(hop.device->queue(packet->queue).napi);
    co_await cpu.spend(hop.socket->enqueue(cpu, packet));
    if (hop.sock != nullptr && hop.sock->has_output()) co_await hop.sock->push(cpu);
  }
}

// A datagram that has lost a fragment is given up at once, and not after ipfrag_time.
Task<bool> Stack::reassemble(Cpu& cpu, Packet* fragment) {
  ++cpu.machine().counters[Counter::reasm_reqds];
  co_await cpu.spend(Step::defrag);
  Message* message = fragment->messages;
  const bool intact = message == nullptr || (message->holders == 1 && message->lost_at == kNever);
  if (!fragment->more_fragments && intact) {
    if (message != nullptr) fragment->truesize += message->truesize;
    co_return true;
  }
  if (message != nullptr) message->truesize += fragment->truesize;
  cpu.machine().ledger.deliver(*fragment, cpu.now());
  const Duration time = cpu.draw(Step::ip_rx);
  co_await cpu.spend(time + consume_skb(cpu, fragment));
  co_return false;
}

Task<> Stack::without_socket(Cpu& cpu, Packet* packet, const Hop& hop) {
  if (hop.handler != nullptr) return hop.handler->receive(cpu, packet);
  if (Protocols* protocols = hop.device->netns.protocols) return protocols->receive(cpu, packet);
  if (hop.action != Action::ip_forward) return dispose(cpu, packet);
  return ip_forward(cpu, packet, *hop.out, ip_receive_time(cpu, *packet));
}

Task<> Stack::dispose(Cpu& cpu, Packet* packet) {
  const bool routed = packet->hop().action == Action::input_drop;
  const bool filtered = routed || packet->hop().action == Action::filter_drop;
  Duration time = ip_receive_time(cpu, *packet);
  if (routed) time += cpu.draw(Step::route);
  if (filtered) time += cpu.draw(Step::filter);
  co_await cpu.spend(time);
  cpu.machine().stamp(*packet, Stage::stack);
  if (filtered) {
    ++cpu.machine().counters[Counter::filter_drops];
    cpu.machine().ledger.deliver(*packet, cpu.now());
    co_await cpu.spend(consume_skb(cpu, packet));
  } else {
    co_await cpu.spend(drop_skb(cpu, packet, Place::no_socket, Counter::udp_no_ports));
  }
}

Task<> Stack::ip_forward(Cpu& cpu, Packet* packet, NetDevice& output, Duration receiving) {
  co_await cpu.spend(receiving);
  cpu.machine().stamp(*packet, Stage::stack);
  cpu.machine().counters[Counter::forw_datagrams] += packet->segments;
  packet->forwarded = true;
  const Duration time = cpu.draw(Step::ip_forward);
  co_await cpu.spend(time + ddio_resend_time(cpu, *packet));
  cpu.machine().stamp(*packet, Stage::route);
  co_await cpu.spend(Step::netfilter);
  cpu.machine().stamp(*packet, Stage::netfilter);
  packet->queue = output.pick_forward_queue(cpu.id(), packet->queue);
  co_await output.queue_xmit(cpu, packet);
}

}  // namespace nicsim
