// One queue of one end of a veth pair in NAPI mode (drivers/net/veth.c, Linux 6.16).
//
// There is no hardware. The sender puts its own sk_buff in the other end's ring and schedules that
// NAPI on its own CPU, so the receive softirq runs inside the send call unless something moves it.
// Omits the larger buffer that an XDP program forces. host/container has veth without NAPI.
#pragma once

#include "kernel/queue_driver.hpp"

namespace nicsim {

class Veth final : public QueueDriver {
 public:
  Veth(NetDevice& device, int index) : QueueDriver(device, index, /*bql=*/false) {}
  /// Joins two devices of this kind, which have as many queues.
  static void pair(const NetDevice& one, const NetDevice& other);

  Task<> start_xmit(Cpu& cpu, PacketQueue& packets) override;
  Task<Pollable::Outcome> poll(Cpu& cpu, int budget) override;
  Duration unmask(Cpu& cpu) override;
  bool has_work() override { return !ring_.empty() || consumed_ >= config_.rx_refill; }
  [[nodiscard]] int queued() const override { return ring_.size(); }

 private:
  [[nodiscard]] bool full() const { return ring_.size() + consumed_ >= config_.rx_ring; }
  /// These two are called by the other end, and return its CPU time.
  Duration accept(Cpu& cpu, Packet* packet);
  Duration request_poll(Cpu& cpu);
  /// Ends the sender's charge for a packet, and sizes it for the receiver.
  Duration take_over(Cpu& cpu, Packet& packet) const;

  Veth* peer_ = nullptr;
  PacketQueue ring_;
  int consumed_ = 0;  ///< Slots that the sender cannot see yet: a ptr_ring frees them in batches.
  bool masked_ = false;  ///< rx_notify_masked: a poll is coming, so the sender asks for none.
};

}  // namespace nicsim
