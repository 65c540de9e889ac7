// Byte queue limits: how many bytes a transmit ring may hold. The limit grows when the ring may
// have run dry while packets were held back, and shrinks by what went unused for a whole second.
// Follows dql_completed in Linux 6.12's dynamic_queue_limits.c. Omits limit_min, limit_max and
// stall detection, and times the second exactly where Linux counts jiffies.
#pragma once

#include <cstdint>
#include <limits>

#include "nicsim/units.hpp"

namespace nicsim {

class Dql {
 public:
  /// The driver put a packet on the ring.
  void queued(int bytes) {
    in_flight_ += bytes;
    last_packet_ = bytes;
  }

  /// One cleaning of the ring freed this much. Zero is ignored, as in netdev_tx_completed_queue.
  void completed(int bytes, Time now);

  /// Negative when the queue must stop.
  [[nodiscard]] std::int64_t available() const { return limit_ - in_flight_; }
  [[nodiscard]] std::int64_t limit() const { return limit_; }

 private:
  static constexpr std::int64_t kUnseen = std::numeric_limits<std::int64_t>::max();

  /// How things stood at the end of a cleaning.
  struct Snapshot {
    std::int64_t in_flight = 0;
    std::int64_t over = 0;  ///< Above the limit, before the cleaning.
    std::int64_t last_packet = 0;
  };

  [[nodiscard]] std::int64_t slack(std::int64_t bytes) const;
  void watch_slack_from(Time now);

  std::int64_t limit_ = 0;
  std::int64_t in_flight_ = 0;
  std::int64_t last_packet_ = 0;
  Snapshot previous_;
  std::int64_t least_slack_ = kUnseen;
  Time watched_since_{};
};

}  // namespace nicsim
