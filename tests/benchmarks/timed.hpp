#pragma once

#include <sys/resource.h>

#include <chrono>
#include <iostream>

namespace nicsim::benchmark {

/// Prints the packets that `deliver` returns, its wall seconds, and the peak KiB of the process.
inline void print_timed(auto deliver) {
  const auto start = std::chrono::steady_clock::now();
  const double packets = deliver();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << std::fixed << packets << ' ' << elapsed.count() << ' ' << usage.ru_maxrss << '\n';
}

}  // namespace nicsim::benchmark
