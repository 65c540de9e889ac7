// One network interface: its queues with their driver, their qdiscs, and its taps.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernel/qdisc_runner.hpp"
#include "kernel/queue_driver.hpp"
#include "kernel/socket.hpp"

namespace nicsim {

class Netns;

class NetDevice {
 public:
  using MakeQueue = std::function<std::unique_ptr<QueueDriver>(NetDevice&, int index)>;

  NetDevice(Netns& netns, const NicConfig& config, MakeQueue make_queue);

  Netns& netns;
  const NicConfig& config;

  [[nodiscard]] QueueDriver& queue(int index) const { return *queues_[index]; }
  /// Where that queue's work is done.
  [[nodiscard]] Machine& machine_of(int queue) const {
    return machine_.around(config.irq_cpus, queue);
  }
  /// With any that config.queues has left out since.
  [[nodiscard]] int queues_made() const { return static_cast<int>(queues_.size()); }
  /// None, one, or one for each queue.
  [[nodiscard]] const auto& qdiscs() const { return qdiscs_; }

  /// The settings have changed, and with `of_qdisc` also the qdisc's. Any new queues are made.
  void reconfigure(const HostConfig& before, bool of_qdisc);

  void add_tap(Tap& tap);
  [[nodiscard]] bool has_taps() const { return !taps_.empty(); }
  /// Whether it has taps, a generic XDP program or connection tracking, which see a packet first.
  [[nodiscard]] bool has_hooks() const { return has_hooks_; }
  /// Runs those. Returns whether the packet goes on.
  Task<bool> run_hooks(Cpu& cpu, Packet* packet);

  /// netdev_pick_tx
  [[nodiscard]] std::int16_t pick_tx_queue(int cpu, const Flow& flow) const;
  /// The same for a packet that has recorded its receive queue.
  [[nodiscard]] std::int16_t pick_forward_queue(int cpu, int rx_queue) const;

  // These need bottom halves off, and the packets' `queue` set.

  /// dev_queue_xmit
  Task<> queue_xmit(Cpu& cpu, Packet* packet);
  /// Shows the packets to the taps and gives them to the driver. What did not fit stays in the
  /// list.
  Task<> hard_start_xmit(Cpu& cpu, QueueDriver& queue, PacketQueue& packets);

 private:
  [[nodiscard]] bool shares_qdisc() const;
  void add_queues();
  Task<> xmit_without_queue(Cpu& cpu, Packet* packet);
  Task<> tap_and_xmit(Cpu& cpu, QueueDriver& queue, PacketQueue& packets);
  /// Gives every tap its copy. A packet's messages go with the copy for their app.
  Task<> visit_taps(Cpu& cpu, Packet& packet, bool received);

  Machine& machine_;
  MakeQueue make_queue_;
  bool shared_qdisc_ = false;
  bool generic_xdp_;
  bool has_hooks_;
  std::vector<Tap*> taps_;
  std::vector<std::unique_ptr<QueueDriver>> queues_;
  std::vector<std::unique_ptr<QdiscRunner>> qdiscs_;
  std::vector<std::unique_ptr<QdiscRunner>> retired_;  ///< A CPU may still be inside one.
  std::vector<std::int16_t> xps_;                      ///< By CPU.
};

/// The queue that interrupts this CPU, or failing that one that the CPU has to itself if it can.
int queue_near(const NicConfig& nic, int cpu);

}  // namespace nicsim
