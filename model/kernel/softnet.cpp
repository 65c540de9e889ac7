#include "kernel/softnet.hpp"

#include "kernel/skb.hpp"
#include "kernel/stack.hpp"

namespace nicsim {
namespace {

constexpr int kMaxSoftirqRestart = 10;
constexpr Duration kMaxSoftirqTime = 2ms;

bool has(unsigned pending, Softirq softirq) {
  return (pending & static_cast<unsigned>(softirq)) != 0;
}

}  // namespace

Softnet::Softnet(Stack& stack, Cpu& cpu)
    : stack_(stack),
      machine_(cpu.machine()),
      cpu_(cpu),
      rps_ipi_(machine_, Step::ipi, Counter::received_rps,
               [this](Cpu& /*cpu*/) {
                 schedule(*this);
                 return Duration{};
               }),
      timer_irq_(TimedIrq::hrtimer(machine_,
                                   [this](Cpu& self) {
                                     deferred_.splice(expired_);
                                     self.raise_softirq(Softirq::net_tx);
                                     return Duration{};
                                   })),
      softirq_(run_softirqs(cpu)) {
  reconfigure();
}

void Softnet::reconfigure() {
  budget_jiffies_ = machine_.to_jiffies(machine_.kernel.netdev_budget_usecs);
  if (std::ranges::count(machine_.kernel.flow_limit_cpus, cpu_.id()) == 0) {
    flow_limit_.reset();
  } else if (!flow_limit_) {
    flow_limit_ = std::make_unique<FlowLimit>();
  }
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

// __do_softirq
Task<> Softnet::run_softirqs(Cpu& cpu) {
  const std::int64_t max_jiffies = machine_.to_jiffies(kMaxSoftirqTime);
  co_await cpu.first_softirq();
  for (;;) {
    const std::int64_t end = machine_.jiffies() + max_jiffies;
    int passes = 0;
    notify<&MachineObserver::begin_softirq>(cpu.observer, cpu);
    do {
      co_await cpu.spend(Step::softirq);
      const unsigned pending = cpu.take_softirqs();
      if (has(pending, Softirq::net_tx)) co_await net_tx_action(cpu);
      if (!has(pending, Softirq::net_rx)) continue;
      begin_rx_action();
      while (Pollable* napi = next_to_poll()) {
        const Outcome outcome = co_await napi->poll_once(cpu);
        if (!account_poll(*napi, outcome)) break;
      }
      end_rx_action();
      if (!to_signal_.empty()) co_await send_rps_ipis(cpu);
    } while (cpu.softirqs_pending() && ++passes < kMaxSoftirqRestart && !cpu.need_resched() &&
             machine_.jiffies() < end);

    if (cpu.softirqs_pending()) co_await cpu.spend(cpu.wake_ksoftirqd());
    notify<&MachineObserver::end>(cpu.observer, cpu);
    co_await cpu.end_softirq();
  }
}

void Softnet::begin_rx_action() {
  in_net_rx_action_ = true;
  action_.budget = machine_.kernel.netdev_budget;
  action_.deadline_jiffies = machine_.jiffies() + budget_jiffies_;
}

// A NAPI scheduled meanwhile is served in this call only if none is waiting for a repoll.
Pollable* Softnet::next_to_poll() {
  if (action_.unserved.empty() && action_.repoll.empty()) action_.unserved.splice(poll_list_);
  return action_.unserved.pop();
}

bool Softnet::account_poll(Pollable& napi, const Outcome& outcome) {
  if (outcome.again)
    (machine_.kernel.repolls_within_call() ? poll_list_ : action_.repoll).push(&napi);
  action_.budget -= outcome.work;
  if (action_.budget > 0 && machine_.jiffies() < action_.deadline_jiffies) return true;
  ++machine_.counters[Counter::time_squeeze];
  return false;
}

void Softnet::end_rx_action() {
  in_net_rx_action_ = false;
  if (action_.unserved.empty() && poll_list_.empty() && action_.repoll.empty()) return;
  action_.unserved.splice(poll_list_);
  action_.unserved.splice(action_.repoll);
  poll_list_.splice(action_.unserved);
  cpu_.raise_softirq(Softirq::net_rx);
}

Task<> Softnet::send_rps_ipis(Cpu& cpu) {
  while (!to_signal_.empty()) {
    Softnet& target = *to_signal_.back();
    to_signal_.pop_back();
    co_await cpu.spend(Step::ipi_send);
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

[[gnu::noinline]] bool Softnet::over_flow_limit(const Packet& packet, int backlog) {
  if (backlog < machine_.kernel.netdev_max_backlog / 2) return false;
  if (!flow_limit_->dominates(packet.flow->hash)) return false;
  machine_.counters[Counter::flow_limit_count] += packet.segments;
  return true;
}

Duration Softnet::enqueue_to(Softnet& target, Packet* packet) {
  const int backlog = target.input_queue_.size();
  if (backlog > machine_.kernel.netdev_max_backlog ||
      (flow_limit_ && over_flow_limit(*packet, backlog))) {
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
  notify<&MachineObserver::begin_poll>(cpu.observer, cpu, "", MachineObserver::kBacklog);
  int work = 0;
  while (work < machine_.kernel.dev_weight) {
    if (process_queue_.empty()) process_queue_.splice(input_queue_);
    if (process_queue_.empty()) {
      backlog_scheduled_ = false;
      break;
    }
    PacketQueue batch;
    for (; work < machine_.kernel.dev_weight && !process_queue_.empty(); ++work) {
      batch.push(process_queue_.pop());
    }
    co_await stack_.process(cpu, batch, Stage::backlog);
  }
  notify<&MachineObserver::end_poll>(cpu.observer, cpu, work);
  co_return {work, backlog_scheduled_};
}

}  // namespace nicsim
