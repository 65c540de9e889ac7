#include "kernel/napi.hpp"

#include "kernel/stack.hpp"

namespace nicsim {

Napi::Napi(QueueDriver& driver, const NetDevice& device, int index)
    : driver(driver),
      stack_(device.netns.stack),
      machine_(stack_.machine),
      kernel_(device.netns.config.kernel),
      nic_(device.config),
      gro_(machine_, nic_.gro && kernel_.napi != NapiMode::off, nic_.gro_max_size - 1,
           kernel_.batches_gro_output() && kernel_.napi != NapiMode::off ? kernel_.gro_normal_batch
                                                                         : 1),
      receive_step_(nic_.gro ? Step::gro : Step::none),
      pass_up_(kernel_.rps_cpus.empty() && !kernel_.rfs ? &Stack::receive : &Stack::steer),
      watchdog_(TimedIrq::hrtimer(machine_, [this](Cpu& cpu) { return on_watchdog(cpu); })) {
  if (kernel_.napi == NapiMode::softirq || nic_.is_virtual) return;
  if (kernel_.napi == NapiMode::off) {
    receive_step_ = Step::backlog;
    pass_up_ = &Stack::netif_rx;
    return;
  }
  const auto& cpus = kernel_.napi_cpus;
  Thread& thread =
      thread_.emplace(machine_.cpu(cpus.empty() ? nic_.irq_cpus[index] : cpus[index % cpus.size()]),
                      kernel_.napi_priority, "napi/" + nic_.name + '-' + std::to_string(index));
  if (kernel_.napi == NapiMode::threaded) {
    task_ = run_thread(thread);
  } else {
    scheduled_ = in_busy_poll_ = true;
    task_ = run_busy_thread(thread);
    thread.wake_at(Time{});
  }
}

std::string Napi::name() const { return nic_.name + '-' + std::to_string(driver.index); }

Task<> Napi::pass_up(Cpu& cpu) { return (stack_.*pass_up_)(cpu, gro_.output); }

Duration Napi::request_poll(Cpu& cpu, Time triggered) {
  mark_missed();
  return try_schedule(cpu, triggered);
}

Duration Napi::on_watchdog(Cpu& cpu) { return try_schedule(cpu, watchdog_.when()); }

Duration Napi::try_schedule(Cpu& cpu, Time triggered) {
  if (std::exchange(scheduled_, true)) return 0s;
  triggered_at = triggered;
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
  return cpu.draw(Step::timer_start);
}

void Napi::release() {
  scheduled_ = thread_owns_ = prefer_busy_poll_ = false;
  driver.spinners.poke();
}

// If it is to be polled again, the caller still owns it.
Task<Pollable::Outcome> Napi::poll(Cpu& cpu, int budget) {
  ++machine_.counters[Counter::napi_polls];
  notify<&MachineObserver::begin_poll>(cpu.observer, cpu, nic_.name, driver.index);
  co_await cpu.spend(Step::napi_poll);
  if (std::exchange(first_poll_, false)) first_polled_at = machine_.now();

  const Outcome polled = co_await driver.poll(cpu, budget);
  const int work = polled.work;
  if (in_busy_poll_) machine_.counters[Counter::busy_poll_rx_packets] += work;
  const bool more = polled.again || work == budget;
  const int claimed = more ? budget : work;
  // A saturated poll completes all the same if a busy poller has asked for its turn.
  const bool completes = !in_busy_poll_ && (!more || prefer_busy_poll_);
  const Completion completion = completes ? plan_completion(claimed) : Completion{};
  gro_.flush(completes ? completion.timed : kernel_.hz >= 1000 && !in_busy_poll_);
  if (!gro_.output.empty()) co_await pass_up(cpu);
  if (completes) {
    const Step step = completion.timed ? Step::timer_start : Step::napi_complete;
    co_await cpu.spend(step);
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
  return {deferred, deferred || (has_timer && work > 0 && gro_.holds_packets())};
}

// The rest of it. Work that is left over needs the timer, or another poll at once.
Duration Napi::complete(Cpu& cpu, Completion completion, bool work_left) {
  release();
  if (std::exchange(missed_, false) || (work_left && !completion.deferred)) {
    scheduled_ = true;
    return schedule(cpu);
  }
  if (completion.timed) watchdog_.start(cpu, machine_.now() + kernel_.gro_flush_timeout);
  return completion.deferred ? 0s : driver.unmask(cpu);
}

bool Napi::has_work() { return driver.has_work() || gro_.holds_packets(); }

void Napi::watch(Cpu& cpu, bool spinning) {
  if (spinning) {
    driver.spinners.add(cpu);
  } else {
    driver.spinners.remove(cpu);
  }
  driver.on_spinners();
}

Task<> Napi::busy_loop(Thread& thread, const BusyPoll& request) {
  do {
    Cpu& cpu = thread.cpu();
    cpu.preempt_disable();
    bool owner = false;
    do {
      if (!scheduled_) owner = scheduled_ = in_busy_poll_ = true;
      if (!owner && request.prefer) prefer_busy_poll_ = true;
      const bool work_waits = has_work();
      if (owner && work_waits) {
        cpu.local_bh_disable();
        co_await poll(cpu, request.budget);
        co_await cpu.local_bh_enable();
      } else {
        watch(cpu, true);
        const bool last_turn = request.done() || cpu.need_resched();
        const Time until = last_turn ? machine_.now() : request.deadline;
        co_await request.pokes->spin(cpu, cpu.mean(Step::spin), until);
        watch(cpu, false);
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

Task<> Napi::resume_irqs(Thread& thread) {
  if (kernel_.irq_suspend_timeout == 0s) co_return;
  Cpu& cpu = thread.cpu();
  cpu.local_bh_disable();
  co_await cpu.spend(request_poll(cpu, triggered_at));
  co_await cpu.local_bh_enable();
}

// napi_threaded_poll_loop
Task<> Napi::run_thread(Thread& thread) {
  co_await thread.first_run();
  for (;;) {
    while (!thread_owns_) co_await thread.cpu().sleep();
    Cpu& cpu = thread.cpu();
    cpu.local_bh_disable();
    co_await poll_once(cpu);
    co_await cpu.local_bh_enable();
  }
}

Task<> Napi::run_busy_thread(Thread& thread) {
  co_await thread.first_run();
  for (;;) {
    Cpu& cpu = thread.cpu();
    if (has_work()) {
      cpu.local_bh_disable();
      co_await poll_once(cpu);
      co_await cpu.local_bh_enable();
    } else {
      watch(cpu, true);
      co_await cpu.spin(cpu.mean(Step::spin), kNever);
      watch(cpu, false);
    }
  }
}

}  // namespace nicsim
