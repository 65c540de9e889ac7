// What a driver does to one pair of rings in a poll, after ixgbe_clean_rx_irq, ixgbe_clean_tx_irq
// and ixgbe_xmit_zc.
#pragma once

#include "kernel/gro.hpp"
#include "kernel/tx_queue.hpp"
#include "kernel/xdp.hpp"

namespace nicsim {

class QueueDriver {
 public:
  QueueDriver(Stack& stack, Nic& nic, TxQueue& tx_queue);

  NicQueue& queue;
  Gro gro;
  Xdp xdp;
  Veth* veth = nullptr;  ///< Fills the receive ring, in place of hardware.
  PacketQueue xsk_tx;    ///< AF_XDP frames that wait for a place in the ring.

  /// A packet's wait in the ring is split at these two times.
  Time triggered_at{};
  Time first_polled_at{};

  /// Whether a poll would find anything to do.
  bool has_work();
  [[nodiscard]] bool has_tx_work() const {
    return !queue.tx.done.empty() || !queue.xdp_tx.done.empty() || can_send_xsk();
  }
  /// The last poll found too few of the app's buffers.
  [[nodiscard]] bool starved() const { return starved_; }

  /// Returns whether it stopped at its limit.
  Task<bool> clean_tx(Cpu& cpu);
  /// Returns the packets taken.
  Task<int> clean_rx(Cpu& cpu, int budget);

 private:
  [[nodiscard]] bool can_send_xsk() const {
    return !xsk_tx.empty() && queue.xdp_tx.free >= nic_.tx.descriptors_for(*xsk_tx.front());
  }
  /// The NIC is still adding to the next packet, and hands it over at its next interrupt.
  [[nodiscard]] bool merge_is_open() const {
    const Packet* next = queue.rx.done.front();
    return next != nullptr && next->tcp && next->payload > 0 && next->time > queue.interrupted_at();
  }
  Duration refill(Cpu& cpu, int held_back = 0);
  [[gnu::always_inline]] inline Duration read_descriptor(Cpu& cpu, const Packet& frame);
  [[gnu::flatten]] Duration retire(Cpu& cpu, Packet* packet);

  Stack& stack_;
  Machine& machine_;
  Nic& nic_;
  const NicConfig& config_;
  TxQueue& tx_queue_;
  bool native_xdp_;
  bool to_backlog_;  ///< A driver from before NAPI.
  bool waits_for_merges_;
  bool maps_before_refill_;
  bool starved_ = false;
};

}  // namespace nicsim
