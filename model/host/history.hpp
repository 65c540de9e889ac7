// A run's totals at moments spread over the measured time, from which the report tells whether the
// run was steady. The moments depend on the scenario alone, and their number is bounded.
#pragma once

#include <vector>

#include "config/config.hpp"
#include "packet/ledger.hpp"
#include "wire/schedule.hpp"

namespace nicsim {

/// One stream so far.
struct Progress {
  Tally::Counts counts;  ///< With the warm-up.
  double overdue = 0;  ///< About so many more are due, and their sender has not got round to them.
  double latency_us = 0;       ///< The sum.
  Histogram::Excerpt latency;  ///< Only where a batch ends.

  [[nodiscard]] double waiting() const {
    return static_cast<double>(counts.offered - counts.delivered - counts.dropped);
  }
};

struct Moment {
  Time at{};
  std::int64_t interrupts = 0;
  Duration idle{};  ///< The mean of the host's CPUs.
  std::vector<Progress> streams;
};

class History {
 public:
  static constexpr std::size_t kBatches = 16;
  static constexpr std::size_t kMomentsInBatch = 8;

  History(const Config& config, Duration duration)
      : config_(config), span_(duration), next_(config.run.warmup) {}

  /// When the next moment is wanted. The first is the end of the warm-up.
  [[nodiscard]] Time next() const { return next_; }
  /// A stream's part of that moment. Messages that were due by `made_until` should have been made.
  [[nodiscard]] Progress progress(const Tally& tally, const TrafficConfig& traffic,
                                  const Schedule& schedule, Time made_until) const;
  void add(Moment moment);

  [[nodiscard]] const std::vector<Moment>& moments() const { return moments_; }

 private:
  static constexpr std::size_t kMoments = kBatches * kMomentsInBatch;

  [[nodiscard]] bool ends_batch() const { return moments_.size() % kMomentsInBatch == 0; }

  const Config& config_;
  Duration span_;  ///< Of kMoments. It doubles when a simulation goes on for twice as long.
  Time next_;
  std::vector<Moment> moments_;
};

}  // namespace nicsim
