// udp_sendmsg and tcp_sendmsg (Linux 6.12). Each thread has a send buffer of its own for UDP, and
// each TCP message takes a call.
#include "kernel/skb.hpp"
#include "packet/framing.hpp"
#include "socket/error_queue.hpp"
#include "socket/sender.hpp"
#include "socket/tcp/sock.hpp"

namespace nicsim {
namespace {

constexpr int kPage = 4096;
/// A long write sees to what has waited for the lock after so many packets.
constexpr int kPacketsUnderLock = 16;

bool must_copy(const NetDevice& device) { return !device.config.sg || device.has_taps(); }

/// Copies so many bytes, or with MSG_ZEROCOPY pins their pages.
Duration take_from_user(const Cpu& cpu, const Caller& caller, const NetDevice& device, int bytes) {
  if (!caller.app.msg_zerocopy) return cpu.time_for(Step::copy, bytes);
  const Duration pinning = cpu.time_for(Step::zerocopy_pin, (bytes + kPage - 1) / kPage);
  return must_copy(device) ? pinning + cpu.time_for(Step::copy, bytes) : pinning;
}

class UdpSender final : public Sender, PacketOwner {
 public:
  explicit UdpSender(const Caller& caller)
      : Sender(caller), buffer_(effective_sndbuf(caller.netns.config.kernel, caller.app)) {}

  Task<> send(Thread& thread, PacketQueue& packets) override {
    machine_.stamp(packets, Stage::send_wait);
    co_await thread.cpu().spend(Step::syscall);
    machine_.stamp(packets, Stage::syscall);
    while (Packet* datagram = packets.pop()) {
      if (buffer_.full() && caller_.app.msg_dontwait) {
        machine_.drop(datagram, Place::sndbuf, Counter::udp_sndbuf_errors);
        continue;
      }
      while (buffer_.full()) {
        ++machine_.counters[Counter::sndbuf_waits];
        co_await buffer_.writers.sleep(thread);
      }
      co_await send_one(thread, datagram);
    }
  }

 private:
  Task<> send_one(Thread& thread, Packet* datagram) {
    NetDevice& device = *hop_of(*datagram).out;
    const bool pins = caller_.app.msg_zerocopy;
    if (pins) co_await errors_.open(thread, ++pinned_, must_copy(device));
    machine_.stamp(*datagram, Stage::send_wait);
    datagram->queue = device.pick_tx_queue(thread.cpu().id(), *datagram->flow);
    PacketQueue frames;
    fragment(machine_.ledger, datagram, device.config.mtu, frames);
    Duration time = thread.cpu().draw(Step::send);
    if (caller_.app.connected) time -= std::min(time, thread.cpu().mean(Step::route));
    for (Packet* frame = frames.front(); frame != nullptr; frame = frame->next) {
      buffer_.charge(*frame, allocated_truesize(std::max(
                                 frame->length - kUdpHeaders - frame->flow->encapsulation, 0)));
      time += alloc_skb(thread.cpu(), *frame);
    }
    if (pins) datagram->owner = this;
    co_await thread.cpu().spend(time);
    machine_.stamp(*datagram, Stage::route);
    co_await thread.cpu().spend(take_from_user(thread.cpu(), caller_, device, datagram->payload));
    machine_.stamp(*datagram, Stage::copy);
    co_await thread.cpu().spend(thread.cpu().draw(Step::udp_tx) * frames.size());
    machine_.stamp(*datagram, Stage::headers);
    co_await thread.cpu().spend(output_hooks_time(thread.cpu(), caller_.netns));
    machine_.stamp(*datagram, Stage::netfilter);

    Cpu& cpu = thread.cpu();
    cpu.local_bh_disable();
    while (Packet* frame = frames.pop()) co_await device.queue_xmit(cpu, frame);
    // udp_send_skb counts ENOBUFS, and tells the app nothing.
    if (std::exchange(buffer_.refused, false)) ++machine_.counters[Counter::udp_sndbuf_errors];
    co_await cpu.local_bh_enable();
    if (pins) co_await thread.cpu().spend(errors_.read(thread.cpu()));
  }

  /// The last fragment of a pinned datagram.
  Duration on_freed(Cpu& cpu, int truesize) override {
    const Duration time = buffer_.on_freed(cpu, truesize);
    return time + errors_.complete_to(cpu, ++released_);
  }

  void on_refused(const Packet& packet) override { buffer_.on_refused(packet); }

  SendBuffer buffer_;
  ErrorQueue errors_{machine_};
  std::int64_t pinned_ = 0;
  std::int64_t released_ = 0;
};

class TcpWriter final : public Sender {
 public:
  using Sender::Sender;

  Task<> send(Thread& thread, PacketQueue& packets) override {
    while (Packet* draft = packets.pop()) {
      Message& message = *draft->messages;
      const NetDevice& device = *hop_of(*draft).out;
      TcpSock& sock = TcpSock::at(hop_of(*draft));
      TcpEndpoint& endpoint = sock.endpoint();
      machine_.ledger.free(draft);

      stamp(message, Stage::send_wait);
      co_await thread.cpu().spend(sock.connect_time(thread.cpu()));
      co_await thread.cpu().spend(Step::syscall);
      stamp(message, Stage::syscall);
      co_await thread.cpu().spend(Step::send);
      stamp(message, Stage::route);
      const bool pins = caller_.app.msg_zerocopy;
      if (pins) co_await sock.pin(thread, message.payload, must_copy(device));
      const TcpOptions& options = endpoint.options();
      for (int left = message.payload, packets_made = 1; left > 0; ++packets_made) {
        while (!endpoint.has_room()) {
          ++machine_.counters[Counter::sndbuf_waits];
          co_await sock.writers.sleep(thread);
        }
        stamp(message, Stage::send_wait);
        const int bytes = std::min(left, options.size_goal);
        left -= bytes;
        sock.owned_by_writer = !options.fixed();
        co_await thread.cpu().spend(take_from_user(thread.cpu(), caller_, device, bytes));
        stamp(message, Stage::copy);
        const bool queues = endpoint.sender().write_seq() > endpoint.sender().state().snd_nxt;
        endpoint.write(machine_.now(), bytes, left == 0 ? &message : nullptr);
        // Within a write, only a packet that is first in line is pushed.
        if (sock.owned_by_writer && queues && left > 0 && packets_made % kPacketsUnderLock != 0 &&
            endpoint.has_room()) {
          continue;
        }
        sock.owned_by_writer = false;
        Cpu& cpu = thread.cpu();
        cpu.local_bh_disable();
        co_await sock.push(cpu);
        co_await cpu.local_bh_enable();
      }
      if (pins) co_await thread.cpu().spend(sock.errors().read(thread.cpu()));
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
  return std::make_unique<TcpWriter>(caller);
}

}  // namespace nicsim
