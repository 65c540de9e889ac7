#include "qdisc/dql.hpp"

#include <algorithm>

namespace nicsim {
namespace {

constexpr std::chrono::seconds kHoldTime{1};
constexpr std::int64_t kMaxLimit = 1'879'048'192;  // The default of limit_max.

constexpr std::int64_t excess(std::int64_t a, std::int64_t b) { return a > b ? a - b : 0; }

}  // namespace

void Dql::completed(int bytes, Time now) {
  if (bytes == 0) return;
  const std::int64_t old_limit = limit_;
  const std::int64_t over = excess(in_flight_, limit_);
  in_flight_ -= bytes;

  const bool older_bytes_remain = bytes < previous_.in_flight;
  const bool ran_dry = over > 0 && in_flight_ == 0;
  const bool may_have_run_dry = previous_.over > 0 && !older_bytes_remain;
  if (ran_dry || may_have_run_dry) {
    limit_ = std::min(limit_ + excess(bytes, previous_.in_flight) + previous_.over, kMaxLimit);
    watch_slack_from(now);
  } else if (older_bytes_remain) {
    least_slack_ = std::min(least_slack_, slack(bytes));
    if (now > watched_since_ + kHoldTime) {
      limit_ = excess(limit_, least_slack_);
      watch_slack_from(now);
    }
  }
  previous_ = {
      .in_flight = in_flight_, .over = limit_ == old_limit ? over : 0, .last_packet = last_packet_};
}

/// Twice a cleaning's bytes are always enough. Nor did the ring need the part of the limit that
/// the packet which crossed it took up.
std::int64_t Dql::slack(std::int64_t bytes) const {
  const std::int64_t beyond_need = excess(limit_ + previous_.over, 2 * bytes);
  if (previous_.over == 0) return beyond_need;
  return std::max(beyond_need, excess(previous_.last_packet, previous_.over));
}

void Dql::watch_slack_from(Time now) {
  watched_since_ = now;
  least_slack_ = kUnseen;
}

}  // namespace nicsim
