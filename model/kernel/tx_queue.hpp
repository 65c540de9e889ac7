// One transmit queue of a driver (ixgbe_xmit_frame, Linux 6.12): it stops when its ring is nearly
// full or when byte queue limits say so, and completions wake it.
#pragma once

#include "nic/nic.hpp"
#include "qdisc/dql.hpp"

namespace nicsim {

class QdiscRunner;
class Veth;

class TxQueue {
 public:
  TxQueue(Machine& machine, Nic& nic, int index);

  TxRing& ring;
  QdiscRunner* qdisc = nullptr;
  Veth* veth = nullptr;  ///< Takes the place of the ring.
  Spinners spinners;     ///< Senders that skip the qdisc and wait for room.

  [[nodiscard]] bool ring_stopped() const { return ring_stopped_; }
  [[nodiscard]] bool stopped() const { return ring_stopped_ || byte_room() < 0; }
  /// What BQL would still take; zero without BQL.
  [[nodiscard]] std::int64_t byte_room() const { return bql_ ? dql_.available() : 0; }

  /// dev_hard_start_xmit: posts packets until the ring stops, and rings the doorbell after the
  /// last, or before Linux 3.18 after each. What did not fit stays in the list.
  Task<> transmit(Cpu& cpu, PacketQueue& packets);
  void stop() { ring_stopped_ = true; }
  void completed(Cpu& cpu, int descriptors, int bytes);

 private:
  Task<> post_to_ring(Cpu& cpu, PacketQueue& packets);
  void post(Packet* packet);

  Machine& machine_;
  Nic& nic_;
  bool bql_;
  Dql dql_;
  bool ring_stopped_ = false;
  SpinLock lock_;
};

/// Software segmentation of the first packet in the list. Returns its CPU time.
Duration segment_front(Cpu& cpu, PacketQueue& packets, int mtu);

}  // namespace nicsim
