// The state of one transmit queue (struct netdev_queue, Linux 6.12): its driver stops it when the
// ring is nearly full, byte queue limits stop it sooner, and completions wake it.
#pragma once

#include "cpu/waiting.hpp"
#include "qdisc/dql.hpp"

namespace nicsim {

class QdiscRunner;

class TxQueue {
 public:
  TxQueue(Machine& machine, bool bql) : machine_(machine), bql_(bql) {}

  QdiscRunner* qdisc = nullptr;
  Spinners spinners;  ///< Senders that skip the qdisc and wait for room.

  [[nodiscard]] bool driver_stopped() const { return driver_stopped_; }
  [[nodiscard]] bool stopped() const { return driver_stopped_ || byte_room() < 0; }
  /// What BQL would still take; zero without BQL.
  [[nodiscard]] std::int64_t byte_room() const { return bql_ ? dql_.available() : 0; }

  // For the driver.

  void stop() { driver_stopped_ = true; }
  /// netdev_tx_sent_queue
  void sent(int bytes);
  /// netdev_tx_completed_queue, and netif_tx_wake_queue if the ring `has_room` again.
  void completed(Cpu& cpu, int bytes, bool has_room);

 private:
  Machine& machine_;
  bool bql_;
  Dql dql_;
  bool driver_stopped_ = false;
};

/// Software segmentation of the first packet in the list. Returns its CPU time.
Duration segment_front(Cpu& cpu, PacketQueue& packets, int mtu);

}  // namespace nicsim
