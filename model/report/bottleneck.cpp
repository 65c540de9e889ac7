// The bottleneck is the thing whose relief would deliver more. Of several that have no time to
// spare that is the last on the way, since the others could only hand it more than it can take.
#include <boost/format.hpp>
#include <cctype>
#include <numeric>
#include <ranges>

#include "report/report.hpp"
#include "report/stations.hpp"

namespace nicsim {
namespace {

using boost::format;

/// Where a message is during each stage, to follow "is spent".
constexpr auto kStageMeanings = std::to_array<std::string_view>({
    "inside the NIC",
    "waiting for interrupt moderation or the deferral timer",
    "between the interrupt and the poll, waking the CPU included",
    "waiting in the receive ring",
    "in the driver and GRO",
    "waiting in the backlog",
    "in the protocol stack",
    "waking the reader",
    "waiting in the socket",
    "in the receive call",
    "in the app's own work",
    "in the peer",
    "waiting for TCP to send it again",
    "in the devices between the NIC and the container",
    "in or waiting for the VPN's relay",
    "waiting for its turn to be sent",
    "entering the send call",
    "on socket and route lookup",
    "copying from the app",
    "building headers",
    "in netfilter",
    "entering the qdisc",
    "waiting in the qdisc",
    "leaving the qdisc",
    "in the transmit driver",
    "waiting for the doorbell",
    "waiting for the NIC to fetch it",
    "waiting in the transmit ring",
    "on the wire",
    "in the proxy's backend",
});
static_assert(kStageMeanings.size() == kStages);

bool same_but_for_peer(const std::string& one, const std::string& other) {
  return std::ranges::any_of(std::array{"qdisc shapes", "PCIe"}, [&](const char* thing) {
    return one.find(thing) != std::string::npos && other.find(thing) != std::string::npos;
  });
}

/// One stream's stations, and what it loses on the way.
class Way {
 public:
  Way(const Measurement& m, std::size_t stream, const Growth& growth)
      : m_(m),
        traffic_(m.config.traffic[stream]),
        tally_(m.streams[stream]),
        stations_(stations_of(m, stream)),
        piled_(growth.per_s * to_seconds(m.span)) {}

  [[nodiscard]] Clause explain() const {
    const bool loses = tally_.measured.dropped > 0;
    const Place place = worst_of(tally_.measured_drops);
    if (loses && place == Place::no_socket) return symptom(m_, traffic_, place) + ".";
    const std::span<const Station> suspects = suspects_of_loss();
    for (const Station& station : suspects | std::views::reverse) {
      if (station.saturated) return sentence(station, *station.saturated) + tie_with(station);
    }
    const bool falls_short = loses || piled_ > 0 || traffic_.pattern == Pattern::closed_loop;
    const auto top = std::ranges::max_element(suspects, {}, &Station::load);
    if (top != suspects.end() && top->busiest && (falls_short || top->load >= kSaturated)) {
      return sentence(*top, *top->busiest);
    }

    if (!falls_short) return {};
    for (const Station& station : suspects | std::views::reverse) {
      if (station.held) return sentence(station, *station.held);
    }
    if (loses) return overflow(place);
    if (piled_ == 0 || traffic_.outstanding == kAutoCount) return {};
    return "Nothing is saturated, but traffic.outstanding holds messages back.";
  }

 private:
  [[nodiscard]] double drops(const Station& station) const {
    double sum = 0;
    for (const Place place : station.places) sum += drops_at(m_, tally_, station.at_peer, place);
    return sum;
  }

  /// What comes before a loss cannot be its cause, but may still hold back more than is lost.
  [[nodiscard]] std::span<const Station> suspects_of_loss() const {
    const double slight = std::min(piled_, 0.1 * static_cast<double>(tally_.measured.delivered));
    if (static_cast<double>(tally_.measured.dropped) <= slight) return stations_;
    const auto worst = std::ranges::max_element(stations_, {}, [&](auto& s) { return drops(s); });
    auto first = worst;
    // PCIe's drops count as the ring's.
    if (first != stations_.end() && std::ranges::count(first->places, Place::nic) > 0) --first;
    return {first, stations_.end()};
  }

  /// Relief of the peer or of the hardware is no use to a host that could take no more.
  [[nodiscard]] std::string tie_with(const Station& limit) const {
    if (limit.saturated->starts_with("CPU")) return "";
    // The same shaper or bus at the other end passes no more.
    for (const Station& station : stations_) {
      if (!station.saturated || station.at_peer == limit.at_peer) continue;
      if (same_but_for_peer(*station.saturated, *limit.saturated))
        return " Also, " + *station.saturated + ".";
    }
    for (const Station& station : stations_ | std::views::reverse) {
      if (&station < &limit && !limit.at_peer) break;
      if (station.load > 0.97 && station.busiest->starts_with("CPU")) {
        return " Also, " + *station.busiest + ".";
      }
    }
    return "";
  }

  [[nodiscard]] std::string sentence(const Station& station, std::string cause) const {
    const auto drops_some = [&](const Station& each) { return drops(each) > 0; };
    const bool lossless = tally_.measured.dropped == 0;
    // A loss further on is no symptom of this.
    if (lossless ||
        (!cause.starts_with("PCIe") && std::none_of(stations_.data(), &station + 1, drops_some))) {
      if (lossless && !traffic_.tcp && cause.starts_with("the link"))
        return "Nothing is lost, but " + cause + ".";
      cause[0] = static_cast<char>(std::toupper(cause[0]));
      return cause + ".";
    }
    Place place = worst_of(tally_.measured_drops);
    if (drops(station) > 0) {
      const auto here = [&](Place each) { return tally_.measured_drops[each]; };
      place = station.at_peer ? Place::peer : std::ranges::max(station.places, {}, here);
    }
    return symptom(m_, traffic_, place) + ": " + cause + ".";
  }

  [[nodiscard]] std::string overflow(Place place) const {
    const std::string text = symptom(m_, traffic_, place);
    if (place == Place::path || place == Place::conntrack || place == Place::allowance) {
      return text + ".";
    }
    if (place == Place::link && m_.counters[Counter::carrier_down_count] > 0) return text + ".";
    if (place == Place::vhost) return text + ": its thread for this queue cannot keep up.";
    if (place >= Place::sndbuf && place <= Place::tx_ring) {
      return text + ": more is sent than it lets through or holds.";
    }
    const std::int64_t pcie_drops = m_.usage.ports[traffic_.nic_index].pcie_drops;
    if (place <= Place::nic && 2 * pcie_drops > tally_.measured_drops[place]) {
      return text + ": PCIe cannot keep up with a burst.";
    }
    const auto saturated = [&](const CpuTimes& cpu) { return m_.load(cpu) >= kSaturated; };
    const bool any = std::ranges::any_of(m_.usage.cpus, saturated);
    return text + (any ? ", though no CPU that serves it" : ", though no CPU") +
           " is saturated: a burst or a pause outlasts the buffer.";
  }

  const Measurement& m_;
  const TrafficConfig& traffic_;
  const Tally& tally_;
  std::vector<Station> stations_;
  double piled_;  ///< Messages, in the measured time.
};

std::string longest_stage(const Measurement& m) {
  if (m.total.latency.count() == 0) return "Nothing was delivered in the measured time.";
  if (m.total.mean_latency_us() == 0) return "Nothing limits this run.";
  constexpr auto peer = static_cast<std::size_t>(Stage::peer);
  std::size_t longest = 0;
  for (std::size_t stage = 0; stage < kStages; ++stage) {
    if (stage != peer && m.total.mean_us(stage) > m.total.mean_us(longest)) longest = stage;
  }
  return (format("Nothing is saturated. The longest stage%s, %.0f%% of the latency, is spent %s.") %
          (m.total.mean_us(peer) > m.total.mean_us(longest) ? " outside the peer" : "") %
          (100 * m.total.mean_us(longest) / m.total.mean_latency_us()) % kStageMeanings.at(longest))
      .str();
}

std::string limit_of(const Measurement& m, const QueueGrowth& growth) {
  const auto shortfall = [&](std::size_t stream) {
    return m.per_s(m.streams[stream].measured.dropped) + growth.streams[stream].per_s;
  };
  std::vector<std::size_t> streams(m.streams.size());
  std::iota(streams.begin(), streams.end(), 0);
  std::ranges::sort(streams, {},
                    [&](std::size_t each) { return std::pair(-shortfall(each), each); });
  for (const std::size_t stream : streams) {
    const Tally& tally = m.streams[stream];
    if (m.total.latency.count() == 0 && m.total.measured.dropped == 0 && tally.whole.dropped > 0) {
      const TrafficConfig& traffic = m.config.traffic[stream];
      const bool waits = traffic.outstanding != kAutoCount &&
                         tally.whole.offered > tally.whole.delivered + tally.whole.dropped;
      return symptom(m, traffic, worst_of(tally.drops)) +
             (waits ? " during the warm-up, and the flows then wait for traffic.retry."
                    : ", but only during the warm-up.");
    }
    if (const Clause sentence = Way(m, stream, growth.streams[stream]).explain()) return *sentence;
  }
  return longest_stage(m);
}

}  // namespace

std::string bottleneck(const Measurement& m, const QueueGrowth& growth) {
  std::string limit = limit_of(m, growth);
  if (const std::int64_t periods = m.counters[Counter::nr_throttled]; periods > 0) {
    limit += (format(" A CPU quota ran out in %d of %d periods (nr_throttled).") % periods %
              m.counters[Counter::nr_periods])
                 .str();
  }
  const auto most = std::ranges::max_element(m.streams, {}, &Tally::repeated_segments);
  if (most->repeated_segments == 0) return limit;
  const std::string loss = where_tcp_loses(m, most - m.streams.begin());
  if (loss.empty() || limit.find(loss) != std::string::npos) return limit;
  return limit + " TCP sends segments again, because " + loss + ".";
}

}  // namespace nicsim
