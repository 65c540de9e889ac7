#pragma once

#include <chrono>
#include <fstream>
#include <iostream>
#include <string>

namespace nicsim::benchmark {

/// getrusage would give the parent's peak, if that was higher.
inline std::string peak_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return word;
}

/// Prints the packets that `deliver` returns, its wall seconds, and the peak KiB of the process.
inline void print_timed(auto deliver) {
  const auto start = std::chrono::steady_clock::now();
  const double packets = deliver();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << std::fixed << packets << ' ' << elapsed.count() << ' ' << peak_kib() << '\n';
}

}  // namespace nicsim::benchmark
