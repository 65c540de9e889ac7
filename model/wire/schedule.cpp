#include "wire/schedule.hpp"

#include <boost/random/exponential_distribution.hpp>

namespace nicsim {
namespace {

/// Later flows of a capture share the records of earlier ones, so that memory stays bounded.
constexpr std::size_t kMaxRecordedFlows = 1'000'000;
/// Far beyond the longest run, and far from overflow.
constexpr double kEndOfTimePs = 4e18;

Time after(Duration start, double ps) {
  return ps < kEndOfTimePs ? Time{start + Duration{static_cast<std::int64_t>(ps)}} : kNever;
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

Schedule::Schedule(const Config& config, const TrafficConfig& traffic, Recording recording)
    : traffic_(traffic),
      gap_ps_(1e12 / messages_per_s(traffic, config.host.nics[traffic.nic_index])),
      gaps_(config.run.seed, "traffic." + traffic.name + ".gaps"),
      flows_(config.run.seed, "traffic." + traffic.name + ".flows"),
      sizes_(config.run.seed, "traffic." + traffic.name + ".sizes"),
      recording_(std::move(recording)) {
  draw_batch();
}

void Schedule::draw_batch() {
  // Only the latest frame of a capture is kept.
  cursor_ = traffic_.pattern == Pattern::pcap ? batch_.size() - 1 : 0;
  for (Due& due : std::span(batch_).subspan(cursor_)) due = draw(made_++);
}

Schedule::Due Schedule::draw(std::int64_t index) {
  if (index >= traffic_.count && traffic_.count > 0) return {};
  int flow = turn_;
  if (++turn_ == traffic_.flows) turn_ = 0;
  // Half a picosecond makes the truncation round.
  if (traffic_.pattern == Pattern::poisson) {
    elapsed_ps_ += gap_ps_ * boost::random::exponential_distribution<>()(gaps_);
    if (traffic_.flows > 1) flow = static_cast<int>(flows_.below(traffic_.flows));
  } else if (traffic_.pattern == Pattern::constant) {
    elapsed_ps_ = (static_cast<double>(index) * gap_ps_) + 0.5;
  } else if (traffic_.pattern == Pattern::burst) {
    elapsed_ps_ = (static_cast<double>(index - (index % traffic_.burst)) * gap_ps_) + 0.5;
  } else if (traffic_.pattern == Pattern::pcap) {
    return read_recording();
  } else if (traffic_.pattern == Pattern::array) {
    return read_array(static_cast<std::size_t>(index), flow);
  } else {
    return {};
  }
  return {after(traffic_.start, elapsed_ps_), flow, draw_payload()};
}

Schedule::Due Schedule::read_array(std::size_t index, int flow) {
  const auto& [times, payloads, flows] = *traffic_.arrivals;
  if (index >= times.size()) return {};
  return {after(traffic_.start, static_cast<double>(times[index].count()) / traffic_.speedup),
          flows.empty() ? flow : flows[index], payloads.empty() ? draw_payload() : payloads[index]};
}

Schedule::Due Schedule::read_recording() {
  if (!recording_(frame_)) return {};
  Due due{
      .at = after(traffic_.start, static_cast<double>(frame_.at.count()) / traffic_.speedup),
      .payload = std::clamp(frame_.length - frame_.tags - kUdpHeaders, 0, traffic_.max_payload)};
  if (const auto known = recorded_flows_.find(frame_.tuple); known != recorded_flows_.end()) {
    due.flow = known->second;
  } else if (recorded_flows_.size() < kMaxRecordedFlows) {
    due.flow = static_cast<int>(recorded_flows_.size());
    recorded_flows_.emplace(frame_.tuple, due.flow);
  } else {
    due.flow = static_cast<int>(flows_.below(kMaxRecordedFlows));
  }
  return due;
}

}  // namespace nicsim
