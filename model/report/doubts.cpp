#include "report/doubts.hpp"

#include <boost/format.hpp>
#include <cmath>

#include "report/statistics.hpp"
#include "report/symptoms.hpp"

namespace nicsim {
namespace {

using boost::format;

/// It offers the same load until the end, so the figures should be steady.
bool goes_on(const Measurement& m, std::size_t stream) {
  const TrafficConfig& traffic = m.config.traffic[stream];
  const Tally& tally = m.streams[stream];
  if (traffic.stop < m.config.run.warmup + m.span) return false;
  return is_generated(traffic) && (traffic.count == 0 || tally.whole.offered < traffic.count);
}

std::string name_of(const TrafficConfig& traffic) {
  return traffic.prefix == "traffic." ? "the traffic" : "the stream " + traffic.name;
}

Doubt few_samples(const Measurement& m) {
  const std::int64_t samples = m.total.latency.count();
  const bool counted = std::ranges::all_of(m.config.traffic, [](auto& t) { return t.count > 0; });
  if (samples == 0 && m.total.whole.delivered > 0) {
    return "every delivery fell in the warm-up; shorten warmup or set traffic.start";
  }
  if (samples >= 100 || counted || (samples == 0 && m.total.whole.offered > 0)) return {};
  return (format("only %d messages were delivered in the measured time; lengthen duration") %
          samples)
      .str();
}

/// Such as "0-3, 7, 9-12".
std::string as_ranges(const std::vector<int>& numbers) {
  constexpr std::size_t kLongest = 40;
  std::string text;
  for (auto first = numbers.begin(); first != numbers.end();) {
    if (text.size() > kLongest) return text + " and more";
    auto last = std::adjacent_find(first, numbers.end(), [](int a, int b) { return b != a + 1; });
    if (last == numbers.end()) --last;
    text += (text.empty() ? "" : ", ") + std::to_string(*first);
    if (last != first) text += '-' + std::to_string(*last);
    first = last + 1;
  }
  return text;
}

std::string why_silent(const Measurement& m, const TrafficConfig& traffic, const Tally& tally) {
  if (Time{traffic.start} >= Time{m.config.run.warmup + m.span}) return "; it starts after the end";
  if (tally.lost_segments[worst_of(tally.lost_segments)] > 0) {
    return "; after a loss, TCP may wait 200 ms or more for its timer";
  }
  if (traffic.outstanding == kAutoCount || tally.whole.dropped == 0) return "";
  return (format("; a loss holds up its flow for traffic.retry, %g ms") %
          (to_us(traffic.retry) / 1000))
      .str();
}

Doubt silence(const Measurement& m, std::size_t stream) {
  const TrafficConfig& traffic = m.config.traffic[stream];
  const Tally& tally = m.streams[stream];
  if (tally.measured.delivered == 0) {
    const bool stuck = tally.whole.delivered == 0 && tally.whole.offered > 0;
    if (!stuck && !goes_on(m, stream)) return {};
    return name_of(traffic) + " delivered nothing in the measured time" +
           why_silent(m, traffic, tally);
  }
  // With few messages for each, some flows get none by chance. Their number is about Poisson's, and
  // this is Chernoff's bound on its tail.
  const std::vector<int>& flows = m.silent_flows[stream];
  const auto silent = static_cast<double>(flows.size());
  const double each = static_cast<double>(tally.measured.delivered) / traffic.flows;
  const double by_chance = traffic.flows * std::exp(-each);
  if (!goes_on(m, stream) || traffic.zipf > 0 || silent <= by_chance) return {};
  const double log_chance = (silent * (1 - each + std::log(traffic.flows / silent))) - by_chance;
  if (log_chance > std::log(1e-4)) return {};
  return (format("%d of %d flows of %s delivered nothing in the measured time (%s)%s") %
          flows.size() % traffic.flows % name_of(traffic) % as_ranges(flows) %
          why_silent(m, traffic, tally))
      .str();
}

Doubt lost_beyond(const TrafficConfig& traffic, const Tally& tally) {
  if (traffic.tcp || 100 * tally.bytes_lost_beyond <= tally.payload_bytes) return {};
  return (format("the peer or the path dropped %.0f%% of %s, which counts as delivered once it has "
                 "left") %
          std::min(100.0, 100.0 * static_cast<double>(tally.bytes_lost_beyond) /
                              static_cast<double>(tally.payload_bytes)) %
          name_of(traffic))
      .str();
}

/// A pile at the far sender adds nothing to a latency that starts at the port.
bool latency_grows(const Measurement& m, std::size_t stream) {
  std::vector<Point> means;
  for (std::size_t i = History::kMomentsInBatch; i < m.moments.size();
       i += History::kMomentsInBatch) {
    const Progress& from = m.moments[i - History::kMomentsInBatch].streams[stream];
    const Progress& to = m.moments[i].streams[stream];
    const auto delivered = static_cast<double>(to.counts.delivered - from.counts.delivered);
    if (delivered == 0) continue;
    means.push_back({static_cast<double>(i), (to.latency_us - from.latency_us) / delivered});
  }
  if (means.size() < 4) return true;
  const Estimate slope = slope_of(means, std::min<std::size_t>(means.size(), 8));
  const double rise = slope.value * (means.back().x - means.front().x);
  return slope.surely_above(0, 0.02) && rise > 0.03 * mean_of(means).y;
}

struct Overload {
  bool grows_latency = false;
  bool sender_behind = false;
};

Overload overload_of(const Measurement& m, const QueueGrowth& growth) {
  Overload overload;
  if (growth.total.per_s == 0) return overload;
  const bool shared = std::ranges::all_of(growth.streams, [](auto& g) { return g.per_s == 0; });
  for (std::size_t i = 0; i < m.streams.size(); ++i) {
    const TrafficConfig& traffic = m.config.traffic[i];
    if (growth.streams[i].per_s == 0 && !shared) continue;
    const bool grows = latency_grows(m, i);
    overload.grows_latency = overload.grows_latency || grows;
    // An ideal peer's datagrams wait only for the link, which the scenario's own warnings cover.
    const bool has_sender = traffic.host_sends || traffic.tcp ||
                            m.config.peer.model == PeerModel::mirror ||
                            traffic.outstanding != kAutoCount;
    const bool at_sender = traffic.host_sends || !grows || m.moments.back().streams[i].overdue > 0;
    // For TCP, line rate asks for all that it can get.
    const bool takes_what_it_gets = traffic.tcp && traffic.rate.unit == Rate::Unit::line && !grows;
    overload.sender_behind =
        overload.sender_behind || (has_sender && at_sender && !takes_what_it_gets);
  }
  return overload;
}

Doubt no_steady_state(const Overload& overload, double pct) {
  if (!overload.grows_latency) return {};
  return (format("the run reaches no steady state: %s, as %.2g%% of the messages pile up, so "
                 "latency grows with duration") %
          (overload.sender_behind ? "the sender cannot keep up with traffic.rate"
                                  : "queues were still filling at the end") %
          std::min(pct, 99.0))
      .str();
}

Doubt unseen_stall(const Measurement& m, const StallConfig& stall, const std::string& key) {
  if (stall.length == 0s || stall.every <= m.span) return {};
  return "the run is too short for a steady figure: " + key +
         "_every is longer than duration; lengthen duration";
}

Doubt outlasted_by_timeouts(const Measurement& m) {
  const auto waits = [](const TcpSurvey& survey) { return survey[TcpLimit::timeout]() > 0.1; };
  if (m.span >= 2s || (std::ranges::none_of(m.survey.host_tcp, waits) &&
                       std::ranges::none_of(m.survey.peer_tcp, waits))) {
    return {};
  }
  return "the run is too short for a steady figure: TCP waits for timeouts, of 200 ms or more "
         "each; lengthen duration";
}

/// Each end's poll runs out while the other wakes, so both sleep again. Awake, neither would.
Doubt asleep_in_turn(const Measurement& m) {
  const auto closed = [](const TrafficConfig& t) { return t.pattern == Pattern::closed_loop; };
  if (m.config.peer.model != PeerModel::mirror || m.config.mirror.apps.empty() ||
      m.config.host.apps.empty() || !std::ranges::all_of(m.config.traffic, closed)) {
    return {};
  }
  const double poll_us =
      to_us(std::min(m.config.host.apps.front().busy_poll, m.config.mirror.apps.front().busy_poll));
  double waking_us = 0;
  for (const Stage stage : {Stage::moderation, Stage::irq, Stage::wakeup}) {
    waking_us += m.total.mean_us(static_cast<std::size_t>(stage));
  }
  const double trip_us = m.total.mean_latency_us();
  if (poll_us == 0 || trip_us < 2 * poll_us || trip_us - (2 * waking_us) > poll_us) return {};
  return (format(
              "each end's busy poll runs out while the other wakes; two ends that are both awake "
              "may stay so, and be much faster; set busy_poll above %.0f us to be sure of that") %
          trip_us)
      .str();
}

}  // namespace

bool piles_up(const Measurement& m, const QueueGrowth& growth) {
  return overload_of(m, growth).grows_latency;
}

Doubt unsteadiness(const Measurement& m) {
  if (m.config.steered) return {};  // It is meant to change.
  for (std::size_t i = 0; i < m.streams.size(); ++i) {
    const TrafficConfig& traffic = m.config.traffic[i];
    if (!goes_on(m, i) || (traffic.ramp > 0s && traffic.start + traffic.ramp > m.config.run.warmup))
      return {};
  }
  if (Doubt doubt = unseen_stall(m, m.config.host.cpu.stall, "cpu.stall")) return doubt;
  for (const AppConfig& app : m.config.host.apps) {
    if (Doubt doubt = unseen_stall(m, app.stall, app.prefix + "stall")) return doubt;
    if (app.cpu_quota > 0s && m.span < 5 * app.cpu_period) {
      return "the run is too short for a steady figure: it has under five of " + app.prefix +
             "cpu_period; lengthen duration";
    }
  }
  if (Doubt doubt = unsteady_figure(m)) return doubt;
  return outlasted_by_timeouts(m);
}

std::vector<std::string> doubts(const Measurement& m, const QueueGrowth& growth) {
  std::vector<std::string> doubts;
  const auto add = [&](const Doubt& doubt) {
    if (doubt) doubts.push_back(*doubt);
    return doubt.has_value();
  };
  const bool few = add(few_samples(m)) || m.total.latency.count() == 0;
  for (std::size_t i = 0; i < m.streams.size(); ++i) {
    add(silence(m, i));
    add(lost_beyond(m.config.traffic[i], m.streams[i]));
  }
  const Overload overload = overload_of(m, growth);
  if (!add(no_steady_state(overload, growth.total.pct()))) {
    if (overload.sender_behind) {
      add((format("the sender cannot keep up with traffic.rate, and sends %.2g%% of it") %
           std::min(100 - growth.total.pct(), 99.0))
              .str());
    }
    if (!few) add(unsteadiness(m));
  } else if (!few && !m.config.steered &&
             std::ranges::any_of(m.config.traffic, &TrafficConfig::tcp)) {
    // Only the rate of such a run is worth reading, and TCP's may take many seconds to settle.
    add(unsteady_rate(m));
  }
  if (m.total.latency.count() > 0) add(asleep_in_turn(m));
  if (!m.config.steered) add(luck_of_the_hash(m));
  return doubts;
}

}  // namespace nicsim
