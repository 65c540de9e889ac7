// A stream's rate over time: its ramps, its stop, and each change during the run.
#pragma once

#include <vector>

#include "base/random.hpp"
#include "config/traffic.hpp"

namespace nicsim {

/// Times are in picoseconds since the stream's start.
class RateCurve {
 public:
  /// Far beyond the longest run, and far from overflow.
  static constexpr double kEndOfTimePs = 4e18;

  /// The settings from one time on.
  struct Phase {
    double from_ps = 0;
    double stop_ps = 0;
    double ramp_from_ps = 0;
    double ramp_to_ps = 0;
    double per_ps_before = 0;
    double per_ps = 0;
    int burst = 1;
    SizeMix payload;

    [[nodiscard]] double per_ps_at(double ps) const;
  };

  /// How far a schedule has come.
  struct Place {
    Random periods;
    double ps = 0;
    std::size_t phase = 0;
    bool on = false;
    double switch_ps = 0;  ///< When `on` next changes.
  };

  RateCurve(const TrafficConfig& traffic, const NicConfig& nic);

  /// The stream's settings are new from now on.
  void change(const NicConfig& nic, Time now);

  /// Before this, the rate is simply the first phase's.
  [[nodiscard]] double level_until_ps() const { return level_until_ps_; }
  [[nodiscard]] const std::vector<Phase>& phases() const { return phases_; }
  /// Moves on until the rate has added up to so many messages, or to the end of time.
  [[gnu::noinline]] void advance(Place& place, double messages) const;

 private:
  void add_phase(Phase phase, const NicConfig& nic);
  void switch_until_now(Place& place) const;

  const TrafficConfig& traffic_;
  std::vector<Phase> phases_;
  double level_until_ps_;
};

}  // namespace nicsim
