// What the receive path's worked examples share.
#pragma once

#include <string>

#include "harness.hpp"

namespace nicsim::test {

/// On this link a 64-byte frame takes 1 us, so one that is due at t arrives at t + 1. Unless the
/// settings say otherwise there is one such frame, queue 0 interrupts CPU 0, and the reader has the
/// last CPU.
inline Outcome slow_link(const std::string& settings, std::string_view toml = "") {
  return ideal("link.speed=672Mbit/s traffic.count=1 " + settings, toml);
}

/// Settings for frames that arrive at 1, 2, 3 us and so on, and wait for one interrupt at 101 us.
inline std::string waiting(int frames) {
  return " traffic.rate=line nic.rx_usecs=100 traffic.count=" + std::to_string(frames) + " ";
}

/// A CPU's time in one mode, in a run of 10 ms.
inline double cpu_us(const Outcome& run, int cpu, const std::string& mode) {
  return 100 * run["cpus." + std::to_string(cpu) + "." + mode + "_pct"];
}

}  // namespace nicsim::test
