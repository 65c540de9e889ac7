// Interrupts that software asks for.
#pragma once

#include <functional>

#include "cpu/cpu.hpp"

namespace nicsim {

/// Interrupts a CPU at a set time, pays for `step` there and runs an action: an hrtimer, or an IPI.
class TimedIrq final : Irq {
 public:
  /// Returns any further CPU time.
  using Action = std::function<Duration(Cpu&)>;

  TimedIrq(Machine& machine, Step step, Counter counter, Action action)
      : step_(step),
        counter_(counter),
        action_(std::move(action)),
        timer_(machine.engine, EventClass::signal, this, Timer::Calls<&TimedIrq::on_timer>{}) {}

  static TimedIrq hrtimer(Machine& machine, Action action) {
    return {machine, Step::timer, Counter::timer_interrupts, std::move(action)};
  }

  /// Replaces an earlier setting, even one that has expired but whose action has not run.
  void start(Cpu& cpu, Time when) {
    cpu_ = &cpu;
    expired_ = false;
    when_ = when;
    timer_.set(when);
  }

  void cancel() {
    expired_ = false;
    timer_.cancel();
  }

  [[nodiscard]] bool active() const { return expired_ || timer_.armed(); }
  /// Of the last start().
  [[nodiscard]] Time when() const { return when_; }

 private:
  void on_timer() {
    expired_ = true;
    cpu_->raise_irq(*this);
  }

  Duration enter(Cpu& cpu) override {
    ++cpu.machine().counters[counter_];
    return cpu.draw(step_);
  }
  Duration handle(Cpu& cpu) override { return std::exchange(expired_, false) ? action_(cpu) : 0s; }
  [[nodiscard]] std::string name() const override {
    return counter_ == Counter::received_rps ? "RPS IPI" : "hrtimer";
  }

  Step step_;
  Counter counter_;
  Action action_;
  Timer timer_;
  Cpu* cpu_ = nullptr;
  Time when_{};
  bool expired_ = false;
};

}  // namespace nicsim
