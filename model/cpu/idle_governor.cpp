#include "cpu/idle_governor.hpp"

#include <algorithm>
#include <utility>

namespace nicsim {

IdleGovernor::IdleGovernor(const CpuConfig& config) : config_(config) {
  // A CPU that may sleep does not poll, however short the prediction.
  for (int state = static_cast<int>(config.max_cstate); state > 0; --state) {
    if (config.cstates[state].residency > 0s) shallowest_ = static_cast<CState>(state);
  }
}

CState IdleGovernor::deepest_for(Duration predicted) const {
  for (int state = static_cast<int>(config_.max_cstate); state > 0; --state) {
    const Duration residency = config_.cstates[state].residency;
    if (residency > 0s && residency <= predicted) return static_cast<CState>(state);
  }
  return shallowest_;
}

// The mean of the history if it is steady, with up to two long outliers set aside.
Duration IdleGovernor::typical_period() const {
  std::array<double, kHistory> us{};
  std::ranges::transform(history_, us.begin(), to_us);
  for (int kept = kHistory; kept >= kHistory - 2; --kept) {
    double sum = 0;
    double squares = 0;
    for (int i = 0; i < kept; ++i) {
      sum += us[i];
      squares += us[i] * us[i];
    }
    const double mean = sum / kept;
    const double variance = (squares / kept) - (mean * mean);
    if (variance <= 20 * 20 || mean * mean > 36 * variance) return from_seconds(mean / 1e6);
    std::iter_swap(std::max_element(us.begin(), us.begin() + kept), us.begin() + kept - 1);
  }
  return Duration::max();
}

CState IdleGovernor::wake(Duration idle_for) {
  if (shallowest_ == config_.max_cstate) return shallowest_;
  // A run begins in the middle of things: its first period is cut short, and its second stands for
  // all that came before.
  if (!std::exchange(has_woken_, true) || idle_for == 0s) return deepest_for(idle_for);
  if (periods_ == 0) {
    history_.fill(idle_for);
    mean_ = idle_for;
  }
  CState state = deepest_for(mean_);
  // No typical period can be shorter than the shortest, which usually settles the matter.
  if (state > deepest_for(std::ranges::min(history_))) {
    state = std::min(state, deepest_for(typical_period()));
  }
  history_[periods_++ % kHistory] = idle_for;
  mean_ += (idle_for - mean_) / kHistory;
  return state;
}

}  // namespace nicsim
