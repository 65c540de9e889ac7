#include "cpu/clock_domain.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/cpu.hpp"

namespace nicsim {
namespace {

/// The clock at which a profile gives its watts.
constexpr double kRatedHz = 3e9;

/// The share of the time in which either of a core's two threads is so, if they are independent.
double either(double one, double other) { return one + other - (one * other); }

}  // namespace

ClockDomain::ClockDomain(Machine& machine, std::vector<Cpu*> cpus)
    : machine_(machine),
      config_(machine.config.cpu),
      cpus_(std::move(cpus)),
      governors_(cpus_.size(), Cpufreq(machine.config)),
      asked_(Cpufreq::first(config_)),
      settled_(cpus_.size()) {
  int in_package = 0;
  for (int id = 0; id < config_.cores; ++id) {
    in_package += static_cast<int>(config_.node_of(id) == cpus_.front()->node());
  }
  uncore_watts_ = config_.watts.uncore * static_cast<double>(cpus_.size()) / in_package;

  start_sampling();
  if (config_.clock_ramp > 0s) {
    ramp_end_.emplace(machine.engine, EventClass::signal, this,
                      Timer::Calls<&ClockDomain::on_ramp_end>{});
  }
  for (Cpu* cpu : cpus_) cpu->join(*this);
  set_clock(asked_);
}

Duration ClockDomain::busy(std::size_t cpu) const {
  return machine_.now().time_since_epoch() - cpus_[cpu]->times()[CpuMode::idle];
}

void ClockDomain::start_sampling() {
  const Duration period = Cpufreq::period(machine_.config);
  if (period > 0s && !sample_) {
    sample_.emplace(machine_.engine, EventClass::signal, this,
                    Timer::Calls<&ClockDomain::on_sample>{});
  }
  if (sample_) sample_->set(period > 0s ? machine_.now() + period : kNever);
  for (std::size_t i = 0; i < cpus_.size(); ++i) governors_[i].start(busy(i));
}

void ClockDomain::reconfigure() {
  settle();
  start_sampling();
  asked_ = Cpufreq::first(config_);
  if (course_ == 0) set_clock(asked_);
}

Time ClockDomain::holds_until() const {
  return std::min(sample_ ? sample_->when() : kNever, ramp_end_ ? ramp_end_->when() : kNever);
}

ClockDomain::Voltage ClockDomain::voltage() const {
  const double start = settled_voltage_;
  if (course_ == 0 || machine_.now() == settled_at_) return {start, start};
  const double ramps = to_seconds(machine_.now() - settled_at_) / to_seconds(config_.clock_ramp);
  const double end = std::clamp(start + (course_ * ramps), 0.0, 1.0);
  return {end, std::lerp(end, (start + end) / 2, std::abs(end - start) / ramps)};
}

ClockDomain::Totals ClockDomain::totals() const {
  const double seconds = to_seconds(machine_.now() - settled_at_);
  if (seconds == 0) return totals_;
  const auto shares = [&](std::size_t i) {
    const Residency now = cpus_[i]->residency();
    const double running = to_seconds(now.unhalted - settled_[i].unhalted) / seconds;
    return std::pair(running, running + (to_seconds(now.shallow - settled_[i].shallow) / seconds));
  };

  Totals totals = totals_;
  double watts = uncore_watts_;
  const std::size_t threads = config_.smt ? 2 : 1;
  for (std::size_t i = 0; i < cpus_.size(); i += threads) {
    const auto [running, on] = shares(i);
    const auto [sibling_running, sibling_on] = config_.smt ? shares(i + 1) : std::pair(0.0, 0.0);
    totals.cycles += (running + sibling_running) * seconds * clock_.hz;
    const double core_running = either(running, sibling_running);
    watts += (config_.watts.core * core_running) +
             (config_.watts.halted * (either(on, sibling_on) - core_running));
  }
  const auto rating = [&](Frequency at) {
    return std::pow(at.hz / kRatedHz, config_.watts.exponent);
  };
  totals.joules +=
      seconds * watts * std::lerp(rating(config_.min_clock), rating(asked_), voltage().mean);
  return totals;
}

void ClockDomain::settle() {
  totals_ = totals();
  settled_voltage_ = voltage().now;
  settled_at_ = machine_.now();
  std::ranges::transform(cpus_, settled_.begin(), &Cpu::residency);
}

void ClockDomain::set_clock(Frequency clock) {
  if (std::exchange(clock_, clock).hz == clock.hz) return;
  for (Cpu* cpu : cpus_) cpu->set_clock(clock);
}

void ClockDomain::on_idle() {
  const auto lowers_voltage = [](const Cpu* cpu) { return cpu->idle_state() >= CState::c1e; };
  if (--awake_ > 0 || !std::ranges::all_of(cpus_, lowers_voltage)) return;
  settle();
  course_ = -1;
  ramp_end_->set(kNever);
}

void ClockDomain::on_wake() {
  if (awake_++ > 0 || course_ >= 0) return;
  settle();
  course_ = 1;
  set_clock(config_.min_clock);
  ramp_end_->set(machine_.now() + scaled(config_.clock_ramp, 1 - settled_voltage_));
}

void ClockDomain::on_ramp_end() {
  settle();
  course_ = 0;
  settled_voltage_ = 1;
  set_clock(asked_);
}

void ClockDomain::on_sample() {
  settle();
  const Frequency before = std::exchange(asked_, {});
  for (std::size_t i = 0; i < cpus_.size(); ++i) {
    asked_.hz = std::max(asked_.hz, governors_[i].update(busy(i), before).hz);
  }
  if (course_ == 0) set_clock(asked_);
  sample_->set(machine_.now() + Cpufreq::period(machine_.config));
}

}  // namespace nicsim
