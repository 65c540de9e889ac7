// Senders that skip IP: AF_PACKET's transmit ring (tpacket_snd), AF_XDP in copy mode
// (__xsk_generic_xmit) and zero-copy mode, and pktgen. Follows Linux 6.12.
#include "kernel/skb.hpp"
#include "nic/ddio.hpp"
#include "socket/sender.hpp"

namespace nicsim {
namespace {

class RawSender : public Sender {
 public:
  using Sender::Sender;

 protected:
  [[nodiscard]] NetDevice& route(const Cpu& cpu, Packet& frame) const {
    NetDevice& device = *hop_of(frame).out;
    frame.device = &device;
    frame.sender = static_cast<std::int16_t>(caller_.app_index);
    frame.queue = caller_.app.binds_queues()
                      ? static_cast<std::int16_t>(caller_.thread_index % device.config.queues)
                      : device.pick_tx_queue(cpu.id(), *frame.flow);
    return device;
  }

  /// Writes the frames' descriptors to the mapped ring.
  Pause fill_ring(Cpu& cpu, const PacketQueue& frames, Duration more = {}) const {
    machine_.stamp(frames, Stage::send_wait);
    return cpu.spend(CpuMode::user, cpu.time_for(Step::ring_user, frames.size()) + more);
  }

  /// Straight to the driver, past the qdisc, the taps and BQL. Tries again until all have fitted.
  Task<> insist(Thread& thread, QueueDriver& queue, PacketQueue& frames) {
    while (!frames.empty()) {
      while (queue.tx.driver_stopped()) {
        co_await queue.tx.spinners.spin(thread.cpu(), thread.cpu().mean(Step::spin));
      }
      machine_.stamp(frames, Stage::send_wait);
      Cpu& cpu = thread.cpu();
      cpu.local_bh_disable();
      co_await queue.start_xmit(cpu, frames);
      co_await cpu.local_bh_enable();
    }
  }
};

/// An sk_buff for each frame, made inside the system call.
class SkbSender final : public RawSender {
 public:
  explicit SkbSender(const Caller& caller)
      : RawSender(caller), buffer_(effective_sndbuf(caller.netns.config.kernel, caller.app)) {}

  Task<> send(Thread& thread, PacketQueue& frames) override {
    const bool xsk = caller_.app.is_xsk();
    // V2 and V3 attach the ring's own pages to the sk_buff.
    const bool copies = xsk || caller_.app.socket == SocketKind::packet_v4;
    co_await fill_ring(thread.cpu(), frames);
    for (int sent = 0; !frames.empty(); ++sent) {
      if (sent == 0 || (xsk && sent % kXskFramesPerCall == 0)) {
        co_await thread.cpu().spend(Step::syscall);
        machine_.stamp(frames, Stage::syscall);
      }
      while (buffer_.full()) {
        ++machine_.counters[Counter::sndbuf_waits];
        co_await buffer_.writers.sleep(thread);
      }
      Packet* frame = frames.pop();
      machine_.stamp(*frame, Stage::send_wait);
      NetDevice& device = route(thread.cpu(), *frame);
      buffer_.charge(*frame, allocated_truesize(std::max(frame->length - kUdpHeaders, 0)));
      const Duration time = thread.cpu().draw(Step::packet_tx) +
                            thread.cpu().time_for(Step::copy, copies ? frame->length : 0);
      co_await thread.cpu().spend(time + alloc_skb(thread.cpu(), *frame));
      machine_.stamp(*frame, Stage::copy);
      co_await transmit(thread, device, frame);
    }
  }

  void reconfigure() override {
    buffer_.resize(effective_sndbuf(caller_.netns.config.kernel, caller_.app));
  }

 private:
  static constexpr int kXskFramesPerCall = 32;

  Task<> transmit(Thread& thread, NetDevice& device, Packet* frame) {
    QueueDriver& queue = device.queue(frame->queue);
    PacketQueue one;
    if (caller_.app.is_xsk()) {
      one.push(frame);
      co_await insist(thread, queue, one);
      co_return;
    }
    Cpu& cpu = thread.cpu();
    cpu.local_bh_disable();
    if (caller_.app.qdisc_bypass) {
      one.push(frame);
      co_await queue.start_xmit(cpu, one);
      if (!one.empty())
        co_await cpu.spend(drop_skb(cpu, frame, Place::tx_ring, Counter::tx_dropped));
    } else {
      co_await device.queue_xmit(cpu, frame);
    }
    co_await cpu.local_bh_enable();
  }

  SendBuffer buffer_;
};

/// The system call only makes sure of a poll, which moves the frames to the NIC.
class ZeroCopySender final : public RawSender {
 public:
  explicit ZeroCopySender(const Caller& caller)
      : RawSender(caller),
        in_flight_(caller.app.ring_size),
        one_poll_{.budget = caller.app.busy_poll_budget,
                  .prefer = caller.app.prefer_busy_poll,
                  .done = [] { return true; },
                  .pokes = &in_flight_.writers.spinners} {}

  Task<> send(Thread& thread, PacketQueue& frames) override {
    Duration misses{};
    for (const Packet* frame = frames.front(); frame != nullptr; frame = frame->next) {
      misses += ddio_resend_time(thread.cpu(), *frame);
    }
    co_await fill_ring(thread.cpu(), frames, misses);
    machine_.stamp(frames, Stage::copy);
    while (!frames.empty()) {
      co_await wait_for_completions(thread);
      NetDevice& device = route(thread.cpu(), *frames.front());
      QueueDriver& queue = device.queue(frames.front()->queue);
      while (!frames.empty() && !in_flight_.full() &&
             &route(thread.cpu(), *frames.front()) == &device) {
        in_flight_.charge(*frames.front(), 1);
        queue.xsk_tx.push(frames.pop());
      }
      queue.spinners.poke();
      co_await thread.cpu().spend(Step::syscall);
      if (caller_.app.busy_poll > 0s) {
        co_await queue.napi.busy_loop(thread, one_poll_);
      }
      if (!queue.xsk_tx.empty()) queue.xsk_wakeup();
    }
  }

 private:
  Task<> wait_for_completions(Thread& thread) {
    while (in_flight_.full()) {
      if (caller_.app.wait == Wait::spin) {
        co_await in_flight_.writers.spinners.spin(thread.cpu(), thread.cpu().mean(Step::spin));
      } else {
        ++machine_.counters[Counter::sndbuf_waits];
        co_await in_flight_.writers.sleep(thread);
      }
    }
  }

  SendBuffer in_flight_;  ///< In frames: between the TX ring and the COMPLETION ring.
  BusyPoll one_poll_;
};

/// A kernel thread. Its batch is pktgen's `burst`, with one doorbell.
class Pktgen final : public RawSender {
 public:
  using RawSender::RawSender;

  Task<> send(Thread& thread, PacketQueue& frames) override {
    while (!frames.empty()) {
      NetDevice& device = route(thread.cpu(), *frames.front());
      QueueDriver& queue = device.queue(frames.front()->queue);
      machine_.stamp(frames, Stage::send_wait);
      PacketQueue burst;
      Duration time{};
      while (!frames.empty() && &route(thread.cpu(), *frames.front()) == &device) {
        if (made_++ % std::max(caller_.app.clone_skb, 1) == 0) {
          time += thread.cpu().draw(Step::pktgen);
          time += alloc_skb(thread.cpu(), *frames.front());
        }
        burst.push(frames.pop());
      }
      co_await thread.cpu().spend(time);
      machine_.stamp(burst, Stage::headers);
      co_await insist(thread, queue, burst);
    }
  }

 private:
  std::int64_t made_ = 0;
};

}  // namespace

std::unique_ptr<Sender> make_raw_sender(const Caller& caller) {
  if (caller.app.socket == SocketKind::pktgen) return std::make_unique<Pktgen>(caller);
  if (caller.app.socket == SocketKind::xdp_zerocopy)
    return std::make_unique<ZeroCopySender>(caller);
  return std::make_unique<SkbSender>(caller);
}

}  // namespace nicsim
