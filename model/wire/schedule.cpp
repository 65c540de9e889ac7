#include "wire/schedule.hpp"

#include <boost/random/exponential_distribution.hpp>

#include "wire/framing.hpp"

namespace nicsim {
namespace {

/// Later flows of a capture share the records of earlier ones, so that memory stays bounded.
constexpr std::size_t kMaxRecordedFlows = 1'000'000;
/// Far beyond the longest run, and far from overflow.
constexpr double kEndOfTimePs = 4e18;

Time after(Duration start, double ps) {
  return ps < kEndOfTimePs ? Time{start + Duration{static_cast<std::int64_t>(ps)}} : kNever;
}

double mean_wire_bits(const TrafficConfig& traffic, const NicConfig& nic) {
  double bytes = 0;
  double total = 0;
  for (const auto& [payload, weight] : traffic.payload.entries) {
    bytes += weight * static_cast<double>(message_wire_bytes(payload, traffic.tcp, nic.mtu));
    total += weight;
  }
  return 8 * bytes / total;
}

double messages_per_s(const TrafficConfig& traffic, const NicConfig& nic) {
  if (traffic.rate.unit == Rate::Unit::messages) return traffic.rate.per_second;
  const bool line = traffic.rate.unit == Rate::Unit::line;
  return (line ? nic.speed.bits_per_s : traffic.rate.per_second) / mean_wire_bits(traffic, nic);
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

double line_share(const TrafficConfig& traffic, const NicConfig& nic) {
  return messages_per_s(traffic, nic) * mean_wire_bits(traffic, nic) / nic.speed.bits_per_s;
}

Schedule::Schedule(const Config& config, const TrafficConfig& traffic, Recording recording)
    : traffic_(traffic),
      gap_ps_(1e12 / messages_per_s(traffic, config.host.nics[traffic.nic_index])),
      gaps_(config.run.seed, "traffic." + traffic.name + ".gaps"),
      flows_(config.run.seed, "traffic." + traffic.name + ".flows"),
      sizes_(config.run.seed, "traffic." + traffic.name + ".sizes"),
      recording_(std::move(recording)) {
  advance();
}

void Schedule::advance() {
  const std::int64_t index = made_++;
  if (index == traffic_.count && traffic_.count > 0) {
    next_.at = kNever;
    return;
  }
  next_.flow = turn_;
  if (++turn_ == traffic_.flows) turn_ = 0;
  // Half a picosecond makes the truncation round.
  switch (traffic_.pattern) {
    case Pattern::constant:
      elapsed_ps_ = (static_cast<double>(index) * gap_ps_) + 0.5;
      break;
    case Pattern::burst:
      elapsed_ps_ = (static_cast<double>(index - (index % traffic_.burst)) * gap_ps_) + 0.5;
      break;
    case Pattern::poisson:
      elapsed_ps_ += gap_ps_ * boost::random::exponential_distribution<>()(gaps_);
      if (traffic_.flows > 1) next_.flow = static_cast<int>(flows_.below(traffic_.flows));
      break;
    case Pattern::pcap:
      advance_recording();
      return;
    case Pattern::array:
      advance_array(static_cast<std::size_t>(index));
      return;
    case Pattern::closed_loop:
    case Pattern::injected:
      return;
  }
  next_.at = after(traffic_.start, elapsed_ps_);
  next_.payload = draw_payload();
}

void Schedule::advance_array(std::size_t index) {
  const auto& [times, payloads, flows] = *traffic_.arrivals;
  if (index >= times.size()) {
    next_.at = kNever;
    return;
  }
  next_.at = after(traffic_.start, static_cast<double>(times[index].count()) / traffic_.speedup);
  next_.payload = payloads.empty() ? draw_payload() : payloads[index];
  if (!flows.empty()) next_.flow = flows[index];
}

void Schedule::advance_recording() {
  if (!recording_(frame_)) {
    next_.at = kNever;
    return;
  }
  next_.at = after(traffic_.start, static_cast<double>(frame_.at.count()) / traffic_.speedup);
  next_.payload = std::clamp(frame_.length - kUdpHeaders, 0, traffic_.max_payload);
  if (const auto known = recorded_flows_.find(frame_.tuple); known != recorded_flows_.end()) {
    next_.flow = known->second;
  } else if (recorded_flows_.size() < kMaxRecordedFlows) {
    next_.flow = static_cast<int>(recorded_flows_.size());
    recorded_flows_.emplace(frame_.tuple, next_.flow);
  } else {
    next_.flow = static_cast<int>(flows_.below(kMaxRecordedFlows));
  }
}

}  // namespace nicsim
