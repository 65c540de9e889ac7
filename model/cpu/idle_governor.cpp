#include "cpu/idle_governor.hpp"

#include <algorithm>
#include <utility>

namespace nicsim {
namespace {

/// No residency is longer, and eight of these squared still fit an integer.
constexpr Duration kLongestPeriod = 1s;
constexpr Duration kLeastPollLimit = 10us;  // cpuidle_poll_time
/// menu_update decays its correction factor by integer division, which stops at 7 parts in 8192.
constexpr double kLeastFactor = 7.0 / 8192;
/// Steps of this size round a circle of 2^32 spread as evenly as any can.
constexpr std::uint32_t kGoldenStep = 0x9e3779b9;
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

IdleGovernor::IdleGovernor(const HostConfig& host, int cpu)
    : most_floor_ns_(2 * kLeastFactor * to_seconds(host.cpu.next_timer) * 1e9),
      timer_phase_(static_cast<std::uint32_t>(cpu) * kGoldenStep) {
  allow_states(host);
}

void IdleGovernor::allow_states(const HostConfig& host) {
  poll_limit_ = host.kernel.jiffy() / 16;
  state_ = shallowest_ = CState::c0;
  std::int64_t from = INT64_MAX;
  for (int state = kCStates - 1; state > 0; --state) {
    const Duration residency = host.cpu.cstates[state].residency;
    if (state <= static_cast<int>(host.cpu.max_cstate) && residency > 0s) {
      from = std::min<std::int64_t>(from, residency / 1ns);
      state_ = shallowest_ = static_cast<CState>(state);
      if (residency >= kLeastPollLimit) poll_limit_ = std::min(poll_limit_, residency);
    }
    from_ns_[state] = from;
  }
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

void IdleGovernor::select() {
  if (periods_ == 0) return;
  // Periods this short cannot deviate enough to be unsteady.
  const bool brief = squares_ <= kHistory * kSteadyNs * kSteadyNs;
  timer_phase_ += kGoldenStep;
  const auto floor_ns = static_cast<std::int64_t>(most_floor_ns_ * timer_phase_ * 0x1p-32);
  state_ = deepest_for(std::min(mean_ns_ + floor_ns, brief ? sum_ / kHistory : typical_ns()));
}

void IdleGovernor::reflect(Duration idle_for, const CStateConfig& state) {
  if (state.latency > 0s) {  // menu_update
    const Duration measured = idle_for + state.exit;
    idle_for = measured > 2 * state.latency ? measured - state.latency : measured / 2;
  }
  const std::int64_t ns = std::min(idle_for, kLongestPeriod) / 1ns;
  if (periods_ == 0) [[unlikely]] {
    // A run begins in the middle of things: its first period is cut short, and its second stands
    // for all that came before.
    if (shallowest_ == CState::c0 || !std::exchange(has_woken_, true) || idle_for == 0s) return;
    history_ns_.fill(ns);
    mean_ns_ = ns;
    sum_ = kHistory * ns;
    squares_ = kHistory * ns * ns;
  }
  const std::int64_t oldest = std::exchange(history_ns_[periods_++ % kHistory], ns);
  sum_ += ns - oldest;
  squares_ += (ns * ns) - (oldest * oldest);
  mean_ns_ += (ns - mean_ns_) / kHistory;
}

}  // namespace nicsim
