// The round-trip estimate and the timeout: tcp_rtt_estimator and tcp_set_rto in Linux 6.12. The
// least round trip is kept for good, where Linux forgets it after five minutes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/duration.hpp"

namespace nicsim {

inline constexpr Duration kRtoMin = 200ms;
inline constexpr Duration kRtoMax = 120s;
/// Linux counts round trips in these.
inline constexpr Duration kLeastRtt = 1us;

class RttEstimator {
 public:
  /// `guess` serves until the first sample.
  explicit RttEstimator(Duration guess) { start(std::max(guess, kLeastRtt)); }

  [[nodiscard]] bool measured() const { return measured_; }
  [[nodiscard]] Duration smoothed() const { return smoothed_; }
  [[nodiscard]] Duration least() const { return least_; }
  [[nodiscard]] Duration timeout() const { return std::min(smoothed_ + margin_, kRtoMax); }

  /// An ACK has covered packets that took from `newest` to `oldest`.
  void add(Duration oldest, Duration newest, std::int64_t snd_una, std::int64_t snd_nxt) {
    if (!measured_) [[unlikely]] {
      measured_ = true;
      start(oldest);
      least_ = newest;
      round_end_ = snd_nxt;
      return;
    }
    least_ = std::min(least_, newest);
    const Duration error = oldest - smoothed_;
    smoothed_ += error / 8;
    // A round trip that falls is no reason to wait longer, so it counts far less.
    const Duration change = std::chrono::abs(error) - (deviation_ / 4);
    deviation_ += error < 0s && change > 0s ? change / 8 : change;
    round_peak_ = std::max(round_peak_, deviation_);
    margin_ = std::max(margin_, round_peak_);
    if (snd_una <= round_end_) return;
    margin_ -= (margin_ - round_peak_) / 4;
    round_peak_ = kRtoMin;
    round_end_ = snd_nxt;
  }

 private:
  void start(Duration rtt) {
    smoothed_ = least_ = rtt;
    deviation_ = 2 * rtt;
    margin_ = round_peak_ = std::max(deviation_, kRtoMin);
  }

  Duration smoothed_{};
  Duration least_{};
  Duration deviation_{};  ///< Four times the mean deviation.
  Duration round_peak_{};
  Duration margin_{};
  std::int64_t round_end_ = 0;
  bool measured_ = false;
};

}  // namespace nicsim
