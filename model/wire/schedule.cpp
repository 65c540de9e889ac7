#include "wire/schedule.hpp"

#include <boost/random/discrete_distribution.hpp>
#include <boost/random/exponential_distribution.hpp>
#include <cmath>

namespace nicsim {
namespace {

/// Later flows of a capture share the records of earlier ones, so that memory stays bounded.
constexpr std::size_t kMaxRecordedFlows = 1'000'000;

Time after(Duration start, double ps) {
  if (ps >= RateCurve::kEndOfTimePs) return kNever;
  return Time{start + Duration{static_cast<std::int64_t>(ps)}};
}

}  // namespace

int draw_size(const SizeMix& mix, Random& random) {
  if (mix.entries.size() == 1) return mix.entries[0].bytes;
  double total = 0;
  for (const auto& entry : mix.entries) total += entry.weight;
  double left = random.uniform() * total;
  for (const auto& entry : mix.entries) {
    left -= entry.weight;
    if (left < 0) return entry.bytes;
  }
  return mix.entries.back().bytes;
}

class Schedule::Popularity : public boost::random::discrete_distribution<> {
 public:
  explicit Popularity(const TrafficConfig& traffic)
      : discrete_distribution(traffic.flows, 0.5, traffic.flows + 0.5,
                              [&](double rank) { return std::pow(rank, -traffic.zipf); }) {}
};

Schedule::Schedule(const Config& config, const TrafficConfig& traffic, Recording recording)
    : traffic_(traffic),
      gap_ps_(1e12 / messages_per_s(traffic, config.host.nics[traffic.nic_index])),
      curve_(traffic, config.host.nics[traffic.nic_index]),
      popularity_(traffic.zipf > 0 ? std::make_shared<Popularity>(traffic) : nullptr),
      first_{.gaps = {config.run.seed, "traffic." + traffic.name + ".gaps"},
             .flows = {config.run.seed, "traffic." + traffic.name + ".flows"},
             .sizes = {config.run.seed, "traffic." + traffic.name + ".sizes"},
             .place = {.periods = {config.run.seed, "traffic." + traffic.name + ".periods"}}},
      before_batch_(first_),
      state_(first_),
      recording_(std::move(recording)) {
  draw_batch();
}

Schedule::Schedule(const Schedule& other, Recording recording)
    : traffic_(other.traffic_),
      gap_ps_(other.gap_ps_),
      curve_(other.curve_),
      popularity_(other.popularity_),
      first_(other.first_),
      before_batch_(first_),
      state_(first_),
      recording_(std::move(recording)) {
  draw_batch();
}

void Schedule::change(const NicConfig& nic, Time now) {
  if (!traffic_.has_rate()) return;
  curve_.change(nic, now);
  state_ = before_batch_;
  const std::size_t cursor = cursor_;
  draw_batch();
  cursor_ = cursor;
}

void Schedule::draw_batch() {
  before_batch_ = state_;
  // Only the latest frame of a capture is kept.
  cursor_ = traffic_.pattern == Pattern::pcap ? batch_.size() - 1 : 0;
  if (draw_level_batch()) return;
  for (Due& due : std::span(batch_).subspan(cursor_)) due = draw(state_.made++);
}

bool Schedule::draw_level_batch() {
  const bool poisson = traffic_.pattern == Pattern::poisson;
  const auto& sizes = curve_.phases()[state_.place.phase].payload.entries;
  const double until_ps = std::min(curve_.level_until_ps(), RateCurve::kEndOfTimePs);
  if ((!poisson && traffic_.pattern != Pattern::constant) || popularity_ || sizes.size() != 1 ||
      traffic_.count > 0 || state_.place.ps >= until_ps) {
    return false;
  }
  State state = state_;
  const Time start{traffic_.start};
  const double gap_ps = gap_ps_;
  const int flows = traffic_.flows;
  const int payload = sizes[0].bytes;
  for (Due& due : batch_) {
    int flow = 0;
    if (poisson) {
      state.place.ps += gap_ps * boost::random::exponential_distribution<>()(state.gaps);
      if (flows > 1) flow = static_cast<int>(state.flows.below(flows));
    } else {
      state.place.ps = (static_cast<double>(state.made++) * gap_ps) + 0.5;
      flow = std::exchange(state.turn, state.turn + 1 == flows ? 0 : state.turn + 1);
    }
    if (!(state.place.ps < until_ps)) return false;
    due = {start + Duration{static_cast<std::int64_t>(state.place.ps)}, flow, payload};
  }
  state.made = state_.made + std::ssize(batch_);
  state_ = state;
  return true;
}

Schedule::Due Schedule::draw(std::int64_t index) {
  if (index >= traffic_.count && traffic_.count > 0) return {};
  int flow = state_.turn;
  if (++state_.turn == traffic_.flows) state_.turn = 0;
  double gaps = 0;
  double level_ps = 0;  // At a rate that has never changed. Half a picosecond makes it round.
  if (traffic_.pattern == Pattern::poisson) {
    gaps = boost::random::exponential_distribution<>()(state_.gaps);
    level_ps = state_.place.ps + (gap_ps_ * gaps);
    if (traffic_.flows > 1) flow = static_cast<int>(state_.flows.below(traffic_.flows));
  } else if (traffic_.pattern == Pattern::constant) {
    gaps = index > 0 ? 1 : 0;
    level_ps = (static_cast<double>(index) * gap_ps_) + 0.5;
  } else if (traffic_.pattern == Pattern::burst) {
    if (state_.left_in_burst == 0) gaps = begin_burst();
    const std::int64_t first = index - (state_.burst - state_.left_in_burst--);
    level_ps = (static_cast<double>(first) * gap_ps_) + 0.5;
  } else if (traffic_.pattern == Pattern::pcap) {
    return read_recording();
  } else if (traffic_.pattern == Pattern::array) {
    return read_array(static_cast<std::size_t>(index), flow);
  } else {
    return {};
  }
  if (level_ps < curve_.level_until_ps()) [[likely]] {
    state_.place.ps = level_ps;
  } else {
    curve_.advance(state_.place, gaps);
  }
  if (popularity_) [[unlikely]]
    flow = draw_popular_flow();
  return {after(traffic_.start, state_.place.ps), flow,
          draw_size(curve_.phases()[state_.place.phase].payload, state_.sizes)};
}

int Schedule::begin_burst() {
  constexpr double kLargest = 1e9;
  double size = curve_.phases()[state_.place.phase].burst;
  // Rounding at random keeps the mean.
  if (traffic_.burst_cv > 0) {
    size *= lognormal_factor(state_.gaps, traffic_.burst_cv);
    size = std::clamp(size + state_.gaps.uniform(), 1.0, kLargest);
  }
  state_.left_in_burst = static_cast<int>(size);
  return std::exchange(state_.burst, state_.left_in_burst);
}

int Schedule::draw_popular_flow() { return (*popularity_)(state_.flows); }

Time Schedule::recorded_time(Duration since_first) const {
  const Time at =
      after(traffic_.start, static_cast<double>(since_first.count()) / traffic_.speedup);
  return at < Time{traffic_.stop} ? at : kNever;
}

Schedule::Due Schedule::read_array(std::size_t index, int flow) {
  const auto& [times, payloads, flows] = *traffic_.arrivals;
  if (index >= times.size()) return {};
  return {recorded_time(times[index]), flows.empty() ? flow : flows[index],
          payloads.empty() ? draw_payload() : payloads[index]};
}

Schedule::Due Schedule::read_recording() {
  if (!recording_(frame_)) return {};
  Due due{
      .at = recorded_time(frame_.at),
      .payload = std::clamp(frame_.length - frame_.tags - kUdpHeaders, 0, traffic_.max_payload)};
  if (const auto known = recorded_flows_.find(frame_.tuple); known != recorded_flows_.end()) {
    due.flow = known->second;
  } else if (recorded_flows_.size() < kMaxRecordedFlows) {
    due.flow = static_cast<int>(recorded_flows_.size());
    recorded_flows_.emplace(frame_.tuple, due.flow);
  } else {
    due.flow = static_cast<int>(state_.flows.below(kMaxRecordedFlows));
  }
  return due;
}

}  // namespace nicsim
