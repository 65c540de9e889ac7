#include "cpu/bandwidth.hpp"

#include "cpu/cpu.hpp"

namespace nicsim {
namespace {

constexpr Duration kBandwidthSlice = 5ms;
constexpr Duration kKeptWhileAsleep = 1ms;  // min_cfs_rq_runtime
constexpr Duration kSlackPeriod = 5ms;
constexpr Duration kLeastLeftOfPeriod = 2ms;  // min_bandwidth_expiration

}  // namespace

Bandwidth::Bandwidth(Machine& machine, Duration quota, Duration period)
    : machine_(machine),
      quota_(quota),
      period_(period),
      pool_(quota),
      cpus_(machine.config.cpu.cores),
      period_timer_(machine.engine, EventClass::signal, this,
                    Timer::Calls<&Bandwidth::on_period>{}),
      slack_timer_(machine.engine, EventClass::signal, this,
                   Timer::Calls<&Bandwidth::distribute>{}) {}

void Bandwidth::change(Duration quota, Duration period) {
  if (quota == 0s) quota = period * (std::ssize(cpus_) + 1);
  if (quota == quota_ && period == period_) return;
  pool_ = quota_ = quota;
  period_ = period;
  for (Share& share : cpus_) share.remaining = {};
  distribute();
}

void Bandwidth::start_period() {
  const Time now = machine_.now();
  if (!period_timer_.armed()) period_timer_.set(now + period_ - (now.time_since_epoch() % period_));
}

// __assign_cfs_rq_runtime
void Bandwidth::take(Share& share, Duration up_to) {
  const Duration amount = std::min(pool_, up_to - share.remaining);
  pool_ -= amount;
  share.remaining += amount;
  used_ = true;
  start_period();
}

void Bandwidth::charge(int cpu, Duration ran) {
  Share& share = cpus_[cpu];
  share.remaining -= ran;
  if (share.remaining > 0s || throttled(cpu)) return;
  take(share, kBandwidthSlice);
  if (share.remaining > 0s) return;
  share.throttled_at = machine_.now();
  throttled_.push_back(cpu);
}

void Bandwidth::give_back(int cpu) {
  const Duration slack = cpus_[cpu].remaining - kKeptWhileAsleep;
  if (slack <= 0s) return;
  cpus_[cpu].remaining -= slack;
  pool_ += slack;
  if (pool_ <= kBandwidthSlice || throttled_.empty() || slack_timer_.armed()) return;
  const Time due = machine_.now() + kSlackPeriod;
  if (due + kLeastLeftOfPeriod <= period_timer_.when()) slack_timer_.set(due);
}

void Bandwidth::park(Thread& thread) { cpus_[thread.cpu().id()].parked.push_back(&thread); }

// do_sched_cfs_period_timer
void Bandwidth::on_period() {
  ++machine_.counters[Counter::nr_periods];
  machine_.counters[Counter::nr_throttled] += static_cast<int>(!throttled_.empty());
  pool_ = quota_;
  if (std::exchange(used_, false) || !throttled_.empty()) start_period();
  distribute();
}

// distribute_cfs_runtime: each gets just enough to run again, and then asks for a slice.
void Bandwidth::distribute() {
  while (!throttled_.empty() && pool_ > 0s) {
    Share& share = cpus_[throttled_.front()];
    take(share, 1ns);
    if (share.remaining <= 0s) return;
    throttled_.pop_front();
    const Time since = std::exchange(share.throttled_at, kNever);
    machine_.counters[Counter::throttled_usec] += (machine_.now() - since) / 1us;
    for (Thread* thread : std::exchange(share.parked, {})) thread->cpu().take_in(*thread);
  }
}

}  // namespace nicsim
