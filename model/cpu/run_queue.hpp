// One CPU's scheduler: SCHED_FIFO above CFS, or above EEVDF from Linux 6.6 (kernel/sched/fair.c).
// Threads compete one by one, and not as cgroups. Omits real-time throttling.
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
  /// Of all that are runnable.
  [[nodiscard]] std::int64_t weight() const;

  [[nodiscard]] Duration min_vruntime() const { return min_vruntime_; }

  /// These two return whether the current thread should give way.
  bool enqueue(Thread& thread, Time now);
  bool tick(Time now);

  /// update_curr
  void charge_current(Time now);
  void dequeue(Thread& thread, Time now);
  /// Chooses the current thread, which is null if there is none to run.
  void pick_next(Time now);

 private:
  void place(Thread& thread) const;
  // Out of line, since a thread that has its CPU to itself needs none of these.
  [[gnu::noinline]] void place_among_others(Thread& thread) const;
  [[nodiscard, gnu::noinline]] bool gives_way_to(const Thread& thread) const;
  [[nodiscard, gnu::noinline]] Thread* best() const;
  [[nodiscard, gnu::noinline]] Duration least_vruntime() const;

  struct FairLoad {
    int threads = 0;
    std::int64_t weight = 0;
    Duration average{};  ///< EEVDF's virtual time.
  };
  [[nodiscard, gnu::noinline]] FairLoad fair_load() const;

  bool eevdf_;
  bool delays_dequeue_;
  Duration slice_;        ///< EEVDF's base slice, and CFS's least.
  Duration latency_;      ///< CFS runs every thread once in this time.
  Duration granularity_;  ///< The lead with which CFS lets a woken thread preempt.
  Duration most_lag_;
  std::vector<Thread*> runnable_;
  Thread* current_ = nullptr;
  Time charged_until_{};
  Time picked_at_{};
  Duration min_vruntime_{};
  bool slice_ended_ = false;  ///< While another thread was waiting.
  bool protected_ = false;    ///< RUN_TO_PARITY: it is in the slice for which it was picked.
};

}  // namespace nicsim
