#include "cpu/idle_governor.hpp"

#include <algorithm>
#include <utility>

namespace nicsim {
namespace {

/// No residency is longer, and eight of these squared still fit an integer.
constexpr Duration kLongestPeriod = 1s;
constexpr std::int64_t kSteadyNs = 20'000;

/// Whether periods with this sum and sum of squares deviate by under 20 us, or a sixth of their
/// mean.
bool steady(std::int64_t count, std::int64_t sum, std::int64_t squares) {
  const auto total = static_cast<double>(sum);
  const double spread =
      (static_cast<double>(count) * static_cast<double>(squares)) - (total * total);
  return spread <= static_cast<double>(count * count * kSteadyNs * kSteadyNs) ||
         total * total > 36 * spread;
}

}  // namespace

IdleGovernor::IdleGovernor(const CpuConfig& config) {
  std::int64_t from = INT64_MAX;
  int shallowest = 0;
  for (int state = kCStates - 1; state > 0; --state) {
    const Duration residency = config.cstates[state].residency;
    if (state <= static_cast<int>(config.max_cstate) && residency > 0s) {
      from = std::min<std::int64_t>(from, residency / 1ns);
      has_choice_ = shallowest != 0;
      shallowest = state;
    }
    from_ns_[state] = from;
  }
  // A CPU that may sleep does not poll, however short the prediction.
  std::fill_n(from_ns_.begin(), shallowest + 1, 0);
}

CState IdleGovernor::deepest_for(std::int64_t predicted_ns) const {
  const auto fit = [&](std::int64_t from) { return from <= predicted_ns; };
  return static_cast<CState>(std::count_if(from_ns_.begin() + 1, from_ns_.end(), fit));
}

// The mean of the history if it is steady, with up to two long outliers set aside.
std::int64_t IdleGovernor::typical_ns() const {
  if (steady(kHistory, sum_, squares_)) return sum_ / kHistory;
  auto rest = history_ns_;
  std::int64_t sum = sum_;
  std::int64_t squares = squares_;
  for (int kept = kHistory - 1; kept >= kHistory - 2; --kept) {
    const std::int64_t outlier = std::exchange(*std::ranges::max_element(rest), 0);
    sum -= outlier;
    squares -= outlier * outlier;
    if (steady(kept, sum, squares)) return sum / kept;
  }
  return INT64_MAX;
}

CState IdleGovernor::wake(Duration idle_for) {
  const std::int64_t ns = std::min(idle_for, kLongestPeriod) / 1ns;
  if (periods_ == 0 || idle_for == 0s) [[unlikely]] {
    // A run begins in the middle of things: its first period is cut short, and its second stands
    // for all that came before.
    if (!has_choice_ || !std::exchange(has_woken_, true) || idle_for == 0s) return deepest_for(ns);
    history_ns_.fill(ns);
    mean_ns_ = ns;
    sum_ = kHistory * ns;
    squares_ = kHistory * ns * ns;
  }
  // Periods this short cannot deviate enough to be unsteady.
  const bool brief = squares_ <= kHistory * kSteadyNs * kSteadyNs;
  const CState state = deepest_for(std::min(mean_ns_, brief ? sum_ / kHistory : typical_ns()));
  const std::int64_t oldest = std::exchange(history_ns_[periods_++ % kHistory], ns);
  sum_ += ns - oldest;
  squares_ += (ns * ns) - (oldest * oldest);
  mean_ns_ += (ns - mean_ns_) / kHistory;
  return state;
}

}  // namespace nicsim
