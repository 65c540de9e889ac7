#include "kernel/napi.hpp"

#include "kernel/stack.hpp"
#include "kernel/veth.hpp"

namespace nicsim {
namespace {

/// A driver that spins for buffers must let time pass even where polling is free.
constexpr Duration kLeastStarvedPoll = 100ns;

}  // namespace

Napi::Napi(Stack& stack, Nic& nic, TxQueue& tx_queue)
    : driver(stack, nic, tx_queue),
      stack_(stack),
      machine_(stack.machine),
      kernel_(machine_.kernel),
      nic_(nic.config),
      queue_(driver.queue),
      watchdog_(TimedIrq::hrtimer(machine_, [this](Cpu& cpu) { return on_watchdog(cpu); })) {
  queue_.set_handler(*this);
  lingers = kernel_.napi == NapiMode::off;
  if (kernel_.napi != NapiMode::threaded && kernel_.napi != NapiMode::threaded_busy_poll) return;
  const auto& cpus = kernel_.napi_cpus;
  Cpu& cpu = cpus.empty() ? queue_.irq_cpu : machine_.cpu(cpus[queue_.index % cpus.size()]);
  thread_.emplace(cpu, kernel_.napi_priority, "napi/" + Napi::name());
  if (kernel_.napi == NapiMode::threaded) {
    task_ = run_thread(cpu);
  } else {
    scheduled_ = in_busy_poll_ = true;
    task_ = run_busy_thread(cpu);
    thread_->wake_at(Time{});
  }
}

std::string Napi::name() const { return nic_.name + '-' + std::to_string(queue_.index); }

Duration Napi::enter(Cpu& cpu) { return cpu.draw(machine_.costs.irq); }

Duration Napi::handle(Cpu& cpu) {
  if (lingers) return 0s;
  return request_poll(cpu, queue_.interrupted_at());
}

// Without NAPI, the handler does the poll's work itself.
Task<> Napi::linger(Cpu& cpu) {
  driver.triggered_at = queue_.interrupted_at();
  driver.first_polled_at = machine_.now();
  if (driver.has_tx_work()) co_await driver.clean_tx(cpu);
  co_await driver.clean_rx(cpu, kernel_.napi_weight);
  if (driver.has_work()) queue_.trigger_irq();
  queue_.enable_irq();
}

Duration Napi::request_poll(Cpu& cpu, Time triggered_at) {
  missed_ = missed_ || scheduled_;
  return try_schedule(cpu, triggered_at);
}

Duration Napi::on_watchdog(Cpu& cpu) { return try_schedule(cpu, watchdog_.when()); }

Duration Napi::try_schedule(Cpu& cpu, Time triggered_at) {
  if (std::exchange(scheduled_, true)) return 0s;
  driver.triggered_at = triggered_at;
  first_poll_ = true;
  return schedule(cpu);
}

Duration Napi::schedule(Cpu& cpu) {
  if (thread_) {
    thread_owns_ = true;
    return thread_->wake(cpu);
  }
  stack_.softnet(cpu).schedule(*this);
  return 0s;
}

Duration Napi::start_timer(Cpu& cpu, Duration timeout) {
  watchdog_.start(cpu, machine_.now() + timeout);
  return cpu.draw(machine_.costs.timer_start);
}

void Napi::release() {
  scheduled_ = thread_owns_ = prefer_busy_poll_ = false;
  queue_.poke_spinners();
}

void Napi::kick() {
  ++machine_.counters[Counter::xsk_wakeups];
  if (scheduled_) {
    missed_ = true;
  } else {
    queue_.trigger_irq();
  }
}

// If it is to be polled again, the caller still owns it.
Task<Pollable::Outcome> Napi::poll(Cpu& cpu, int budget) {
  ++machine_.counters[Counter::napi_polls];
  notify<&MachineObserver::begin_poll>(cpu.observer, cpu, nic_.name, queue_.index);
  co_await cpu.spend(machine_.costs.napi_poll);
  if (std::exchange(first_poll_, false)) driver.first_polled_at = machine_.now();

  bool more = false;
  if (driver.has_tx_work()) more = co_await driver.clean_tx(cpu);
  const int work = co_await driver.clean_rx(cpu, budget);
  if (in_busy_poll_) machine_.counters[Counter::busy_poll_rx_packets] += work;
  if (driver.starved() && !queue_.rx.buffers->need_wakeup) {
    more = true;
    co_await cpu.spend(std::max(machine_.costs.spin.mean, kLeastStarvedPoll));
  }

  more = more || work == budget;
  const int claimed = more ? budget : work;
  // A saturated poll completes all the same if a busy poller has asked for its turn.
  const bool completes = !in_busy_poll_ && (!more || prefer_busy_poll_);
  const Completion completion = completes ? plan_completion(claimed) : Completion{};
  driver.gro.flush(completes ? completion.timed : kernel_.hz >= 1000 && !in_busy_poll_);
  if (!driver.gro.output.empty()) co_await stack_.receive(cpu, driver.gro.output);
  if (completes) {
    const Cost& cost = completion.timed ? machine_.costs.timer_start : machine_.costs.napi_complete;
    co_await cpu.spend(cost);
    co_await cpu.spend(complete(cpu, completion, more));
  }
  notify<&MachineObserver::end_poll>(cpu.observer, cpu, work);
  co_return {claimed, more && !completes};
}

// napi_complete_done, up to the flush of GRO.
Napi::Completion Napi::plan_completion(int work) {
  if (work > 0) defer_count_ = kernel_.napi_defer_hard_irqs;
  const bool has_timer = kernel_.gro_flush_timeout > 0s;
  const bool deferred = has_timer && defer_count_ > 0;
  if (defer_count_ > 0) --defer_count_;
  return {deferred, deferred || (has_timer && work > 0 && driver.gro.holds_packets())};
}

// The rest of it. Work that is left over needs the timer, or another poll at once.
Duration Napi::complete(Cpu& cpu, Completion completion, bool work_left) {
  release();
  if (std::exchange(missed_, false) || (work_left && !completion.deferred)) {
    scheduled_ = true;
    return schedule(cpu);
  }
  if (completion.timed) watchdog_.start(cpu, machine_.now() + kernel_.gro_flush_timeout);
  if (completion.deferred) return 0s;
  if (driver.veth != nullptr) return driver.veth->unmask(cpu);
  queue_.enable_irq();
  return 0s;
}

Task<> Napi::busy_loop(Cpu& cpu, const BusyPoll& request) {
  do {
    cpu.preempt_disable();
    bool owner = false;
    do {
      if (!scheduled_) owner = scheduled_ = in_busy_poll_ = true;
      if (!owner && request.prefer) prefer_busy_poll_ = true;
      const bool work_waits = driver.has_work();
      if (owner && work_waits) {
        cpu.local_bh_disable();
        co_await poll(cpu, request.budget);
        co_await cpu.local_bh_enable();
      } else {
        queue_.add_spinner(cpu);
        request.pokes->add(cpu);
        const bool last_turn = request.done() || cpu.need_resched();
        const Time until = last_turn ? machine_.now() : request.deadline;
        co_await cpu.spin(machine_.costs.spin.mean, until);
        request.pokes->remove(cpu);
        queue_.remove_spinner(cpu);
      }
    } while (!request.over(machine_.now()) && !cpu.need_resched());
    if (owner) co_await busy_poll_stop(cpu, request);
    co_await cpu.preempt_enable();
  } while (!request.over(machine_.now()));
}

Task<> Napi::busy_poll_stop(Cpu& cpu, const BusyPoll& request) {
  missed_ = in_busy_poll_ = false;
  cpu.local_bh_disable();
  const bool deferred =
      request.prefer && kernel_.napi_defer_hard_irqs > 0 && kernel_.gro_flush_timeout > 0s;
  if (deferred) defer_count_ = kernel_.napi_defer_hard_irqs;
  const Outcome outcome = co_await poll(cpu, request.budget);
  if (outcome.again && deferred) {
    release();
    co_await cpu.spend(start_timer(cpu, kernel_.gro_flush_timeout));
  } else if (outcome.again) {
    co_await cpu.spend(schedule(cpu));
  }
  co_await cpu.local_bh_enable();
}

Duration Napi::suspend_irqs(Cpu& cpu) {
  return kernel_.irq_suspend_timeout > 0s ? start_timer(cpu, kernel_.irq_suspend_timeout) : 0s;
}

Task<> Napi::resume_irqs(Cpu& cpu) {
  if (kernel_.irq_suspend_timeout == 0s) co_return;
  cpu.local_bh_disable();
  co_await cpu.spend(request_poll(cpu, driver.triggered_at));
  co_await cpu.local_bh_enable();
}

// napi_threaded_poll_loop
Task<> Napi::run_thread(Cpu& cpu) {
  co_await thread_->first_run();
  for (;;) {
    while (!thread_owns_) co_await cpu.sleep();
    cpu.local_bh_disable();
    co_await poll_once(cpu);
    co_await cpu.local_bh_enable();
  }
}

Task<> Napi::run_busy_thread(Cpu& cpu) {
  co_await thread_->first_run();
  for (;;) {
    if (driver.has_work()) {
      cpu.local_bh_disable();
      co_await poll(cpu, kernel_.napi_weight);
      co_await cpu.local_bh_enable();
    } else {
      queue_.add_spinner(cpu);
      co_await cpu.spin(machine_.costs.spin.mean, kNever);
      queue_.remove_spinner(cpu);
    }
  }
}

}  // namespace nicsim
