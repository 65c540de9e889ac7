// What takes a CPU away besides the scenario's own apps and interrupts.
#pragma once

#include <memory>
#include <vector>

#include "cpu/cpu.hpp"

namespace nicsim {

/// Kernel threads and daemons, as one fair thread on each CPU that runs at random times.
class Background {
 public:
  explicit Background(Machine& machine);

  /// Picks those that will run before the next tick.
  void on_tick();

 private:
  struct Kworker {
    explicit Kworker(Cpu& cpu) : thread(cpu, 0, "kworker"), task(run(thread)) {}
    Task<> run(Thread& self);

    Thread thread;
    Task<> task;
  };

  Machine& machine_;
  Random random_;
  /// Null for a CPU on another island. It has its draw all the same, so that the luck is the same.
  std::vector<std::unique_ptr<Kworker>> workers_;
};

/// Takes a CPU away at regular times, with interrupts off.
class CpuStall final : Irq {
 public:
  CpuStall(Cpu& cpu, const StallConfig& config);

 private:
  void on_timer();
  Duration enter(Cpu& /*cpu*/) override { return 0s; }
  Task<> linger(Cpu& cpu) override {
    cpu.spending.stall += config_.length;
    co_await cpu.occupy(CpuMode::hardirq, config_.length);
  }
  [[nodiscard]] std::string name() const override { return "stall"; }

  Cpu& cpu_;
  StallConfig config_;
  Timer timer_;
};

/// A hypervisor gives a virtual CPU's core to something else, at random times and for random
/// lengths.
class Steal final : Irq {
 public:
  explicit Steal(Cpu& cpu);

 private:
  Duration exponential(double mean_s);
  void arm(Time from);
  void on_timer() { cpu_.raise_irq(*this); }
  Duration enter(Cpu& /*cpu*/) override { return 0s; }
  Task<> linger(Cpu& cpu) override;
  [[nodiscard]] std::string name() const override { return "steal"; }

  Cpu& cpu_;
  const CpuConfig& config_;
  Random random_;
  Timer timer_;
};

}  // namespace nicsim
