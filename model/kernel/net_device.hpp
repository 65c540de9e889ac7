// One network interface: its hardware, its NAPIs, its transmit queues and their qdiscs, and its
// taps.
#pragma once

#include <memory>
#include <vector>

#include "kernel/napi.hpp"
#include "kernel/qdisc_runner.hpp"
#include "socket/tap.hpp"

namespace nicsim {

class NetDevice {
 public:
  NetDevice(Stack& stack, const NicConfig& config, const LinkConfig& link_config, Link& link);

  Nic nic;
  std::vector<Tap> taps;

  [[nodiscard]] Napi& napi(int queue) const { return *napis_[queue]; }
  [[nodiscard]] TxQueue& tx_queue(int queue) const { return *tx_queues_[queue]; }
  /// None, one, or one for each queue.
  [[nodiscard]] const auto& qdiscs() const { return qdiscs_; }

  /// netdev_pick_tx
  [[nodiscard]] std::int16_t pick_tx_queue(int cpu, const Flow& flow) const;
  /// The same for a packet that has recorded its receive queue.
  [[nodiscard]] std::int16_t pick_forward_queue(int cpu, int rx_queue) const;

  // These need bottom halves off, and the packets' `queue` set.

  /// dev_queue_xmit
  Task<> queue_xmit(Cpu& cpu, Packet* packet);
  /// Shows the packets to the taps and gives them to the driver. What did not fit stays in the
  /// list.
  Task<> hard_start_xmit(Cpu& cpu, TxQueue& queue, PacketQueue& packets);
  /// Gives every tap its copy. A packet's messages go with the copy for their app.
  Task<> visit_taps(Cpu& cpu, Packet& packet, bool received);

 private:
  Task<> xmit_without_queue(Cpu& cpu, Packet* packet);
  Task<> tap_and_xmit(Cpu& cpu, TxQueue& queue, PacketQueue& packets);

  Machine& machine_;
  std::vector<std::unique_ptr<TxQueue>> tx_queues_;
  std::vector<std::unique_ptr<QdiscRunner>> qdiscs_;
  std::vector<std::unique_ptr<Napi>> napis_;
  std::vector<std::int16_t> xps_;  ///< By CPU.
};

/// The queue that interrupts this CPU, or failing that one that the CPU has to itself if it can.
int queue_near(const NicConfig& nic, int cpu);

}  // namespace nicsim
