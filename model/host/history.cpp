#include "host/history.hpp"

#include "base/duration.hpp"
#include "base/random.hpp"

namespace nicsim {

Progress History::progress(const Tally& tally, const TrafficConfig& traffic,
                           const Schedule& schedule, Time made_until) const {
  Progress progress{
      .counts = tally.whole,
      .latency_us = tally.mean_latency_us() * static_cast<double>(tally.measured.delivered)};
  if (ends_batch()) progress.latency = tally.latency.excerpt();
  if (schedule.next().at >= made_until) return progress;
  const auto taken = static_cast<double>(schedule.taken());
  const double per_s = traffic.has_rate()
                           ? messages_per_s(traffic, config_.host.nics[traffic.nic_index])
                           : taken / to_seconds(made_until - Time{traffic.start});
  progress.overdue = per_s * to_seconds(made_until - schedule.next().at);
  if (traffic.count > 0) {
    progress.overdue = std::min(progress.overdue, static_cast<double>(traffic.count) - taken);
  }
  return progress;
}

void History::add(Moment moment) {
  moments_.push_back(std::move(moment));
  if (moments_.size() > 2 * kMoments) {
    for (std::size_t i = 1; i <= kMoments; ++i) moments_[i] = std::move(moments_[2 * i]);
    moments_.resize(kMoments + 1);
    span_ *= 2;
  }
  // Evenly spaced moments would beat against a timer or a burst, and show a trend that is not
  // there.
  const double early =
      ends_batch() ? 0 : static_cast<double>(mix(moments_.size()) >> 11U) * 0x1p-53;
  const double position = static_cast<double>(moments_.size()) - early;
  next_ = Time{config_.run.warmup + scaled(span_, position / kMoments)};
}

}  // namespace nicsim
