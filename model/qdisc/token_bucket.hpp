// The bucket of tbf and htb. As in Linux, tokens are time at the bucket's rate, and are counted
// only when someone asks. Omits tc's overhead, mpu and linklayer.
#pragma once

#include <algorithm>
#include <cstdint>

#include "nicsim/units.hpp"

namespace nicsim {

/// Starts full.
class TokenBucket {
 public:
  TokenBucket(BitRate rate, std::int64_t burst)
      : rate_(rate), depth_(rate.time_for(countable(rate, burst))), empty_at_(-depth_) {}

  /// The earliest time at which it holds `bytes`, which may be past.
  [[nodiscard]] Time holds_at(int bytes) const { return empty_at_ + rate_.time_for(bytes); }
  /// The earliest time at which it is not in debt, which may be past.
  [[nodiscard]] Time solvent_at() const { return empty_at_; }

  /// May leave it in debt, by at most the minute that htb remembers.
  void take(int bytes, Time now) {
    const Time drained = std::max(empty_at_, now - depth_) + rate_.time_for(bytes);
    empty_at_ = std::min(drained, now + std::chrono::minutes{1});
  }

 private:
  /// The largest burst at the lowest rate lasts longer than a Duration can say.
  static std::int64_t countable(BitRate rate, std::int64_t burst) {
    constexpr double kMaxSeconds = 4e6;
    return static_cast<std::int64_t>(
        std::min(static_cast<double>(burst), kMaxSeconds * rate.bits_per_s / 8));
  }

  BitRate rate_;
  Duration depth_;
  Time empty_at_;  ///< It holds the time since then, up to its depth.
};

}  // namespace nicsim
