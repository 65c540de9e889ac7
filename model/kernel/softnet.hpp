// One CPU's softnet_data (net/core/dev.c, Linux 6.12): the NAPIs that its receive softirq polls,
// its backlog, and the work of its transmit softirq. Tasklets and timer callbacks run in that too.
#pragma once

#include <memory>
#include <vector>

#include "cpu/timed_irq.hpp"
#include "kernel/flow_limit.hpp"

namespace nicsim {

class Stack;

class Pollable {
 public:
  struct Outcome {
    int work = 0;
    bool again = false;
  };

  /// Up to its weight.
  virtual Task<Outcome> poll_once(Cpu& cpu) = 0;

  Pollable* next = nullptr;

 protected:
  ~Pollable() = default;
};

/// Work for the transmit softirq.
class Deferred {
 public:
  virtual Task<> run_deferred(Cpu& cpu) = 0;

  Deferred* next = nullptr;
  bool queued = false;

 protected:
  ~Deferred() = default;
};

class Softnet final : Pollable {
 public:
  Softnet(Stack& stack, Cpu& cpu);

  // These three run on this CPU, in an interrupt or with bottom halves off.
  void schedule(Pollable& napi);
  /// The kernel's settings have changed.
  void reconfigure();
  void defer(Deferred& work);
  /// enqueue_to_backlog, for any CPU's. Returns this CPU's time.
  Duration enqueue_to(Softnet& target, Packet* packet);

  /// A timer has expired: interrupts this CPU, which then does the work.
  void defer_from_timer(Deferred& work);

  /// Packets in its backlog.
  [[nodiscard]] int queued() const { return input_queue_.size() + process_queue_.size(); }

 private:
  Task<> run_softirqs(Cpu& cpu);
  Task<> net_tx_action(Cpu& cpu);
  Task<> send_rps_ipis(Cpu& cpu);

  // net_rx_action, in pieces, so that the softirq can await each poll itself.
  void begin_rx_action();
  Pollable* next_to_poll();
  /// Returns whether the budget and the time limit allow another.
  [[gnu::always_inline]] inline bool account_poll(Pollable& napi, const Outcome& outcome);
  [[gnu::always_inline]] inline void end_rx_action();

  bool over_flow_limit(const Packet& packet, int backlog);
  /// process_backlog
  Task<Outcome> poll_once(Cpu& cpu) override;

  Stack& stack_;
  Machine& machine_;
  Cpu& cpu_;
  std::int64_t budget_jiffies_ = 0;
  Fifo<Pollable> poll_list_;
  bool in_net_rx_action_ = false;
  struct {
    Fifo<Pollable> unserved;
    Fifo<Pollable> repoll;
    std::int64_t budget = 0;
    std::int64_t deadline_jiffies = 0;
  } action_;

  PacketQueue input_queue_;
  PacketQueue process_queue_;  ///< Does not count against netdev_max_backlog.
  bool backlog_scheduled_ = false;
  std::vector<Softnet*> to_signal_;
  std::unique_ptr<FlowLimit> flow_limit_;  ///< Of what this CPU queues, to any backlog.
  TimedIrq rps_ipi_;

  Fifo<Deferred> deferred_;
  Fifo<Deferred> expired_;
  TimedIrq timer_irq_;
  Task<> softirq_;
};

}  // namespace nicsim
