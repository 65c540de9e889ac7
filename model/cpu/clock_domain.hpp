// CPUs that share a clock and a voltage, and the cycles and energy that they use.
//
// The clock is the highest that any of their governors asks for. With cpu.clock_ramp, the voltage
// sinks while all of them sleep in C1E or deeper, and they wake at the lowest clock until it is
// back.
#pragma once

#include <optional>
#include <vector>

#include "base/engine.hpp"
#include "cpu/cpufreq.hpp"

namespace nicsim {

class Cpu;
class Machine;

/// A CPU's time since time zero, as its own counters see it.
struct Residency {
  Duration unhalted{};
  Duration shallow{};  ///< Halted, but with its voltage on.
};

class ClockDomain {
 public:
  struct Totals {
    double cycles = 0;
    double joules = 0;  ///< Of its cores, and of their share of the uncore.
  };

  /// With SMT, each CPU stands beside its sibling.
  ClockDomain(Machine& machine, std::vector<Cpu*> cpus);

  /// The governor or its limits have changed.
  void reconfigure();

  [[nodiscard]] Totals totals() const;
  /// The clock stays as it is until then, while any of the CPUs is awake.
  [[nodiscard]] Time holds_until() const;

  // Only with cpu.clock_ramp.
  [[gnu::noinline]] void on_idle();
  [[gnu::noinline]] void on_wake();

 private:
  /// From 0 at the lowest clock to 1 at the one that is asked for.
  struct Voltage {
    double now = 1;
    double mean = 1;  ///< Since the last settle().
  };

  [[nodiscard]] Voltage voltage() const;
  /// Enters the time so far in the totals, before the clock or the voltage's course changes.
  void settle();
  void set_clock(Frequency clock);
  [[nodiscard]] Duration busy(std::size_t cpu) const;
  void start_sampling();
  void on_sample();
  void on_ramp_end();

  Machine& machine_;
  const CpuConfig& config_;
  std::vector<Cpu*> cpus_;
  std::vector<Cpufreq> governors_;
  double uncore_watts_ = 0;
  Frequency asked_;
  Frequency clock_;
  int awake_ = 0;
  int course_ = 0;  ///< The voltage sinks at -1, and rises at 1.
  std::optional<Timer> sample_;
  std::optional<Timer> ramp_end_;

  Time settled_at_{};
  double settled_voltage_ = 1;
  std::vector<Residency> settled_;
  Totals totals_;
};

}  // namespace nicsim
