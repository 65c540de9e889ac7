#include "cpu/cpu.hpp"

#include <algorithm>

namespace nicsim {

Cpu::Cpu(Machine& machine, int id, const NoiseTable& noise)
    : machine_(machine),
      engine_(machine.engine),
      id_(static_cast<std::int16_t>(id)),
      node_(machine.config.cpu.node_of(id)),
      llc_(machine.config.cpu.llc_of(id)),
      random_(machine.random("cpu." + std::to_string(id))),
      noise_(noise, random_()),
      timer_(engine_, EventClass::cpu, this, Timer::Calls<&Cpu::on_timer>{}),
      run_queue_(machine.config),
      ksoftirqd_(*this, 0, "ksoftirqd"),
      governor_(machine.config, id),
      ramps_(machine.config.cpu.clock_ramp > 0s),
      warmth_lost_per_ps_(1 / static_cast<double>(machine.config.cpu.cold_after.count())),
      tasks_{run_hardirqs(*this), run_ksoftirqd(*this)} {}

CpuTimes Cpu::times() const {
  CpuTimes times = times_;
  for (const Context* context : {&overhead_, &hardirq_, &softirq_}) {
    times[context->mode] -= context->remaining;
  }
  for (const Thread* thread : run_queue_.runnable()) times[thread->mode] -= thread->remaining;
  if (running_ != nullptr) times[running_->mode] -= timer_.when() - engine_.now();
  if (idle_) times[CpuMode::idle] += engine_.now() - idle_since_;
  return times;
}

Residency Cpu::residency() const {
  auto halted = halted_;
  if (idle_ && !timer_.armed()) {
    halted[static_cast<std::size_t>(idle_state())] += governor_.halted_of(time_in_state());
  } else if (idle_ && last_state_ >= CState::c3) {
    halted[static_cast<std::size_t>(last_state_)] -= timer_.when() - std::max(now(), entered_at_);
  }
  const auto [polling, c1, c1e, c3, c6] = halted;
  return {now().time_since_epoch() - c1 - c1e - c3 - c6, c1 + c1e};
}

Cpu::Detail Cpu::detail() const {
  if (running_ == nullptr) return idle_ && timer_.armed() ? Detail::idle_exit : Detail::none;
  if (running_ == &overhead_) return Detail::overhead;
  if (running_->mode == CpuMode::user) return Detail::user;
  return running_->mode == CpuMode::polling ? Detail::spin : Detail::none;
}

std::coroutine_handle<>* Cpu::wait_until(CpuMode mode, Time end) {
  running_->mode = mode;
  timer_.wait_until(end);
  return &running_->resume_point;
}

Duration Cpu::sample(Step step) { return sample((*prices_)[step]); }

Duration Cpu::sample(const Price& price) {
  const auto bin = std::ranges::upper_bound(price.bins, random_.uniform(), {}, &Price::Bin::up_to);
  return bin == price.bins.end() ? price.bins.back().time : bin->time;
}

void Cpu::set_clock(Frequency clock) {
  const CpuConfig& config = machine_.config.cpu;
  clock_ = clock;
  poke();  // A spin's later turns have another length.
  prices_ = &machine_.prices_at(clock);
  std::ranges::transform(*prices_, fixed_.begin(), &Price::fixed);
  if (config.smt) sibling_ = &machine_.cpu(config.sibling_of(id_));
  const bool varies =
      !(*prices_)[Step::remote_core].bins.empty() || !(*prices_)[Step::remote_node].bins.empty();
  fetch_times_.assign(config.cores + 1, 0s);
  for (int writer = 0; writer < config.cores; ++writer) {
    if (writer == id_ || &machine_.cpu(writer) == sibling_) continue;
    const Duration far = machine_.cpu(writer).llc_ == llc_ ? 0s : mean(Step::remote_node);
    fetch_times_[writer + 1] = varies ? Price::kVaries : mean(Step::remote_core) + far;
  }
}

Duration Cpu::sample_fetch(int writer) {
  const Duration time = draw(Step::remote_core);
  return machine_.cpu(writer).llc_ == llc_ ? time : time + draw(Step::remote_node);
}

bool Cpu::pay_remaining(Context& context) {
  running_ = &context;
  if (context.remaining == 0s) return true;
  const Time end = engine_.now() + std::exchange(context.remaining, 0s);
  if (engine_.try_skip(end)) return true;
  timer_.wait_until(end);
  return false;
}

// A context that gives up the CPU clears running_; one that spends a cost arms the timer.
bool Cpu::resume(Context& context) {
  context.resume_point.resume();
  if (timer_.armed()) return false;
  machine_.frames.rethrow_failure();
  return true;
}

void Cpu::on_timer() {
  spinning_ = false;
  if (running_ == nullptr || resume(*running_)) dispatch();
}

// No interrupt can come while this runs, so it takes the contexts in order of precedence.
void Cpu::dispatch() {
  if (idle_) {
    idle_ = false;
    times_[CpuMode::idle] += engine_.now() - idle_since_;
  }
  if (!pay_remaining(overhead_)) return;
  if (in_hardirq_ && !run(hardirq_)) return;
  for (;;) {
    if (in_softirq_ && !run(softirq_)) return;
    if (need_resched_ && bh_count_ == 0 && preempt_count_ == 0) {
      // A thread that leaves in mid-call will not be here to run what it has raised.
      if (!leaving_.empty() && softirqs_pending_ != 0) [[unlikely]] {
        start_softirqs();
        if (in_softirq_) continue;
      }
      schedule();
      if (!pay_remaining(overhead_)) return;
    }
    if (run_queue_.current() == nullptr) break;
    if (!run(*run_queue_.current())) return;
  }
  if (!pay_remaining(overhead_)) return;
  running_ = nullptr;
  idle_ = true;
  idle_since_ = engine_.now();
  entered_at_ = idle_since_ + mean(Step::idle_loop);
  governor_.select();
  if (ramps_) [[unlikely]]
    domain_->on_idle();
}

void Cpu::schedule() {
  need_resched_ = false;
  if (!leaving_.empty()) [[unlikely]]
    send_off_threads();
  if (machine_.has_quotas()) [[unlikely]]
    park_throttled();
  const Thread* previous = run_queue_.current();
  run_queue_.pick_next(engine_.now());
  if (run_queue_.current() == nullptr || run_queue_.current() == previous) return;
  if (run_queue_.current() != last_thread_) {
    const Duration before = std::exchange(billed_, in_threads(times_));
    if (last_thread_ != nullptr) last_thread_->billed_ += billed_ - before;
    last_thread_ = run_queue_.current();
  }
  ++machine_.counters[Counter::context_switches];
  notify<&MachineObserver::switch_to>(observer, *this, run_queue_.current());
  overhead_.remaining = draw(Step::context_switch);
  if (run_queue_.current()->ran_on_ != this) [[unlikely]]
    overhead_.remaining += migrate(*run_queue_.current());
  times_[CpuMode::kernel] += overhead_.remaining;
}

// Makes the CPU choose again. Never called by the software that it is running.
void Cpu::interrupt() {
  if (idle_) {
    if (!timer_.armed()) leave_idle();
  } else if (running_ != nullptr && running_ != &hardirq_ && running_ != &overhead_) {
    poke();
    running_->remaining = timer_.when() - engine_.now();
    running_ = nullptr;
    timer_.set(engine_.now());
  }
}

void Cpu::leave_idle() {
  machine_.keep_ticking();
  const CpuConfig& config = machine_.config.cpu;
  const Time now = engine_.now();
  const Duration idle_for = now - idle_since_;
  const Time entered = now < entered_at_ ? entered_at_ : now;
  const Duration in_state = entered - entered_at_;
  if (ramps_) [[unlikely]]
    domain_->on_wake();
  last_state_ = governor_.state_after(in_state);
  const auto state = static_cast<std::size_t>(last_state_);
  const CStateConfig& left = config.cstates[state];
  halted_[state] += governor_.halted_of(in_state);
  if (last_state_ >= CState::c3) halted_[state] += left.exit;
  if (idle_for > 0s || idle_since_ == Time{}) governor_.reflect(in_state, left);
  ++machine_.counters[static_cast<std::size_t>(Counter::c0_usage) + state];
  notify<&MachineObserver::leave_idle>(observer, *this, state);
  timer_.arm(entered + left.exit);
  const Duration cold = quote(Step::cold_cache);
  if (idle_for <= config.warm_for) return;
  const double coldness =
      static_cast<double>((idle_for - config.warm_for).count()) * warmth_lost_per_ps_;
  overhead_.remaining = enter(Step::cold_cache, coldness >= 1 ? cold : scaled(cold, coldness));
  times_[CpuMode::kernel] += overhead_.remaining;
}

void Cpu::change_idle_states() {
  if (idle_) raise_irq(reschedule_ipi_);
  governor_.allow_states(machine_.config);
}

void Cpu::raise_irq(Irq& irq) {
  if (std::exchange(irq.pending, true)) return;
  irqs_.push(&irq);
  in_hardirq_ = true;
  interrupt();
}

Pause Cpu::spin(Duration turn, Time deadline) {
  // A loop without a deadline is taken a second at a time.
  const Duration limit = std::clamp<Duration>(deadline - engine_.now(), 0s, 1s);
  Duration time = limit;
  if (turn > 0s) time = engine_.plain() ? turn : turn * (1 + ((limit - Duration{1}) / turn));
  spin_start_ = engine_.now();
  spin_turn_ = turn;
  const Pause pause = occupy(CpuMode::polling, time);
  spinning_ = timer_.armed();
  return pause;
}

void Cpu::end_spin() {
  spinning_ = false;
  Time end = engine_.now();
  if (spin_turn_ > 0s) {
    const Duration into_turn = (end - spin_start_) % spin_turn_;
    const bool look_is_due =
        into_turn == 0s && end > spin_start_ && !engine_.turn_has_passed(timer_);
    if (!look_is_due) end += spin_turn_ - into_turn;
  }
  if (end >= timer_.when()) return;
  times_[CpuMode::polling] -= timer_.when() - end;
  timer_.set(end);
}

Pause Cpu::sleep() {
  notify<&MachineObserver::switch_to>(observer, *this, nullptr);
  Thread& thread = *run_queue_.current();
  thread.asleep_ = true;
  run_queue_.dequeue(thread, engine_.now());
  if (thread.group_ != nullptr) [[unlikely]]
    leave_group(thread);
  if (machine_.balancer) [[unlikely]]
    look_for_work();
  need_resched_ = !run_queue_.runnable().empty();
  if (!need_resched_) {
    overhead_.remaining = draw(Step::idle_entry);
    times_[CpuMode::kernel] += overhead_.remaining;
  }
  return yield();
}

bool Cpu::make_runnable(Thread& thread) {
  thread.asleep_ = false;
  if (thread.group_ != nullptr && park_if_throttled(thread)) [[unlikely]]
    return false;
  const bool preempts = run_queue_.enqueue(thread, engine_.now());
  need_resched_ = need_resched_ || preempts;
  return preempts;
}

void Cpu::wake_from_outside(Thread& thread) {
  if (!make_runnable(thread) || rescheduling_) return;
  if (idle_) {
    interrupt();  // An idle CPU watches the flag, so it needs no handler.
  } else {
    raise_irq(reschedule_ipi_);
  }
}

// An idle CPU has no tick, and nor has an isolated one with a single thread (NO_HZ_FULL), unless a
// quota must be kept (sched_can_stop_tick).
void Cpu::on_tick() {
  if (idle_) return;
  const Thread* thread = run_queue_.current();
  const bool limited = thread != nullptr && thread->group_ != nullptr;
  if (machine_.config.cpu.isolates(id_) && run_queue_.runnable().size() < 2 && !limited) return;
  if (mean(Step::tick) > 0s) raise_irq(tick_irq_);
  if (!run_queue_.tick(engine_.now())) return;
  need_resched_ = true;
  interrupt();
}

Duration Cpu::RescheduleIpi::enter(Cpu& cpu) {
  ++cpu.machine_.counters[Counter::ipis];
  return cpu.draw(Step::ipi);
}

}  // namespace nicsim
