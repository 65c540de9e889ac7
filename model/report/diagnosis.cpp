// Reads a run's figures as an engineer would: loss first, then saturation, then the longest wait.
#include <boost/format.hpp>
#include <optional>

#include "report/report.hpp"

namespace nicsim {
namespace {

using boost::format;
using Sentence = std::optional<std::string>;

constexpr double kSaturated = 0.95;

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
});
static_assert(kStageMeanings.size() == kStages);

struct PlaceMeaning {
  std::string_view what;
  std::array<Counter, 4> counters;  ///< Of which the highest is named.
};

const PlaceMeaning& meaning_of(Place place) {
  using enum Counter;
  static constexpr std::array<PlaceMeaning, kPlaces> kMeanings{{
      {"The paused link partner's buffer overflows", {partner_discards}},
      {"The NIC's receive ring overflows", {rx_no_dma_resources, rx_missed_errors, tx_dropped}},
      {"A CPU's backlog overflows", {softnet_dropped}},
      {"The socket overflows", {udp_rcvbuf_errors, tp_drops, xsk_rx_ring_full, xsk_rx_dropped}},
      {"Packets arrive where no socket is bound", {udp_no_ports}},
      {"Sends fail on a full send buffer", {udp_sndbuf_errors}},
      {"The qdisc drops packets", {qdisc_drops}},
      {"The transmit ring overflows", {tx_dropped, xdp_tx_full}},
      {"The peer drops packets", {}},
  }};
  return kMeanings.at(static_cast<std::size_t>(place));
}

/// Names the CPU that has least time to spare, if it has next to none. Empty polling is spare time.
Sentence saturated_cpu(const Measurement& m, const std::vector<CpuTimes>& cpus) {
  const auto spare = [](const CpuTimes& cpu) { return cpu[CpuMode::idle] + cpu[CpuMode::polling]; };
  const auto cpu = std::ranges::min_element(cpus, {}, spare);
  if (cpu == cpus.end() || m.share(m.span - spare(*cpu)) < kSaturated) return {};
  const auto* mode = std::max_element(cpu->begin(), &(*cpu)[CpuMode::polling]);
  return (format("CPU %d is saturated, %.0f%% of it in %s time") % (cpu - cpus.begin()) %
          (100 * m.share(*mode)) % kCpuModeNames.at(mode - cpu->begin()))
      .str();
}

Sentence full_link(const Measurement& m) {
  for (std::size_t i = 0; i < m.usage.ports.size(); ++i) {
    const NicConfig& nic = m.config.host.nics[i];
    const Usage::Port& port = m.usage.ports[i];
    const std::int64_t bytes = std::max(port.rx_wire_bytes, port.tx_wire_bytes);
    if (8 * m.per_s(bytes) < 0.99 * nic.speed.bits_per_s) continue;
    return (format("the link %s %s is full") % (bytes == port.tx_wire_bytes ? "out of" : "into") %
            (m.usage.ports.size() == 1 ? "the host" : nic.name))
        .str();
  }
  return {};
}

Sentence loss(const Measurement& m) {
  const auto& drops = m.total.measured.dropped > 0 ? m.total.measured_drops : m.total.drops;
  const auto* worst = std::ranges::max_element(drops);
  if (*worst == 0) return {};
  const auto place = static_cast<Place>(worst - drops.begin());
  const PlaceMeaning& meaning = meaning_of(place);
  std::string text(meaning.what);

  std::int64_t pcie_drops = 0;
  for (const Usage::Port& port : m.usage.ports) pcie_drops += port.pcie_drops;
  const bool pcie = place == Place::nic && 2 * pcie_drops > *worst;
  if (pcie) text = "The NIC's own buffer overflows";
  if (place != Place::peer) {
    // Unused entries are rx_packets, which is no drop.
    const Counter counter = std::ranges::max(meaning.counters, {}, [&](Counter each) {
      return each == Counter::rx_packets ? -1 : m.counters[each];
    });
    text += " (" + std::string(kCounterNames.at(static_cast<std::size_t>(counter))) + ")";
  }
  if (m.total.measured.dropped == 0) return text + ", but only during the warm-up.";
  if (pcie) return text + ": PCIe cannot keep up.";
  if (place == Place::no_socket) return text + ".";

  const bool outbound = place >= Place::sndbuf && place <= Place::tx_ring;
  Sentence cause = outbound ? full_link(m) : std::nullopt;
  if (!cause) cause = saturated_cpu(m, place == Place::peer ? m.usage.peer_cpus : m.usage.cpus);
  if (cause) return text + ": " + *cause + ".";
  return text + (outbound
                     ? ": more is sent than it lets through or holds."
                     : ", though no CPU is saturated: a burst or a pause outlasts the buffer.");
}

Sentence saturation(const Measurement& m) {
  if (const Sentence cpu = saturated_cpu(m, m.usage.cpus)) return *cpu + ".";
  if (const Sentence link = full_link(m)) return "Nothing is lost, but " + *link + ".";
  if (const Sentence cpu = saturated_cpu(m, m.usage.peer_cpus)) return "The peer's " + *cpu + ".";
  return {};
}

std::string longest_stage(const Measurement& m) {
  if (m.total.latency.count() == 0) return "Nothing was delivered in the measured time.";
  if (m.total.mean_latency_us() == 0) return "Nothing limits this run.";
  std::size_t longest = 0;
  for (std::size_t stage = 0; stage < kStages; ++stage) {
    const bool own = stage != static_cast<std::size_t>(Stage::peer);
    if (own && m.total.mean_us(stage) > m.total.mean_us(longest)) longest = stage;
  }
  return (format("Nothing is saturated. The longest stage, %.0f%% of the latency, is spent %s.") %
          (100 * m.total.mean_us(longest) / m.total.mean_latency_us()) % kStageMeanings.at(longest))
      .str();
}

}  // namespace

std::string bottleneck(const Measurement& m) {
  if (m.total.measured.dropped > 0 || m.total.latency.count() == 0) {
    if (const Sentence sentence = loss(m)) return *sentence;
  }
  return saturation(m).value_or(longest_stage(m));
}

std::vector<std::string> doubts(const Measurement& m) {
  std::vector<std::string> doubts;
  const std::int64_t samples = m.total.latency.count();
  const bool counted = std::ranges::all_of(m.config.traffic, [](auto& t) { return t.count > 0; });
  if (samples == 0 && m.total.whole.delivered > 0) {
    doubts.emplace_back("every delivery fell in the warm-up; shorten warmup or set traffic.start");
  } else if (samples < 100 && !counted) {
    doubts.push_back(
        (format("only %d messages were delivered in the measured time; lengthen duration") %
         samples)
            .str());
  }
  const std::int64_t growth = m.usage.in_flight + m.unsent;
  const bool closed = std::ranges::all_of(
      m.config.traffic, [](auto& t) { return t.pattern == Pattern::closed_loop; });
  if (m.sender_behind) {
    doubts.emplace_back("the sender cannot keep up with traffic.rate, so it offers less");
  } else if (m.unsent > 0) {
    doubts.emplace_back(
        "the sender cannot keep up with traffic.rate, so latency grows with duration");
  } else if (!closed && growth > 100 && growth > m.total.measured.offered / 20) {
    doubts.emplace_back("queues were still filling at the end, so the figures depend on duration");
  }
  if (m.tcp_packets_lost > 0) {
    doubts.push_back(
        (format("%d TCP packets were lost, and recovery and congestion control are not modelled") %
         m.tcp_packets_lost)
            .str());
  }
  return doubts;
}

}  // namespace nicsim
