// duration = "auto": the measured time doubles until the headline figures are precise enough, or
// until more would not help. It only looks, and at times that follow from the scenario alone, so
// the figures are those of a plain run of the same duration.
#pragma once

#include <optional>
#include <span>

#include "host/world.hpp"
#include "nicsim/scenario.hpp"
#include "report/doubts.hpp"
#include "run/slow_things.hpp"

namespace nicsim {

class AutoDuration {
 public:
  /// The world must be at time zero.
  AutoDuration(World& world, std::span<const Event> events);

  /// When look() is next wanted, or kNever once the end is found.
  [[nodiscard]] Time next() const { return next_; }
  /// Returns whether the run ends now.
  bool look();

  [[nodiscard]] std::optional<Time> end() const { return end_; }
  /// Why it ended short of the precision, if it did.
  [[nodiscard]] const Doubt& warning() const { return warning_; }
  /// Of the most work that it may take.
  [[nodiscard]] double share_done() const;

 private:
  /// Each of these returns whether the run should end, and then leaves any warning.
  bool judge();
  bool judge_ended_traffic();

  void plan_next_look();
  [[nodiscard]] Duration span() const;
  [[nodiscard]] std::int64_t work() const;
  /// Of the streams that will end, the first that has not. Null if there is none.
  [[nodiscard]] const TrafficConfig* unfinished_stream() const;
  /// Says so if the run is still too short for this, or for the end of such a stream.
  [[nodiscard]] Doubt unseen(const SlowThing& thing) const;

  World& world_;
  const Config& config_;
  Time last_event_;
  Time next_;
  std::optional<Time> end_;
  std::optional<std::int64_t> work_in_warmup_;
  bool piled_up_before_ = false;
  Doubt warning_;
};

}  // namespace nicsim
