// The clock that a cpufreq governor asks for on one CPU (Linux 6.12). Omits turbo, HWP, iowait
// boosts and the time that a change takes.
#pragma once

#include "config/config.hpp"

namespace nicsim {

class Cpufreq {
 public:
  explicit Cpufreq(const HostConfig& host) : host_(host) {}

  /// The clock at time zero.
  static Frequency first(const CpuConfig& cpu);
  /// Between calls of update(). Zero if the governor keeps to one clock.
  static Duration period(const HostConfig& host);

  /// The governor takes over, on a CPU that has been busy for so long.
  void start(Duration busy) {
    busy_ = busy;
    util_ = -1;
  }
  /// Takes the CPU's busy time since time zero, and the clock that it had since the last call.
  Frequency update(Duration busy, Frequency clock);

 private:
  const HostConfig& host_;
  Duration busy_{};
  double util_ = -1;  ///< Of the top clock. Negative until the first sample.
};

}  // namespace nicsim
