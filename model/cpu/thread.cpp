#include "cpu/thread.hpp"

#include <cmath>

#include "cpu/balancer.hpp"
#include "cpu/bandwidth.hpp"
#include "cpu/cpu.hpp"

namespace nicsim {

Thread::Thread(Cpu& cpu, int priority, std::string name)
    : Context(CpuMode::kernel),
      cpu_(&cpu),
      frames_(cpu.machine_.frames),
      priority_(priority),
      ran_on_(&cpu),
      wake_timer_(cpu.engine_, EventClass::signal, this, Timer::Calls<&Thread::on_wake_timer>{}),
      name_(std::move(name)) {}

// Each level weighs a quarter more than the next, to within 2% of sched_prio_to_weight.
void Thread::set_priority(int priority, int nice) {
  const auto weight = static_cast<int>(std::lround(kUsualWeight * std::pow(1.25, -nice)));
  if (priority == priority_ && weight == weight_) return;
  RunQueue& queue = cpu_->run_queue_;
  if (!asleep_) queue.charge_current(cpu_->now());
  weight_ = weight;
  if (std::exchange(priority_, priority) > 0 && !parked_)
    deadline_ = vruntime_ = queue.min_vruntime();
  if (!cpu_->holds(*this)) return;
  cpu_->need_resched_ = true;
  cpu_->raise_irq(cpu_->reschedule_ipi_);
}

void Thread::allow(const std::vector<int>& cpus) {
  Machine& machine = cpu_->machine_;
  allowed_.assign(machine.config.cpu.cores, false);
  for (const int cpu : cpus) allowed_[cpu] = true;
  if (!machine.balancer) machine.balancer = std::make_unique<Balancer>(machine);
  const auto load = [&](int id) { return machine.cpu(id).run_queue_.runnable().size(); };
  move_to(allowed_[cpu_->id()] ? *cpu_ : machine.cpu(std::ranges::min(cpus, {}, load)));
}

bool Thread::throttled() const { return group_ != nullptr && group_->throttled(cpu_->id()); }

void Thread::choose_cpu(Cpu& waker) {
  set_cpu(waker.machine_.balancer->select(*this, waker));
  if (cpu_ == &waker) return;
  expected_on_ = cpu_;
  ++cpu_->wakeups_pending_;
}

Duration Thread::wake(Cpu& waker) {
  if (!asleep_ || wake_timer_.armed()) return 0s;
  if (floats()) [[unlikely]]
    choose_cpu(waker);
  notify<&MachineObserver::wake>(waker.observer, *this, &waker, waker.now());
  Duration time = waker.draw(Step::wakeup);
  if (&waker == cpu_) {
    waker.make_runnable(*this);
    return time;
  }
  time += waker.draw(Step::ipi_send);
  wake_timer_.arm(waker.now() + time + waker.machine_.config.cpu.ipi_latency);
  return time;
}

void Thread::wake_at(Time when) {
  notify<&MachineObserver::wake>(cpu_->observer, *this, nullptr, when);
  wake_timer_.set(when);
}

// A cost is billed in full when it begins, so what is left of it comes off.
Duration Thread::cpu_time() const {
  const Machine& machine = cpu_->machine_;
  Duration time = billed_ - remaining;
  for (int id = 0; id < machine.config.cpu.cores; ++id) {
    const Cpu& cpu = machine.cpu(id);
    if (cpu.last_thread_ != this) continue;
    time += in_threads(cpu.times_) - cpu.billed_ - cpu.overhead_.remaining;
    if (cpu.running_ == this || cpu.running_ == &cpu.overhead_)
      time -= cpu.timer_.when() - cpu.now();
  }
  return std::max(time, Duration{});
}

void Thread::on_wake_timer() {
  if (floats()) [[unlikely]] {
    if (expected_on_ == nullptr) choose_cpu(*cpu_);
    if (expected_on_ != nullptr) --std::exchange(expected_on_, nullptr)->wakeups_pending_;
  }
  cpu_->wake_from_outside(*this);
}

void Thread::move_to(Cpu& cpu) {
  std::erase_if(cpu_->leaving_, [this](const auto& entry) { return entry.first == this; });
  if (&cpu == cpu_) return;
  if (parked_) {
    cpu_ = &cpu;
    return;
  }
  if (!cpu_->holds(*this)) {
    set_cpu(cpu);
    return;
  }
  cpu_->leaving_.emplace_back(this, &cpu);
  cpu_->need_resched_ = true;
  cpu_->interrupt();
}

// Each run queue has a virtual time of its own (migrate_task_rq_fair, Linux 6.1).
void Thread::set_cpu(Cpu& cpu) {
  vruntime_ += cpu.run_queue_.min_vruntime() - cpu_->run_queue_.min_vruntime();
  cpu_ = &cpu;
}

}  // namespace nicsim
