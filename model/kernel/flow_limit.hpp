// The RPS flow limit (skb_flow_limit in net/core/dev.c, Linux 6.12): finds a flow that has more
// than half of the recent packets. Omits its CPU time and flow_limit_table_len, and is
// uncalibrated.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace nicsim {

class FlowLimit {
 public:
  FlowLimit() {
    recent_.fill(kNoFlow);
    packets_[kNoFlow] = kHistory;
  }

  /// Notes a packet, which counts whether or not it is then dropped.
  bool dominates(std::uint32_t flow_hash) {
    const auto bucket = static_cast<std::uint16_t>(flow_hash % kBuckets);
    --packets_[std::exchange(recent_[oldest_], bucket)];
    oldest_ = (oldest_ + 1) % kHistory;
    return ++packets_[bucket] > kHistory / 2;
  }

 private:
  static constexpr int kHistory = 128;
  static constexpr std::uint16_t kBuckets = 4096;
  static constexpr std::uint16_t kNoFlow = kBuckets;

  std::array<std::uint16_t, kHistory> recent_{};
  std::array<std::uint8_t, kBuckets + 1> packets_{};  ///< How often each bucket is in `recent_`.
  int oldest_ = 0;
};

}  // namespace nicsim
