// A receive ring, its transmit rings and the interrupt vector that they share.
#pragma once

#include <memory>
#include <optional>

#include "base/alarms.hpp"
#include "cpu/waiting.hpp"
#include "nic/adaptive.hpp"
#include "nic/rings.hpp"
#include "nic/rx_writeback.hpp"

namespace nicsim {

class NicReceiver;

class NicQueue {
 public:
  NicQueue(Machine& machine, const NicConfig& config, NicReceiver& receiver, int index);

  const int index;
  Cpu* irq_cpu;
  RxRing rx;
  TxRing tx;
  TxRing xdp_tx;  ///< XDP and AF_XDP zero copy have their own, so that they need no lock.
  Traffic rx_cleaned;
  Traffic tx_cleaned;

  struct Totals {
    std::int64_t frames = 0;  ///< Written to the ring.
    std::int64_t dropped = 0;
    std::int64_t interrupts = 0;
  };
  Totals totals;

  [[nodiscard]] NicReceiver& receiver() const { return receiver_; }
  /// What its next interrupt will wait for.
  [[nodiscard]] CoalescingPair setting() const;
  /// The NIC's settings have changed.
  void reconfigure(const NicConfig& before);

  // For the driver.

  /// `spinners` are poked at every completion. Call sync() when they come or go.
  void attach(Irq& handler, const Spinners& spinners);
  void sync();
  /// When the last interrupt reached the CPU.
  [[nodiscard]] Time interrupted_at() const { return interrupted_at_; }
  /// LRO is still adding to the next packet, and hands it over at the next interrupt.
  [[nodiscard]] bool merge_is_open() const {
    const Packet* next = rx.done.front();
    return next != nullptr && next->tcp && next->payload > 0 && next->time > interrupted_at_;
  }
  /// Whether the driver can see the next frame's descriptor.
  [[nodiscard]] bool shows_frame() const {
    return rx.done.size() > writeback_.hidden(machine_.now());
  }
  /// The end of a poll: lets the adaptive rule decide, and unmasks. Frames that a poll has `left`
  /// on purpose cause no further interrupt.
  [[gnu::flatten]] void enable_irq(bool left = false);
  void trigger_irq();
  /// For good, and before any frame has come.
  void mask_irq() {
    moderator_.fire();
    sync();
  }

  // For the rest of the NIC.

  void on_rx_done(Packet* frame, Time now) {
    frame->time = now;
    if (hands_over_at_once_) [[likely]] {
      rx.done.push(frame);
    } else {
      merge_or_hold(frame);
    }
    moderator_.on_rx(now);
    if (listening_) on_completion();
  }
  /// After that, for the rest of a train.
  void on_followers(const Packet& train, Duration each);
  [[nodiscard]] bool hands_over_at_once() const { return hands_over_at_once_; }
  /// So many arrivals may be noted late.
  [[nodiscard]] int frames_that_can_wait() const {
    return spinners_->empty() ? moderator_.harmless_arrivals() : 0;
  }
  [[gnu::flatten]] void on_tx_done();
  void on_doorbell(const Packet& first) {
    if (writes_back_singly_ && first.descriptors > 1) write_back_first_descriptor();
  }

 private:
  [[gnu::noinline]] void merge_or_hold(Packet* frame);
  bool merge_with_last(Packet* frame);
  [[gnu::noinline]] void adapt();
  [[gnu::noinline]] void write_back_first_descriptor();
  [[gnu::noinline, gnu::flatten]] void on_completion();
  void on_writeback() { spinners_->poke(); }
  void listen(bool listening);
  [[gnu::flatten]] void on_timer();

  Machine& machine_;
  const NicConfig& config_;
  NicReceiver& receiver_;
  std::unique_ptr<AdaptiveModeration> adaptive_;
  Moderator moderator_;
  bool lro_;
  RxWriteback writeback_;
  bool hands_over_at_once_;
  Timer timer_;
  std::optional<Timer> writeback_timer_;  ///< Only a CPU that spins needs to be told.
  bool writes_back_singly_;
  Alarms<NicQueue> first_descriptors_;
  Irq* handler_ = nullptr;
  Time interrupted_at_{};
  const Spinners* spinners_ = nullptr;
  bool listening_ = false;  ///< An arrival could interrupt or end a spin, so it must be on time.
};

}  // namespace nicsim
