// A cgroup's CPU limit (CFS bandwidth control in kernel/sched/fair.c, Linux 6.12). Each period
// fills a pool, from which each CPU takes slices. A CPU learns what it has used only when it
// accounts, so it overruns by up to a tick, and owes that to the next period. Omits cpu.max.burst.
#pragma once

#include <deque>
#include <vector>

#include "cpu/machine.hpp"
#include "cpu/thread.hpp"

namespace nicsim {

class Bandwidth {
 public:
  Bandwidth(Machine& machine, Duration quota, Duration period);

  /// tg_set_cfs_bandwidth. A quota of zero is no limit.
  void change(Duration quota, Duration period);

  [[nodiscard]] bool throttled(int cpu) const { return cpus_[cpu].throttled_at != kNever; }
  /// account_cfs_rq_runtime. The group may be throttled on that CPU afterwards.
  void charge(int cpu, Duration ran);
  /// return_cfs_rq_runtime: the group's last thread there has gone to sleep.
  void give_back(int cpu);
  /// The thread, which is on no run queue, waits until its CPU has time again.
  void park(Thread& thread);

 private:
  struct Share {
    Duration remaining{};
    Time throttled_at = kNever;
    std::vector<Thread*> parked;
  };

  void take(Share& share, Duration up_to);
  void start_period();
  void on_period();
  void distribute();

  Machine& machine_;
  Duration quota_;
  Duration period_;
  Duration pool_;
  bool used_ = false;  ///< In this period.
  std::vector<Share> cpus_;
  std::deque<int> throttled_;
  Timer period_timer_;
  Timer slack_timer_;
};

}  // namespace nicsim
