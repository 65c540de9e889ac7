// The driver of a physical NIC, after ixgbe_clean_rx_irq, ixgbe_clean_tx_irq, ixgbe_xmit_frame and
// ixgbe_xmit_zc (Linux 6.12). What differs between such drivers is data: see model/drivers.
#pragma once

#include "kernel/queue_driver.hpp"
#include "nic/nic.hpp"

namespace nicsim {

class NicDriver final : public QueueDriver, Irq {
 public:
  NicDriver(NetDevice& device, int index, Nic& nic);

  Task<> start_xmit(Cpu& cpu, PacketQueue& packets) override;
  Task<Pollable::Outcome> poll(Cpu& cpu, int budget) override;
  Duration unmask(Cpu& cpu) override;
  bool has_work() override;
  [[nodiscard]] int queued() const override { return queue_.rx.frames(); }

  void reconfigure() override;
  void on_spinners() override { queue_.sync(); }
  bool xdp_xmit(Packet* frame) override;
  void xdp_flush() override { nic_.tx.doorbell(queue_.xdp_tx); }
  void use_buffers(UserBuffers& buffers) override { queue_.rx.stock_from(buffers); }
  void xsk_wakeup() override;

 private:
  Duration enter(Cpu& cpu) override { return cpu.draw(Step::irq); }
  Duration handle(Cpu& cpu) override;
  Task<> linger(Cpu& cpu) override;
  [[nodiscard]] std::string name() const override { return napi.name(); }

  /// The next packet that the NIC has finished, or null.
  [[gnu::always_inline]] inline Packet* next_packet();
  [[gnu::always_inline]] inline Duration read_packet(Cpu& cpu, const Packet& frame);
  [[gnu::always_inline]] inline Pause run_program(Cpu& cpu, const Packet& frame,
                                                  Xdp::Verdict verdict);
  /// Pays `cold` too, if that is still owed.
  [[gnu::always_inline]] inline Pause build_skb(Cpu& cpu, Packet& frame, Duration& cold);
  /// Returns how many frames it has taken.
  Task<int> merge_train(Cpu& cpu, int budget);
  [[nodiscard]] bool stops_when_full() const;
  Duration refill(Cpu& cpu, int wanted);

  [[nodiscard]] bool has_tx_work() const {
    return !queue_.tx.done.empty() || !queue_.xdp_tx.done.empty() || can_send_xsk();
  }
  [[nodiscard]] bool can_send_xsk() const {
    return !xsk_tx.empty() && queue_.xdp_tx.free >= nic_.tx.descriptors_for(*xsk_tx.front());
  }
  [[gnu::noinline]] Step kick();
  void post(Packet* packet);
  /// Returns whether it stopped at its limit.
  Task<bool> clean_tx(Cpu& cpu);
  [[gnu::flatten]] Duration retire(Cpu& cpu, Packet* packet);

  Stack& stack_;
  Nic& nic_;
  NicQueue& queue_;
  NicReceiver& receiver_;
  int stop_below_ = 0;
  int refill_at_ = 0;     ///< So many used descriptors are given back within a poll.
  int refill_after_ = 0;  ///< The same at its end.
  bool waits_for_merges_ = false;
  bool may_hold_back_ = false;    ///< A finished frame may not be there for the poll yet.
  bool looks_each_time_ = false;  ///< A later arrival may change a frame that is in the ring.
  bool maps_before_refill_;
  SpinLock tx_lock_;
};

}  // namespace nicsim
