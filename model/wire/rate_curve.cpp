#include "wire/rate_curve.hpp"

#include <cmath>

namespace nicsim {
namespace {

double ps_of(Duration time) { return static_cast<double>(time.count()); }

}  // namespace

double RateCurve::Phase::per_ps_at(double ps) const {
  if (ps >= ramp_to_ps) return per_ps;
  return std::lerp(per_ps_before, per_ps, (ps - ramp_from_ps) / (ramp_to_ps - ramp_from_ps));
}

RateCurve::RateCurve(const TrafficConfig& traffic, const NicConfig& nic)
    : traffic_(traffic),
      level_until_ps_(traffic.ramp + traffic.off_time > 0s ? 0
                                                           : ps_of(traffic.stop - traffic.start)) {
  add_phase({}, nic);
}

void RateCurve::change(const NicConfig& nic, Time now) {
  Phase phase = phases_.back();
  phase.from_ps = std::max(ps_of(now - Time{traffic_.start}) + 1, 0.0);
  level_until_ps_ = std::min(level_until_ps_, phase.from_ps);
  add_phase(phase, nic);
}

void RateCurve::add_phase(Phase phase, const NicConfig& nic) {
  // A ramp that is under way goes on, unless the rate is another.
  if (const double per_ps = messages_per_s(traffic_, nic) / 1e12; per_ps != phase.per_ps) {
    phase.per_ps_before = phase.from_ps > 0 ? phase.per_ps_at(phase.from_ps) : 0;
    phase.per_ps = per_ps;
    phase.ramp_from_ps = phase.from_ps;
    phase.ramp_to_ps = phase.from_ps + ps_of(traffic_.ramp);
  }
  phase.stop_ps = ps_of(traffic_.stop - traffic_.start);
  phase.burst = traffic_.burst;
  phase.payload = traffic_.payload;
  phases_.push_back(std::move(phase));
}

void RateCurve::switch_until_now(Place& place) const {
  while (place.switch_ps <= place.ps) {
    place.on = !place.on;
    const double cv = traffic_.on_off_cv;
    const double mean = ps_of(place.on ? traffic_.on_time : traffic_.off_time);
    const double length = cv == 0 ? mean : mean * lognormal_factor(place.periods, cv);
    place.switch_ps += traffic_.off_time > 0s ? length : 2 * kEndOfTimePs;
  }
}

void RateCurve::advance(Place& place, double messages) const {
  for (double& now = place.ps; now < kEndOfTimePs;) {
    const auto is_last = [&] { return place.phase + 1 == phases_.size(); };
    while (!is_last() && phases_[place.phase + 1].from_ps <= now) ++place.phase;
    switch_until_now(place);
    const Phase& phase = phases_[place.phase];
    double end = is_last() ? kEndOfTimePs : phases_[place.phase + 1].from_ps;
    if (now >= phase.stop_ps) {
      now = end;
      continue;
    }
    end = std::min({end, place.switch_ps, phase.stop_ps});
    if (now < phase.ramp_to_ps) end = std::min(end, phase.ramp_to_ps);
    const double from = place.on ? phase.per_ps_at(now) : 0;
    const double to = place.on ? phase.per_ps_at(end) : 0;
    const double held = (from + to) / 2 * (end - now);
    // A message that is due at the very end of a stretch belongs to the next, whatever the
    // rounding.
    if (messages < held - 1e-6) {
      const double slope = (to - from) / (end - now);
      if (messages > 0)
        now += 2 * messages / (from + std::sqrt((from * from) + (2 * slope * messages)));
      return;
    }
    messages = std::max(messages - held, 0.0);
    now = end;
  }
}

}  // namespace nicsim
