// Ways for CPUs to wait for each other.
#pragma once

#include <vector>

#include "cpu/cpu.hpp"

namespace nicsim {

/// The CPUs that spin on something, and must be poked when it changes.
class Spinners {
 public:
  void add(Cpu& cpu) { cpus_.push_back(&cpu); }
  void remove(Cpu& cpu) { cpus_.erase(std::ranges::find(cpus_, &cpu)); }

  struct [[nodiscard]] Spin : Pause {
    Spinners& spinners;
    Cpu& cpu;
    // NOLINTNEXTLINE(*-shadowing-base-method): co_await finds it by the static type.
    void await_resume() const { spinners.remove(cpu); }
  };
  /// Cpu::spin, until this is poked.
  Spin spin(Cpu& cpu, Duration turn, Time deadline = kNever) {
    add(cpu);
    return {cpu.spin(turn, deadline), *this, cpu};
  }

  [[nodiscard]] bool empty() const { return cpus_.empty(); }

  void poke() const {
    if (!empty()) [[unlikely]]
      poke_each();
  }

 private:
  [[gnu::noinline]] void poke_each() const {
    for (Cpu* cpu : cpus_) cpu->poke();
  }

  std::vector<Cpu*> cpus_;
};

class WaitQueue {
 public:
  Spinners spinners;

  Pause sleep(Thread& thread) {
    sleepers_.push(&thread);
    return thread.cpu().sleep();
  }

  /// Wakes the longest sleeper. Returns the waker's CPU time.
  Duration wake_one(Cpu& waker) {
    return sleepers_.empty() && spinners.empty() ? 0s : wake_waiter(waker);
  }

  /// Ends this thread's wait, for a reason that no CPU pays for.
  void interrupt(Thread& thread) {
    spinners.poke();
    if (sleepers_.erase(&thread)) thread.wake_at(thread.cpu().machine().now());
  }

 private:
  [[gnu::noinline, gnu::flatten]] Duration wake_waiter(Cpu& waker) {
    spinners.poke();
    Thread* thread = sleepers_.pop();
    return thread == nullptr ? 0s : thread->wake(waker);
  }

  Fifo<Thread> sleepers_;
};

/// A spinlock, taken in order of arrival. Its cache line moves to each new holder, and more slowly
/// the more CPUs are pulling at it, which is why a contended lock loses throughput.
class SpinLock {
 public:
  /// Returns the time to wait for it, take it and hold it for `time`.
  Duration hold(Cpu& cpu, Duration time) {
    const Time now = cpu.now();
    // Noise can bring a CPU back before the end of its own turn.
    if (holder_ == cpu.id()) {
      free_at_ = now + time;
      return time;
    }
    const Duration handover = cpu.fetch_from(std::exchange(holder_, cpu.id()));
    if (free_at_ <= now) [[likely]] {
      free_at_ = now + handover + time;
    } else {
      queue_up(cpu, now, handover);
      free_at_ += time;
    }
    return free_at_ - now;
  }

 private:
  [[gnu::noinline]] void queue_up(Cpu& cpu, Time now, Duration handover) {
    ++cpu.machine().counters[Counter::lock_contentions];
    std::erase_if(waiting_until_, [&](Time until) { return until <= now; });
    waiting_until_.push_back(free_at_);
    // A node's cache serves its own waiters, so the line crosses between nodes only once.
    const Duration each_waiter = std::min(handover, cpu.mean(Step::remote_core));
    free_at_ += handover + (each_waiter * std::ssize(waiting_until_));
    cpu.spending.lock_wait += free_at_ - now - handover;
  }

  Time free_at_{};
  std::int16_t holder_ = -1;
  std::vector<Time> waiting_until_;
};

}  // namespace nicsim
