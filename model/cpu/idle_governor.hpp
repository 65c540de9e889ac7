// Chooses idle states as the menu governor does (drivers/cpuidle/governors/menu.c, Linux 6.12): the
// deepest whose residency fits the predicted idle time. The prediction is the lesser of a decaying
// mean, which stands for menu's corrected time to the next timer, and a typical recent period.
// If no state fits it polls, for a limited time (poll_idle). Omits PM QoS and package states.
#pragma once

#include <array>

#include "config/config.hpp"

namespace nicsim {

class IdleGovernor {
 public:
  IdleGovernor(const HostConfig& host, int cpu);

  /// Takes cpu.max_cstate, while the CPU is awake.
  void allow_states(const HostConfig& host);

  /// An idle period begins.
  void select();
  /// The state that the CPU is in after so much of that period.
  [[nodiscard]] CState state_after(Duration idle_for) const {
    if (periods_ == 0) [[unlikely]]
      return deepest_for(idle_for / 1ns);
    return state_ == CState::c0 && idle_for > poll_limit_ ? shallowest_ : state_;
  }
  /// What is left of that time after any polling.
  [[nodiscard]] Duration halted_of(Duration idle_for) const {
    return state_ != CState::c0 ? idle_for : idle_for - std::min(idle_for, poll_limit_);
  }
  /// The period has ended.
  void reflect(Duration idle_for, const CStateConfig& state);

 private:
  static constexpr int kHistory = 8;

  [[nodiscard]] CState deepest_for(std::int64_t predicted_ns) const;
  [[nodiscard, gnu::noinline]] std::int64_t typical_ns() const;

  /// For each state, the shortest prediction that leads to it or to a deeper one.
  std::array<std::int64_t, kCStates> from_ns_{};
  CState shallowest_{};  ///< Of those that halt, or C0 without any.
  CState state_{};
  Duration poll_limit_{};
  double most_floor_ns_;
  std::uint32_t timer_phase_ = 0;
  bool has_woken_ = false;
  std::array<std::int64_t, kHistory> history_ns_{};
  std::int64_t sum_ = 0;
  std::int64_t squares_ = 0;
  std::uint64_t periods_ = 0;
  std::int64_t mean_ns_ = 0;
};

}  // namespace nicsim
