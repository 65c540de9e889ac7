// Bounds that several parameters share.
#pragma once

#include <cstdint>

#include "config/schema.hpp"

namespace nicsim::limits {

inline constexpr int kCpus = 512;
inline constexpr int kQueues = 512;
inline constexpr std::int64_t kMaxInt = 2'147'483'647;

/// How far a caller may drive the clock. Picoseconds overflow after 106 days.
inline constexpr Time kLatest{30 * 24h};

inline constexpr Range<int> kCpu{0, kCpus - 1};
inline constexpr Range<Duration> kShort{0s, 1s};
inline constexpr Range<Duration> kLong{0s, 24h};
inline constexpr Range<std::int64_t> kBuffer{1, kMaxInt};
inline constexpr Range<double> kBitRate{1e3, 1e13};
inline constexpr Range<double> kBitRateOrOff{0, 1e13};

}  // namespace nicsim::limits
