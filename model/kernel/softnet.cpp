#include "kernel/softnet.hpp"

#include "kernel/skb.hpp"
#include "kernel/stack.hpp"

namespace nicsim {

Softnet::Softnet(Stack& stack, Cpu& cpu)
    : stack_(stack),
      machine_(cpu.machine()),
      cpu_(cpu),
      budget_jiffies_(machine_.to_jiffies(machine_.kernel.netdev_budget_usecs)),
      rps_ipi_(machine_, machine_.costs.ipi, Counter::received_rps,
               [this](Cpu& /*cpu*/) {
                 schedule(*this);
                 return Duration{};
               }),
      timer_irq_(TimedIrq::hrtimer(machine_, [this](Cpu& self) {
        deferred_.splice(expired_);
        self.raise_softirq(Softirq::net_tx);
        return Duration{};
      })) {
  cpu.set_actions(*this);
}

void Softnet::schedule(Pollable& napi) {
  poll_list_.push(&napi);
  if (!in_net_rx_action_) cpu_.raise_softirq(Softirq::net_rx);
}

void Softnet::defer(Deferred& work) {
  if (std::exchange(work.queued, true)) return;
  deferred_.push(&work);
  cpu_.raise_softirq(Softirq::net_tx);
}

void Softnet::defer_from_timer(Deferred& work) {
  if (std::exchange(work.queued, true)) return;
  expired_.push(&work);
  if (!timer_irq_.active()) timer_irq_.start(cpu_, machine_.now());
}

Task<> Softnet::net_rx_action(Cpu& cpu) {
  const std::int64_t deadline = machine_.jiffies() + budget_jiffies_;
  std::int64_t budget = machine_.kernel.netdev_budget;
  in_net_rx_action_ = true;
  Fifo<Pollable> list;
  Fifo<Pollable> repoll;
  for (;;) {
    if (list.empty() && repoll.empty()) list.splice(poll_list_);
    Pollable* napi = list.pop();
    if (napi == nullptr) break;
    const Outcome outcome = co_await napi->poll_once(cpu);
    if (outcome.again) (machine_.kernel.repolls_within_call() ? poll_list_ : repoll).push(napi);
    budget -= outcome.work;
    if (budget <= 0 || machine_.jiffies() >= deadline) {
      ++machine_.counters[Counter::time_squeeze];
      break;
    }
  }
  list.splice(poll_list_);
  list.splice(repoll);
  poll_list_ = list;
  in_net_rx_action_ = false;
  if (!poll_list_.empty()) cpu.raise_softirq(Softirq::net_rx);

  while (!to_signal_.empty()) {
    Softnet& target = *to_signal_.back();
    to_signal_.pop_back();
    co_await cpu.spend(machine_.costs.ipi_send);
    target.rps_ipi_.start(target.cpu_, machine_.now() + machine_.config.cpu.ipi_latency);
  }
}

Task<> Softnet::net_tx_action(Cpu& cpu) {
  ++machine_.counters[Counter::net_tx_softirqs];
  Fifo<Deferred> list = std::exchange(deferred_, {});
  while (Deferred* work = list.pop()) {
    work->queued = false;
    co_await work->run_deferred(cpu);
  }
}

Duration Softnet::enqueue_to(Softnet& target, Packet* packet) {
  if (target.input_queue_.size() > machine_.kernel.netdev_max_backlog) {
    return drop_skb(cpu_, packet, Place::backlog, Counter::softnet_dropped);
  }
  machine_.stamp(*packet, Stage::driver);
  target.input_queue_.push(packet);
  if (std::exchange(target.backlog_scheduled_, true)) return 0s;
  if (&target == this) {
    schedule(*this);
  } else {
    to_signal_.push_back(&target);
    if (!in_net_rx_action_) cpu_.raise_softirq(Softirq::net_rx);
  }
  return 0s;
}

Task<Pollable::Outcome> Softnet::poll_once(Cpu& cpu) {
  int work = 0;
  while (work < machine_.kernel.dev_weight) {
    if (process_queue_.empty()) process_queue_.splice(input_queue_);
    if (process_queue_.empty()) {
      backlog_scheduled_ = false;
      co_return {work, false};
    }
    PacketQueue batch;
    for (; work < machine_.kernel.dev_weight && !process_queue_.empty(); ++work) {
      batch.push(process_queue_.pop());
    }
    co_await stack_.process(cpu, batch, Stage::backlog);
  }
  co_return {work, true};
}

}  // namespace nicsim
