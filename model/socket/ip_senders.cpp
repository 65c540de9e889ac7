// udp_sendmsg and tcp_sendmsg (Linux 6.12). Each thread has a send buffer of its own for UDP, and
// each TCP message takes a call.
#include "kernel/skb.hpp"
#include "packet/framing.hpp"
#include "socket/error_queue.hpp"
#include "socket/sender.hpp"
#include "socket/tcp/sock.hpp"
#include "socket/uring.hpp"

namespace nicsim {
namespace {

constexpr int kPage = 4096;
/// A long write sees to what has waited for the lock after so many packets.
constexpr int kPacketsUnderLock = 16;

bool must_copy(const NetDevice& device) { return !device.config.sg || device.has_taps(); }

/// Copies so many bytes, or with MSG_ZEROCOPY pins their pages.
Duration take_from_user(Cpu& cpu, const Caller& caller, const NetDevice& device, int bytes) {
  if (!caller.app.msg_zerocopy) return cpu.time_for(Step::copy, bytes);
  const bool registered = caller.app.registered_buffers && caller.app.io != Io::syscall;
  const Duration pinning =
      cpu.time_for(Step::zerocopy_pin, registered ? 0 : (bytes + kPage - 1) / kPage);
  return must_copy(device) ? pinning + cpu.time_for(Step::copy, bytes) : pinning;
}

/// io_uring tells of a zero-copy send's end in its own ring.
bool uses_error_queue(const AppConfig& app) { return app.msg_zerocopy && app.io == Io::syscall; }

/// io_send_zc_import
Step accounting(const AppConfig& app) {
  const bool pins = app.msg_zerocopy && app.io != Io::syscall && !app.registered_buffers;
  return pins ? Step::uring_pin : Step::none;
}

class UdpSender final : public Sender, PacketOwner {
 public:
  explicit UdpSender(const Caller& caller)
      : Sender(caller), buffer_(effective_sndbuf(caller.netns.config.kernel, caller.app)) {}

  Task<> send(Thread& thread, PacketQueue& packets) override {
    machine_.stamp(packets, Stage::send_wait);
    if (caller_.app.udp_segment) [[unlikely]]
      gather(packets);
    co_await thread.cpu().spend(submit_time(thread.cpu(), caller_.app, packets.size()));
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

  void reconfigure() override {
    buffer_.resize(effective_sndbuf(caller_.netns.config.kernel, caller_.app));
  }

 private:
  void gather(PacketQueue& packets) const {
    for (PacketQueue rest = std::exchange(packets, {}); !rest.empty();) {
      Packet* first = rest.pop();
      gather_segments(machine_.ledger, *first, hop_of(*first).out->config.mtu, rest);
      packets.push(first);
    }
  }

  Task<> send_one(Thread& thread, Packet* datagram) {
    NetDevice& device = *hop_of(*datagram).out;
    const bool pins = uses_error_queue(caller_.app);
    if (pins) co_await errors_.open(thread, ++pinned_, must_copy(device));
    machine_.stamp(*datagram, Stage::send_wait);
    datagram->queue = device.pick_tx_queue(thread.cpu().id(), *datagram->flow);
    PacketQueue frames;
    fragment(machine_.ledger, datagram, device.config.mtu, frames);
    Duration time = thread.cpu().draw(Step::send);
    if (caller_.app.msg_zerocopy) time += thread.cpu().draw(accounting(caller_.app));
    if (caller_.app.connected) {
      time -= thread.cpu().refund(Step::send, std::min(time, thread.cpu().mean(Step::route)));
    }
    for (Packet* frame = frames.front(); frame != nullptr; frame = frame->next) {
      const int bytes = std::max(frame->length - kUdpHeaders - frame->flow->encapsulation, 0);
      // A packet of several is in pages, as TCP's are.
      buffer_.charge(*frame, frame->segments > 1 ? tcp_truesize(bytes) : allocated_truesize(bytes));
      time += alloc_skb(thread.cpu(), *frame);
    }
    if (pins) datagram->owner = this;
    co_await thread.cpu().spend(time);
    machine_.stamp(*datagram, Stage::route);
    co_await thread.cpu().spend(take_from_user(thread.cpu(), caller_, device, datagram->payload));
    machine_.stamp(*datagram, Stage::copy);
    co_await thread.cpu().spend(thread.cpu().draw(Step::udp_tx, frames.size()));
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
    // io_uring submits them all with the first.
    for (int unsubmitted = packets.size(); Packet* draft = packets.pop();) {
      Message& message = *draft->messages;
      const NetDevice& device = *hop_of(*draft).out;
      TcpSock& sock = TcpSock::at(hop_of(*draft));
      TcpEndpoint& endpoint = sock.endpoint();
      machine_.ledger.free(draft);

      stamp(message, Stage::send_wait);
      co_await thread.cpu().spend(sock.connect_time(thread.cpu()));
      if (caller_.app.io == Io::syscall || unsubmitted > 0) {
        co_await thread.cpu().spend(
            submit_time(thread.cpu(), caller_.app, std::exchange(unsubmitted, 0)));
      }
      stamp(message, Stage::syscall);
      co_await thread.cpu().spend(Step::send);
      if (caller_.app.msg_zerocopy) co_await thread.cpu().spend(accounting(caller_.app));
      stamp(message, Stage::route);
      const bool pins = uses_error_queue(caller_.app);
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
