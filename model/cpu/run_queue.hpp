// One CPU's scheduler: SCHED_FIFO above CFS, or above EEVDF from Linux 6.6 (kernel/sched/fair.c).
// All fair threads are nice 0. Omits load balancing, real-time throttling and delayed dequeue.
#pragma once

#include <vector>

#include "config/config.hpp"
#include "cpu/thread.hpp"

namespace nicsim {

class RunQueue {
 public:
  explicit RunQueue(const HostConfig& config);

  [[nodiscard]] Thread* current() const { return current_; }
  [[nodiscard]] const std::vector<Thread*>& runnable() const { return runnable_; }

  [[nodiscard]] Duration min_vruntime() const { return min_vruntime_; }

  /// These two return whether the current thread should give way.
  bool enqueue(Thread& thread, Time now);
  bool tick(Time now);

  void dequeue(Thread& thread, Time now);
  /// Chooses the current thread, which is null if there is none to run.
  void pick_next(Time now);

 private:
  void charge_current(Time now);
  void place(Thread& thread) const;
  // Out of line, since a thread that has its CPU to itself needs none of these.
  [[nodiscard, gnu::noinline]] Thread* best() const;
  [[nodiscard, gnu::noinline]] Duration least_vruntime() const;

  struct FairLoad {
    int threads = 0;
    Duration average{};  ///< EEVDF's virtual time.
  };
  [[nodiscard, gnu::noinline]] FairLoad fair_load() const;

  bool eevdf_;
  Duration slice_;        ///< EEVDF's base slice, and CFS's least.
  Duration latency_;      ///< CFS runs every thread once in this time.
  Duration granularity_;  ///< The lead with which CFS lets a woken thread preempt.
  std::vector<Thread*> runnable_;
  Thread* current_ = nullptr;
  Time charged_until_{};
  Time picked_at_{};
  Duration min_vruntime_{};
  bool slice_ended_ = false;
};

}  // namespace nicsim
