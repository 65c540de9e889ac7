// How a thread leaves a CPU without sleeping: for another CPU, or until its cgroup has time again.
#include "cpu/balancer.hpp"
#include "cpu/bandwidth.hpp"
#include "cpu/cpu.hpp"

namespace nicsim {

// The thread has been billed for its whole cost already, so no bill may change.
void Cpu::enter_remaining(const Thread& thread, int sign) {
  times_[thread.mode] += sign * thread.remaining;
  billed_ += sign * thread.remaining;
}

void Cpu::give_up(Thread& thread) {
  if (&thread == run_queue_.current())
    notify<&MachineObserver::switch_to>(observer, *this, nullptr);
  run_queue_.dequeue(thread, now());
  enter_remaining(thread, -1);
  if (thread.group_ != nullptr) leave_group(thread);
}

void Cpu::take_in(Thread& thread) {
  enter_remaining(thread, 1);
  wake_from_outside(thread);
}

void Cpu::send_off_threads() {
  for (const auto& [thread, to] : std::exchange(leaving_, {})) {
    // It may have slept, been throttled or been pulled away since.
    if (!holds(*thread)) {
      thread->move_to(*to);
      continue;
    }
    give_up(*thread);
    thread->set_cpu(*to);
    to->take_in(*thread);
  }
}

void Cpu::look_for_work() {
  rescheduling_ = true;
  machine_.balancer->pull_to_idle(*this);
  rescheduling_ = false;
}

// A thread's caches are as cold again behind another last-level cache.
Duration Cpu::migrate(Thread& thread) {
  ++machine_.counters[Counter::nr_migrations];
  return draw(Step::migration, std::exchange(thread.ran_on_, this)->llc_ == llc_ ? 1 : 2);
}

void Cpu::leave_group(const Thread& thread) {
  if (std::ranges::count(run_queue_.runnable(), thread.group_, &Thread::group) == 0) {
    thread.group_->give_back(id_);
  }
}

// check_enqueue_throttle
bool Cpu::park_if_throttled(Thread& thread) {
  thread.group_->charge(id_, 0s);
  if (!thread.throttled()) return false;
  enter_remaining(thread, -1);
  thread.group_->park(thread);
  return true;
}

// throttle_cfs_rq
void Cpu::park_throttled() {
  run_queue_.charge_current(now());
  const Duration least = run_queue_.min_vruntime();
  for (;;) {
    const auto found = std::ranges::find_if(run_queue_.runnable(), &Thread::throttled);
    if (found == run_queue_.runnable().end()) break;
    Thread& thread = **found;
    give_up(thread);
    // The group's threads keep their order, or one of them could use up every period.
    thread.parked_ = true;
    thread.vruntime_ -= least;
    thread.deadline_ -= least;
    thread.group_->park(thread);
  }
  if (machine_.balancer) look_for_work();
  need_resched_ = false;
}

}  // namespace nicsim
