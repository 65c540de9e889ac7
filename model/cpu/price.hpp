#pragma once

#include <vector>

#include "config/costs.hpp"

namespace nicsim {

/// A cost as time, at one clock.
struct Price {
  struct Bin {
    Duration time{};
    double up_to = 1;  ///< Cumulative probability.
  };
  static constexpr Duration kVaries{-1};

  Price() = default;
  Price(const Cost& cost, Frequency clock, double scale = 1);

  Duration mean{};
  Duration fixed{};       ///< The mean, or kVaries for a histogram.
  double mean_ps = 0;     ///< Unrounded, for costs per byte.
  std::vector<Bin> bins;  ///< Empty unless this is a histogram.

  [[nodiscard]] Duration times(std::int64_t count) const {
    return Duration{static_cast<std::int64_t>(mean_ps * static_cast<double>(count))};
  }
};

using Prices = EnumArray<Step, Price, kSteps>;

}  // namespace nicsim
