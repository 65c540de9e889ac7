// Moves threads that are not pinned (kernel/sched/fair.c, Linux 6.12): when they wake, when a CPU
// runs out of work, and at intervals. There are two domains, the last-level cache and the machine.
// Load is the weight of what is runnable now, where Linux uses a decaying average. Omits wake_wide,
// the limit on the search for an idle CPU, NUMA balancing, and the capacity that interrupts take.
#pragma once

#include <array>
#include <vector>

#include "cpu/thread.hpp"

namespace nicsim {

class Machine;

class Balancer {
 public:
  explicit Balancer(Machine& machine);

  /// select_task_rq_fair
  [[nodiscard]] Cpu& select(const Thread& thread, Cpu& waker) const;
  /// sched_balance_newidle. Returns whether it has brought a thread.
  bool pull_to_idle(Cpu& cpu);
  /// sched_balance_domains, for every CPU.
  void on_tick();

 private:
  struct Domain {
    std::vector<Cpu*> cpus;
    std::int64_t last_jiffies = 0;
    int failures = 0;
  };
  enum class Pull : std::uint8_t { balanced, moved, failed };

  [[nodiscard]] Cpu& wake_affine(const Thread& thread, Cpu& waker) const;
  [[nodiscard]] Cpu& select_idle_sibling(const Thread& thread, Cpu& target) const;
  Pull pull(Cpu& cpu, const Domain& domain);

  Machine& machine_;
  std::vector<std::array<Domain, 2>> domains_;  ///< By CPU, the smaller first.
};

}  // namespace nicsim
