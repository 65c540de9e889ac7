// Senders that skip IP: AF_PACKET's transmit ring (tpacket_snd), AF_XDP in copy mode
// (__xsk_generic_xmit) and zero-copy mode, and pktgen. Follows Linux 6.12.
#include "kernel/skb.hpp"
#include "socket/sender.hpp"

namespace nicsim {
namespace {

class RawSender : public Sender {
 public:
  using Sender::Sender;

 protected:
  [[nodiscard]] NetDevice& route(const Cpu& cpu, Packet& frame) const {
    NetDevice& device = caller_.stack.output_device(frame);
    frame.sender = static_cast<std::int16_t>(caller_.app_index);
    frame.queue = caller_.app.binds_queues()
                      ? static_cast<std::int16_t>(caller_.thread_index % device.nic.config.queues)
                      : device.pick_tx_queue(cpu.id(), *frame.flow);
    return device;
  }

  /// Writes the frames' descriptors to the mapped ring.
  Pause fill_ring(Cpu& cpu, const PacketQueue& frames) const {
    machine_.stamp(frames, Stage::send_wait);
    return cpu.spend(CpuMode::user, machine_.costs.ring_user.times(frames.size()));
  }

  /// Straight to the driver, past the qdisc, the taps and BQL. Tries again until all have fitted.
  Task<> insist(Cpu& cpu, TxQueue& queue, PacketQueue& frames) {
    while (!frames.empty()) {
      while (queue.ring_stopped()) {
        queue.spinners.add(cpu);
        co_await cpu.spin(machine_.costs.spin.mean, kNever);
        queue.spinners.remove(cpu);
      }
      machine_.stamp(frames, Stage::send_wait);
      cpu.local_bh_disable();
      co_await queue.transmit(cpu, frames);
      co_await cpu.local_bh_enable();
    }
  }
};

/// An sk_buff for each frame, made inside the system call.
class SkbSender final : public RawSender {
 public:
  explicit SkbSender(const Caller& caller)
      : RawSender(caller), buffer_(effective_sndbuf(machine_.kernel, caller.app)) {}

  Task<> send(Cpu& cpu, PacketQueue& frames) override {
    const CostConfig& costs = machine_.costs;
    const bool xsk = caller_.app.is_xsk();
    // V2 and V3 attach the ring's own pages to the sk_buff.
    const bool copies = xsk || caller_.app.socket == SocketKind::packet_v4;
    co_await fill_ring(cpu, frames);
    for (int sent = 0; !frames.empty(); ++sent) {
      if (sent == 0 || (xsk && sent % kXskFramesPerCall == 0)) {
        co_await cpu.spend(costs.syscall);
        machine_.stamp(frames, Stage::syscall);
      }
      while (buffer_.full()) {
        ++machine_.counters[Counter::sndbuf_waits];
        co_await buffer_.writers.sleep(caller_.thread);
      }
      Packet* frame = frames.pop();
      machine_.stamp(*frame, Stage::send_wait);
      NetDevice& device = route(cpu, *frame);
      buffer_.charge(*frame, allocated_truesize(std::max(frame->length - kUdpHeaders, 0)));
      const Duration time =
          cpu.draw(costs.packet_tx) + costs.copy.times(copies ? frame->length : 0);
      co_await cpu.spend(time + alloc_skb(cpu, *frame));
      machine_.stamp(*frame, Stage::copy);
      co_await transmit(cpu, device, frame);
    }
  }

 private:
  static constexpr int kXskFramesPerCall = 32;

  Task<> transmit(Cpu& cpu, NetDevice& device, Packet* frame) {
    TxQueue& queue = device.tx_queue(frame->queue);
    PacketQueue one;
    if (caller_.app.is_xsk()) {
      one.push(frame);
      co_await insist(cpu, queue, one);
      co_return;
    }
    cpu.local_bh_disable();
    if (caller_.app.qdisc_bypass) {
      one.push(frame);
      co_await queue.transmit(cpu, one);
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

  Task<> send(Cpu& cpu, PacketQueue& frames) override {
    co_await fill_ring(cpu, frames);
    machine_.stamp(frames, Stage::copy);
    while (!frames.empty()) {
      co_await wait_for_completions(cpu);
      NetDevice& device = route(cpu, *frames.front());
      Napi& napi = device.napi(frames.front()->queue);
      while (!frames.empty() && !in_flight_.full() && &route(cpu, *frames.front()) == &device) {
        in_flight_.charge(*frames.front(), 1);
        napi.driver.xsk_tx.push(frames.pop());
      }
      napi.driver.queue.poke_spinners();
      co_await cpu.spend(machine_.costs.syscall);
      if (caller_.app.busy_poll > 0s) {
        co_await napi.busy_loop(cpu, one_poll_);
      }
      if (!napi.driver.xsk_tx.empty()) napi.kick();
    }
  }

 private:
  Task<> wait_for_completions(Cpu& cpu) {
    while (in_flight_.full()) {
      if (caller_.app.wait == Wait::spin) {
        in_flight_.writers.spinners.add(cpu);
        co_await cpu.spin(machine_.costs.spin.mean, kNever);
        in_flight_.writers.spinners.remove(cpu);
      } else {
        ++machine_.counters[Counter::sndbuf_waits];
        co_await in_flight_.writers.sleep(caller_.thread);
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

  Task<> send(Cpu& cpu, PacketQueue& frames) override {
    while (!frames.empty()) {
      NetDevice& device = route(cpu, *frames.front());
      TxQueue& queue = device.tx_queue(frames.front()->queue);
      machine_.stamp(frames, Stage::send_wait);
      PacketQueue burst;
      Duration time{};
      while (!frames.empty() && &route(cpu, *frames.front()) == &device) {
        if (made_++ % std::max(caller_.app.clone_skb, 1) == 0) {
          time += cpu.draw(machine_.costs.pktgen);
          time += alloc_skb(cpu, *frames.front());
        }
        burst.push(frames.pop());
      }
      co_await cpu.spend(time);
      machine_.stamp(burst, Stage::headers);
      co_await insist(cpu, queue, burst);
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
