// One direction of one queue of a veth pair in NAPI mode (drivers/net/veth.c, Linux 6.16).
//
// There is no hardware. The sender puts its own sk_buff in the other end's ring and schedules that
// NAPI on its own CPU, so the receive softirq runs inside the send call unless something moves it.
// Omits veth without NAPI, and the larger buffer that an XDP program forces.
#pragma once

#include "kernel/net_device.hpp"

namespace nicsim {

class Veth {
 public:
  Veth(Machine& sender, NetDevice& from, NetDevice& to, int queue);
  Veth(const Veth&) = delete;
  Veth& operator=(const Veth&) = delete;

  // For the sending end.

  /// veth_xmit. What a stopped queue did not take stays in the list.
  Task<> transmit(Cpu& cpu, PacketQueue& packets);

  // For the receiving end's poll. Those that take time return it.

  /// Ends the sender's charge for a packet taken from the ring, and sizes it for the receiver.
  Duration take(Cpu& cpu, Packet& packet) const;
  void on_refill(Cpu& cpu);
  /// The poll is over, and no timer will bring another.
  Duration unmask(Cpu& cpu);

 private:
  void push(Packet* packet);
  Duration notify(Cpu& cpu);

  Machine& sender_;
  TxQueue& tx_queue_;
  Napi& napi_;
  RxRing& ring_;
  const NicConfig& config_;
  bool masked_ = false;  ///< rx_notify_masked: a poll is coming, so the sender asks for none.
};

}  // namespace nicsim
