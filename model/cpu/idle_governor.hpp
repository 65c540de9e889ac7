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

  [[nodiscard]] CState deepest_for(std::int64_t predicted_ns) const;
  [[nodiscard, gnu::noinline]] std::int64_t typical_ns() const;

  /// For each state, the shortest prediction that leads to it or to a deeper one.
  std::array<std::int64_t, kCStates> from_ns_{};
  bool has_choice_ = false;
  bool has_woken_ = false;
  std::array<std::int64_t, kHistory> history_ns_{};
  std::int64_t sum_ = 0;
  std::int64_t squares_ = 0;
  std::uint64_t periods_ = 0;
  std::int64_t mean_ns_ = 0;
};

}  // namespace nicsim
