// The user time that an app spends on its messages.
#pragma once

#include "cpu/cpu.hpp"

namespace nicsim {

class Work {
 public:
  /// `cv` makes each message's share log-normal.
  Work(const Cost& cost, double cv, Random& random, Frequency clock)
      : cost_(cost), cv_(cv), random_(random), clock_(clock), price_(cost, clock) {}

  /// The cost has changed.
  void reconfigure(double cv) {
    cv_ = cv;
    price_ = {cost_, clock_};
  }
  [[nodiscard]] bool any() const { return price_.mean_ps > 0; }
  /// Unlike the kernel's short steps, this follows the clock if that changes meanwhile.
  Task<> run(Thread& thread, int messages) { return spend(thread, draw(thread.cpu(), messages)); }
  Task<> run_for_bytes(Thread& thread, std::int64_t bytes) {
    follow(thread.cpu());
    return spend(thread, price_.times(bytes));
  }

 private:
  void follow(const Cpu& cpu);
  Task<> spend(Thread& thread, Duration left);
  Duration draw(Cpu& cpu, int messages);

  const Cost& cost_;
  double cv_;
  Random& random_;
  Frequency clock_;
  Price price_;  ///< At that clock.
};

}  // namespace nicsim
