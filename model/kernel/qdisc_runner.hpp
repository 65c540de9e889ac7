// Drives one qdisc (__dev_xmit_skb and net/sched/sch_generic.c, Linux 6.12). One CPU at a time runs
// it, for everyone's packets, up to a quota; the transmit softirq does the rest.
#pragma once

#include <memory>

#include "kernel/softnet.hpp"
#include "kernel/tx_queue.hpp"
#include "qdisc/qdisc.hpp"

namespace nicsim {

class NetDevice;

class QdiscRunner final : Deferred {
 public:
  /// `only_queue` is null if it feeds several.
  QdiscRunner(NetDevice& device, std::unique_ptr<Qdisc> qdisc, TxQueue* only_queue);

  /// tc qdisc change: this one takes over the packets.
  void change_to(std::unique_ptr<Qdisc> qdisc);
  /// Another has taken its place, so it drops all that it has or still gets.
  void retire();

  Task<> submit(Cpu& cpu, Packet* packet);
  /// __netif_schedule
  void schedule(Cpu& cpu);
  /// Packets in the qdisc, with any that it has had back.
  [[nodiscard]] int queued() const { return queued_; }
  /// It holds packets until a shaper's timer.
  [[nodiscard]] bool throttled() const { return queued_ > 0 && watchdog_.active(); }

 private:
  Task<> run_deferred(Cpu& cpu) override;
  Task<> run(Cpu& cpu);
  void enqueue(Packet* packet);
  void drain(PacketQueue& packets);
  Duration dequeue(Cpu& cpu, PacketQueue& packets);
  void take_for_one_queue(PacketQueue& packets);
  void take_for_any_queue(PacketQueue& packets);
  [[nodiscard]] bool empty() const {
    return requeued_.empty() && stray_ == nullptr && qdisc_->empty();
  }
  Duration locked(Cpu& cpu, Duration time);
  Duration free_dropped(Cpu& cpu);
  void requeue(PacketQueue& packets);

  Stack& stack_;
  Machine& machine_;
  NetDevice& device_;
  std::unique_ptr<Qdisc> qdisc_;
  TxQueue* only_queue_;
  bool can_bypass_;
  bool lockless_;
  bool running_ = false;
  bool retired_ = false;
  int queued_ = 0;
  SpinLock lock_;
  PacketQueue requeued_;     ///< Dequeued, but their queue had stopped.
  Packet* stray_ = nullptr;  ///< Ended a bulk dequeue by being for another queue.
  PacketQueue dropped_;
  TimedIrq watchdog_;
};

}  // namespace nicsim
