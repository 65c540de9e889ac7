// A queue of a port that the kernel has given up to an app, as with DPDK. The app reads and writes
// its rings in bursts. It has no interrupt, so neither NAPI nor a qdisc ever calls it.
#pragma once

#include "kernel/queue_driver.hpp"
#include "nic/nic.hpp"

namespace nicsim {

class PollModeDriver final : public QueueDriver, Irq {
 public:
  PollModeDriver(NetDevice& device, int index, Nic& nic);

  /// rte_eth_rx_burst
  Duration rx_burst(Cpu& cpu, int most, PacketQueue& out);
  /// rte_eth_tx_burst. What does not fit stays in the list.
  Task<> tx_burst(Thread& thread, PacketQueue& frames);
  /// Takes back the descriptors of what has left, which is part of the cost of sending it.
  void clean_tx();
  [[nodiscard]] bool has_room_for(const Packet& frame) const {
    return queue_.tx.free >= nic_.tx.descriptors_for(frame);
  }

  bool has_work() override;
  [[nodiscard]] int queued() const override { return queue_.rx.frames(); }
  void on_spinners() override { queue_.sync(); }

  Task<> start_xmit(Cpu& /*cpu*/, PacketQueue& /*packets*/) override { return {}; }
  Task<Pollable::Outcome> poll(Cpu& /*cpu*/, int /*budget*/) override { return {}; }
  Duration unmask(Cpu& /*cpu*/) override { return 0s; }

 private:
  Duration enter(Cpu& /*cpu*/) override { return 0s; }

  Nic& nic_;
  NicQueue& queue_;
};

}  // namespace nicsim
