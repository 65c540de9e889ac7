#pragma once

#include <cstdint>
#include <vector>

#include "nicsim/units.hpp"

namespace nicsim {

/// A stream's messages, one by one, for Scenario::with_arrivals().
struct Arrivals {
  /// When each falls due at its sender, counted from `traffic.start`. They must not decrease.
  std::vector<Duration> times;
  /// Bytes. If empty, `traffic.frame` or `traffic.payload` decides.
  std::vector<std::int32_t> payloads;
  /// From zero. If empty, the stream's `flows` take turns.
  std::vector<std::int32_t> flows;
};

}  // namespace nicsim
