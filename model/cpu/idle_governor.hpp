// Chooses idle states as the menu governor does (drivers/cpuidle/governors/menu.c, Linux 6.12): the
// deepest whose residency fits the predicted idle time. The prediction is the lesser of a decaying
// mean, which stands for menu's corrected time to the next timer, and a typical recent period.
// Omits pending timers, PM QoS and package states.
#pragma once

#include <array>

#include "config/cpu.hpp"

namespace nicsim {

class IdleGovernor {
 public:
  explicit IdleGovernor(const CpuConfig& config);

  /// Ends an idle period and returns the state that was chosen for it. The choice depends only on
  /// earlier periods, so it can wait until now.
  CState wake(Duration idle_for);

 private:
  static constexpr int kHistory = 8;

  [[nodiscard]] CState deepest_for(Duration predicted) const;
  [[nodiscard]] Duration typical_period() const;

  const CpuConfig& config_;
  CState shallowest_ = CState::c0;
  std::array<Duration, kHistory> history_{};
  bool has_woken_ = false;
  unsigned periods_ = 0;
  Duration mean_{};
};

}  // namespace nicsim
