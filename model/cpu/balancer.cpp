#include "cpu/balancer.hpp"

#include "cpu/bandwidth.hpp"
#include "cpu/cpu.hpp"

namespace nicsim {
namespace {

constexpr Duration kCacheHotFor = 500us;  // sysctl_sched_migration_cost
// From sd_init.
constexpr int kCacheNiceTries = 1;
constexpr int kBusyFactor = 16;

}  // namespace

Balancer::Balancer(Machine& machine) : machine_(machine), domains_(machine.config.cpu.cores) {
  const CpuConfig& config = machine.config.cpu;
  for (int id = 0; id < config.cores; ++id) {
    auto& [cache, all] = domains_[id];
    // Each search starts after the CPU itself. An isolated CPU is in no domain.
    for (int step = 1; step < config.cores && !config.isolates(id); ++step) {
      Cpu& other = machine.cpu((id + step) % config.cores);
      if (config.isolates(other.id())) continue;
      all.cpus.push_back(&other);
      if (other.llc() == machine.cpu(id).llc()) cache.cpus.push_back(&other);
    }
    if (all.cpus.size() == cache.cpus.size()) all.cpus.clear();
  }
}

Cpu& Balancer::select(const Thread& thread, Cpu& waker) const {
  const CpuConfig& config = machine_.config.cpu;
  const bool affine = &waker != &thread.cpu() && thread.may_run_on(waker.id()) &&
                      !config.isolates(waker.id()) && !config.isolates(thread.cpu().id());
  return select_idle_sibling(thread, affine ? wake_affine(thread, waker) : thread.cpu());
}

// Sockets wake with WF_SYNC, which takes it that the waker is about to sleep.
Cpu& Balancer::wake_affine(const Thread& thread, Cpu& waker) const {
  Cpu& previous = thread.cpu();
  if (waker.available() && waker.llc() == previous.llc()) {
    return previous.available() ? previous : waker;
  }
  if (waker.run_queue().runnable().size() == 1) return waker;
  if (previous.available()) return previous;
  return waker.run_queue().weight() < previous.run_queue().weight() ? waker : previous;
}

Cpu& Balancer::select_idle_sibling(const Thread& thread, Cpu& target) const {
  if (target.available()) return target;
  if (Cpu& previous = thread.cpu(); previous.available() && previous.llc() == target.llc()) {
    return previous;
  }
  Cpu* found = &target;
  for (Cpu* cpu : domains_[target.id()][0].cpus) {
    if (!cpu->available() || !thread.may_run_on(cpu->id())) continue;
    if (cpu->sibling() == nullptr || cpu->sibling()->available()) return *cpu;  // select_idle_core
    if (found == &target) found = cpu;
  }
  return *found;
}

// sched_balance_rq, for one thread that is waiting for its turn.
Balancer::Pull Balancer::pull(Cpu& cpu, const Domain& domain) {
  const std::int64_t own = cpu.run_queue().weight();
  Thread* chosen = nullptr;
  std::int64_t busiest = own;
  bool wanted = false;
  for (const Cpu* other : domain.cpus) {
    const RunQueue& queue = other->run_queue();
    if (queue.runnable().size() < 2 || queue.weight() <= busiest) continue;
    for (Thread* thread : queue.runnable()) {
      if (!thread->may_run_on(cpu.id()) || own + thread->weight() >= queue.weight()) continue;
      if (thread->group() != nullptr && thread->group()->throttled(cpu.id())) continue;
      wanted = true;
      // can_migrate_task
      const bool hot = machine_.now() < thread->warm_since() + kCacheHotFor;
      if (thread == queue.current() ||
          (hot && other != cpu.sibling() && domain.failures <= kCacheNiceTries)) {
        continue;
      }
      chosen = thread;
      busiest = queue.weight();
      break;
    }
  }
  if (chosen == nullptr) return wanted ? Pull::failed : Pull::balanced;
  chosen->cpu().give_up(*chosen);
  chosen->set_cpu(cpu);
  cpu.take_in(*chosen);
  return Pull::moved;
}

bool Balancer::pull_to_idle(Cpu& cpu) {
  return cpu.available() && std::ranges::any_of(domains_[cpu.id()], [&](const Domain& domain) {
           return pull(cpu, domain) == Pull::moved;
         });
}

void Balancer::on_tick() {
  const std::int64_t jiffies = machine_.jiffies();
  for (int id = 0; id < std::ssize(domains_); ++id) {
    Cpu& cpu = machine_.cpu(id);
    for (Domain& domain : domains_[id]) {
      // get_sd_balance_interval
      const Duration interval = 1ms * (std::ssize(domain.cpus) + 1);
      const Duration wait =
          cpu.available() ? interval : std::min<Duration>(kBusyFactor * interval, 100ms);
      if (jiffies < domain.last_jiffies + machine_.to_jiffies(wait)) continue;
      domain.last_jiffies = jiffies;
      domain.failures = pull(cpu, domain) == Pull::failed ? domain.failures + 1 : 0;
    }
  }
}

}  // namespace nicsim
