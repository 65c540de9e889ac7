// udp_sendmsg and tcp_sendmsg (Linux 6.12). Each thread has a send buffer of its own for UDP, and
// each TCP message takes a call.
#include "kernel/skb.hpp"
#include "packet/framing.hpp"
#include "socket/error_queue.hpp"
#include "socket/sender.hpp"
#include "socket/tcp_sock.hpp"

namespace nicsim {
namespace {

constexpr int kPage = 4096;

bool must_copy(const NetDevice& device) {
  const NicConfig& nic = device.nic.config;
  return !nic.sg || nic.driver == Driver::veth || !device.taps.empty();
}

/// Copies so many bytes, or with MSG_ZEROCOPY pins their pages.
Duration take_from_user(const Caller& caller, const NetDevice& device, int bytes) {
  const CostConfig& costs = caller.stack.machine.costs;
  if (!caller.app.msg_zerocopy) return costs.copy.times(bytes);
  const Duration pinning = costs.zerocopy_pin.times((bytes + kPage - 1) / kPage);
  return must_copy(device) ? pinning + costs.copy.times(bytes) : pinning;
}

class UdpSender final : public Sender, PacketOwner {
 public:
  explicit UdpSender(const Caller& caller)
      : Sender(caller), buffer_(effective_sndbuf(machine_.kernel, caller.app)) {}

  Task<> send(Cpu& cpu, PacketQueue& packets) override {
    machine_.stamp(packets, Stage::send_wait);
    co_await cpu.spend(machine_.costs.syscall);
    machine_.stamp(packets, Stage::syscall);
    while (Packet* datagram = packets.pop()) {
      if (buffer_.full() && caller_.app.msg_dontwait) {
        machine_.drop(datagram, Place::sndbuf, Counter::udp_sndbuf_errors);
        continue;
      }
      while (buffer_.full()) {
        ++machine_.counters[Counter::sndbuf_waits];
        co_await buffer_.writers.sleep(caller_.thread);
      }
      co_await send_one(cpu, datagram);
    }
  }

 private:
  Task<> send_one(Cpu& cpu, Packet* datagram) {
    const CostConfig& costs = machine_.costs;
    NetDevice& device = caller_.stack.output_device(*datagram);
    const bool pins = caller_.app.msg_zerocopy;
    if (pins) co_await errors_.open(cpu, caller_.thread, ++pinned_, must_copy(device));
    machine_.stamp(*datagram, Stage::send_wait);
    datagram->queue = device.pick_tx_queue(cpu.id(), *datagram->flow);
    PacketQueue frames;
    fragment(machine_.ledger, datagram, device.nic.config.mtu, frames);
    Duration time = cpu.draw(costs.send);
    for (Packet* frame = frames.front(); frame != nullptr; frame = frame->next) {
      buffer_.charge(*frame, allocated_truesize(std::max(frame->length - kUdpHeaders, 0)));
      time += alloc_skb(cpu, *frame);
    }
    if (pins) datagram->owner = this;
    co_await cpu.spend(time);
    machine_.stamp(*datagram, Stage::route);
    co_await cpu.spend(take_from_user(caller_, device, datagram->payload));
    machine_.stamp(*datagram, Stage::copy);
    co_await cpu.spend(cpu.draw(costs.udp_tx) * frames.size());
    machine_.stamp(*datagram, Stage::headers);
    co_await cpu.spend(costs.netfilter);
    machine_.stamp(*datagram, Stage::netfilter);

    cpu.local_bh_disable();
    while (Packet* frame = frames.pop()) co_await device.queue_xmit(cpu, frame);
    co_await cpu.local_bh_enable();
    if (pins) co_await cpu.spend(errors_.read(cpu));
  }

  /// The last fragment of a pinned datagram.
  Duration on_freed(Cpu& cpu, int truesize) override {
    const Duration time = buffer_.on_freed(cpu, truesize);
    return time + errors_.complete_to(cpu, ++released_);
  }

  SendBuffer buffer_;
  ErrorQueue errors_{machine_};
  std::int64_t pinned_ = 0;
  std::int64_t released_ = 0;
};

class TcpSender final : public Sender {
 public:
  using Sender::Sender;

  Task<> send(Cpu& cpu, PacketQueue& packets) override {
    while (Packet* draft = packets.pop()) {
      Message& message = *draft->messages;
      const NetDevice& device = caller_.stack.output_device(*draft);
      TcpSock& sock = *draft->flow->ends[machine_.side].tcp;
      machine_.ledger.free(draft);

      stamp(message, Stage::send_wait);
      co_await cpu.spend(machine_.costs.syscall);
      stamp(message, Stage::syscall);
      co_await cpu.spend(machine_.costs.send);
      stamp(message, Stage::route);
      const bool pins = caller_.app.msg_zerocopy;
      if (pins) co_await sock.pin(caller_.thread, message.payload, must_copy(device));
      for (int left = message.payload; left > 0;) {
        while (sock.sndbuf_full()) {
          ++machine_.counters[Counter::sndbuf_waits];
          co_await sock.writers.sleep(caller_.thread);
        }
        stamp(message, Stage::send_wait);
        const int bytes = std::min(left, sock.size_goal());
        left -= bytes;
        co_await cpu.spend(take_from_user(caller_, device, bytes));
        stamp(message, Stage::copy);
        sock.write(bytes, left == 0 ? &message : nullptr);
        cpu.local_bh_disable();
        co_await sock.push(cpu);
        co_await cpu.local_bh_enable();
      }
      if (pins) co_await cpu.spend(sock.errors().read(cpu));
    }
  }

 private:
  void stamp(Message& message, Stage stage) const {
    message.stamp(machine_.own(stage), machine_.now());
  }
};

}  // namespace

std::unique_ptr<Sender> make_udp_sender(const Caller& caller) {
  return std::make_unique<UdpSender>(caller);
}

std::unique_ptr<Sender> make_tcp_sender(const Caller& caller) {
  return std::make_unique<TcpSender>(caller);
}

}  // namespace nicsim
