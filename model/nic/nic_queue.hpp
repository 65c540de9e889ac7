// A receive ring, its transmit rings and the interrupt vector that they share.
#pragma once

#include <memory>

#include "base/alarms.hpp"
#include "cpu/waiting.hpp"
#include "nic/adaptive.hpp"
#include "nic/rings.hpp"

namespace nicsim {

class NicReceiver;

class NicQueue {
 public:
  NicQueue(Machine& machine, const NicConfig& config, NicReceiver& receiver, int index);

  const int index;
  Cpu& irq_cpu;
  RxRing rx;
  TxRing tx;
  TxRing xdp_tx;  ///< XDP and AF_XDP zero copy have their own, so that they need no lock.
  Traffic rx_cleaned;
  Traffic tx_cleaned;

  // For the driver.

  void set_handler(Irq& handler) { handler_ = &handler; }
  /// When the last interrupt reached the CPU.
  [[nodiscard]] Time interrupted_at() const { return interrupted_at_; }
  /// The end of a poll: lets the adaptive rule decide, and unmasks.
  [[gnu::flatten]] void enable_irq();
  void trigger_irq();
  /// While it spins on this queue, the CPU is poked at every completion.
  void add_spinner(Cpu& cpu);
  void remove_spinner(Cpu& cpu);
  void poke_spinners() const { spinners_.poke(); }

  // For the rest of the NIC.

  void on_rx_done(Packet* frame, Time now) {
    frame->time = now;
    if (!lro_ || !merge_with_last(frame)) rx.done.push(frame);
    moderator_.on_rx(now);
    if (listening_) on_completion();
  }
  [[gnu::flatten]] void on_tx_done();
  void on_doorbell(const Packet& first) {
    if (writes_back_singly_ && first.descriptors > 1) write_back_first_descriptor();
  }

 private:
  [[gnu::noinline]] bool merge_with_last(Packet* frame);
  [[nodiscard]] CoalescingPair setting() const;
  [[gnu::noinline]] void adapt();
  [[gnu::noinline]] void write_back_first_descriptor();
  void on_completion();
  void sync();
  void listen(bool listening);
  [[gnu::flatten]] void on_timer();

  Machine& machine_;
  const NicConfig& config_;
  NicReceiver& receiver_;
  std::unique_ptr<AdaptiveModeration> adaptive_;
  Moderator moderator_;
  bool lro_;
  Timer timer_;
  bool writes_back_singly_;
  Alarms<NicQueue> first_descriptors_;
  Irq* handler_ = nullptr;
  Time interrupted_at_{};
  Spinners spinners_;
  bool listening_ = false;  ///< An arrival could interrupt or end a spin, so it must be on time.
};

}  // namespace nicsim
