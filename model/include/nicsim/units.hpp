#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>

namespace nicsim {

/// Picoseconds, because a minimum frame at 100 Gbit/s lasts only 6.72 ns.
using Duration = std::chrono::duration<std::int64_t, std::pico>;

/// Simulated time starts at zero and has nothing to do with the wall clock.
struct SimulatedClock {};
using Time = std::chrono::time_point<SimulatedClock, Duration>;

inline constexpr Time kNever = Time::max();

constexpr double to_seconds(Duration d) { return static_cast<double>(d.count()) / 1e12; }
constexpr double to_us(Duration d) { return static_cast<double>(d.count()) / 1e6; }
inline Duration from_seconds(double seconds) { return Duration{std::llround(seconds * 1e12)}; }

struct BitRate {
  double bits_per_s = 0;

  [[nodiscard]] Duration time_for(std::int64_t bytes) const {
    return from_seconds(8.0 * static_cast<double>(bytes) / bits_per_s);
  }
};

}  // namespace nicsim
