// The user time that an app spends on its messages.
#pragma once

#include "cpu/cpu.hpp"

namespace nicsim {

class Work {
 public:
  /// `cv` makes each message's share log-normal.
  Work(const Cost& cost, double cv, Random& random, Frequency clock)
      : cost_(cost), cv_(cv), random_(random), clock_(clock), price_(cost, clock) {}

  [[nodiscard]] bool any() const { return price_.mean > 0s; }
  /// Unlike the kernel's short steps, this follows the clock if that changes meanwhile.
  Task<> run(Thread& thread, int messages);

 private:
  void follow(const Cpu& cpu);
  Duration draw(Cpu& cpu, int messages);

  const Cost& cost_;
  double cv_;
  Random& random_;
  Frequency clock_;
  Price price_;  ///< At that clock.
};

}  // namespace nicsim
