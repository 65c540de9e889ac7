#include "kernel/napi.hpp"

#include "kernel/stack.hpp"

namespace nicsim {

Napi::Napi(QueueDriver& driver, const NetDevice& device, int index)
    : driver(driver),
      stack_(device.netns.stack),
      machine_(device.machine_of(index)),
      kernel_(device.netns.config.kernel),
      nic_(device.config),
      gro_(machine_),
      index_(index),
      watchdog_(TimedIrq::hrtimer(machine_, [this](Cpu& cpu) { return on_watchdog(cpu); })) {
  reconfigure();
}

void Napi::reconfigure() {
  const bool off = kernel_.napi == NapiMode::off;
  gro_.configure(
      nic_.gro && !off, std::ranges::any_of(driver.device.netns.config.apps, &AppConfig::udp_gro),
      nic_.gro_max_size - 1, kernel_.batches_gro_output() && !off ? kernel_.gro_normal_batch : 1);
  receive_step_ = nic_.gro ? Step::gro : Step::none;
  pass_up_ = kernel_.rps_cpus.empty() && !kernel_.rfs ? &Stack::receive : &Stack::steer;
  if (nic_.is_virtual || nic_.polled_by >= 0) return;
  if (off) {
    receive_step_ = Step::backlog;
    pass_up_ = &Stack::netif_rx;
    return;
  }
  threaded_ = kernel_.napi != NapiMode::softirq && index_ < nic_.queues;
  thread_spins_ = threaded_ && kernel_.napi == NapiMode::threaded_busy_poll;
  if (threaded_) place_thread();
  if (thread_owns_) thread_->cpu().poke();
  if (thread_spins_ && !scheduled_) {
    scheduled_ = thread_owns_ = true;
    if (thread_->asleep()) thread_->wake_at(machine_.now());
  }
}

void Napi::place_thread() {
  const auto& cpus = kernel_.napi_cpus;
  Cpu& cpu = machine_.cpu(cpus.empty() ? nic_.irq_cpus[index_] : cpus[index_ % cpus.size()]);
  if (!thread_) {
    const std::string name = "napi/" + nic_.name + '-' + std::to_string(index_);
    task_ = run_thread(thread_.emplace(cpu, kernel_.napi_priority, name));
  }
  thread_->set_priority(kernel_.napi_priority, 0);
  thread_->move_to(cpu);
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
  if (threaded_) {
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
    co_await cpu.spend(completion.step());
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
  if (std::exchange(missed_, false) || (work_left && !completion.deferred) || thread_spins_) {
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
  if (outcome.again && deferred && !thread_spins_) {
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
    in_busy_poll_ = thread_spins_;
    if (!thread_spins_ || has_work()) {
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
