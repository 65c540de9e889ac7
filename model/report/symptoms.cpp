#include "report/symptoms.hpp"

#include <cctype>

namespace nicsim {
namespace {

constexpr auto kPlaceMeanings = std::to_array<std::string_view>({
    "The paused link partner's buffer overflows",
    "The NIC's receive ring overflows",
    "A CPU's backlog overflows",
    "The socket overflows",
    "Packets arrive where no socket is bound",
    "Sends fail on a full send buffer",
    "The qdisc drops packets",
    "The transmit ring overflows",
    "The peer drops packets",
    "The path's buffer overflows",
    "The connection tracking table is full",
    "The tun device's queue overflows",
    "The cloud's allowance is exceeded",
    "The hypervisor's queue overflows",
});
static_assert(kPlaceMeanings.size() == kPlaces);

/// The counter that shows drops at a place, under the name that the NIC's driver gives it.
std::string_view counter_name(Counter counter, const Driver& driver) {
  std::string_view own;
  if (counter == Counter::rx_no_dma_resources) own = driver.counters.ring_full;
  if (counter == Counter::rx_missed_errors) own = driver.counters.fifo_full;
  return own.empty() ? kCounterNames.at(static_cast<std::size_t>(counter)) : own;
}

std::string counted_at(Place place, const Counters& counters, const Config& config,
                       const NicConfig& nic) {
  std::string text(kPlaceMeanings.at(static_cast<std::size_t>(place)));
  const Counter counter = std::ranges::max(counters_of(place, config), {},
                                           [&](Counter each) { return counters[each]; });
  if (counter == Counter::rx_missed_errors && nic.drop_en) text = "The NIC's own buffer overflows";
  if (counter == Counter::listen_overflows) text = "The accept queue overflows";
  if (place == Place::link && counters[Counter::carrier_down_count] > 0) {
    return "The link is down while the NIC resets (carrier_down_count)";
  }
  return text + " (" + std::string(counter_name(counter, nic.driver)) + ")";
}

}  // namespace

std::vector<Counter> counters_of(Place place, const Config& config) {
  using enum Counter;
  switch (place) {
    case Place::link:
      return {partner_discards};
    case Place::nic:
      // veth counts a full ring at the sending end.
      if (config.host.on_veth()) return {rx_no_dma_resources, rx_missed_errors, tx_dropped};
      return {rx_no_dma_resources, rx_missed_errors};
    case Place::backlog:
      return {softnet_dropped};
    case Place::socket:
      return {udp_rcvbuf_errors, tp_drops, xsk_rx_ring_full, xsk_rx_dropped, listen_overflows};
    case Place::no_socket:
      return {udp_no_ports};
    case Place::sndbuf:
      return {udp_sndbuf_errors};
    case Place::qdisc:
      return {qdisc_drops};
    case Place::tx_ring:
      return {tx_dropped, xdp_tx_full};
    case Place::conntrack:
      return {conntrack_drop};
    case Place::tun:
      return {tun_tx_dropped};
    case Place::allowance:
      return {pps_allowance_exceeded, bw_in_allowance_exceeded};
    case Place::vhost:
      return {tap_tx_dropped};
    case Place::peer:
    case Place::path:
      break;
  }
  return {};
}

Place worst_of(const EnumArray<Place, std::int64_t, kPlaces>& drops) {
  return static_cast<Place>(std::ranges::max_element(drops) - drops.begin());
}

std::string symptom(const Measurement& m, const TrafficConfig& traffic, Place place) {
  if (!counters_of(place, m.config).empty()) {
    return counted_at(place, m.counters, m.config, m.config.host.nics[traffic.nic_index]);
  }
  const auto& [in, out] = m.usage.paths;
  const bool by_chance = in.random_losses + out.random_losses >= in.overflows + out.overflows;
  if (place == Place::path && m.config.path.loss > 0 && by_chance) {
    return "The path loses frames at random (path.loss)";
  }
  return std::string(kPlaceMeanings.at(static_cast<std::size_t>(place)));
}

std::string where_tcp_loses(const Measurement& m, std::size_t stream) {
  const TrafficConfig& traffic = m.config.traffic[stream];
  const Tally& tally = m.streams[stream];
  // Slow start's overshoot outnumbers later losses, and explains the window only if there are none.
  const auto& recent = tally.measured_lost_segments;
  const auto& lost = recent[worst_of(recent)] > 0 ? recent : tally.lost_segments;
  const Place place = worst_of(lost);
  if (lost[place] == 0) return "";
  std::string text = symptom(m, traffic, place);
  if (place == Place::peer) {
    EnumArray<Place, std::int64_t, kPlaces> at_peer{};
    for (std::size_t i = 0; i < kPlaces; ++i) {
      for (const Counter counter : counters_of(static_cast<Place>(i), m.config))
        at_peer[i] += m.peer_counters[counter];
    }
    text = counted_at(worst_of(at_peer), m.peer_counters, m.config,
                      m.config.mirror.nics[traffic.nic_index]);
  }
  text[0] = static_cast<char>(std::tolower(text[0]));
  return place == Place::peer ? "at the peer, " + text : text;
}

}  // namespace nicsim
