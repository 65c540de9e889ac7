// What the fastest card of a driver can do. The model is not held to it, and says when it is
// passed.
#include <algorithm>
#include <boost/format.hpp>

#include "config/frames.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

/// What the streams with a rate ask this port to receive, as far as its link carries it.
double frames_per_s(const Config& config, const NicConfig& nic, int index) {
  double frames = 0;
  double share = 0;
  for (const TrafficConfig& stream : config.traffic) {
    if (!stream.has_rate() || stream.nic_index != index || stream.host_sends) continue;
    const double full_frames = line_share(stream, nic) * nic.speed.bits_per_s /
                               (8 * wire_bytes(nic.mtu + kEthernetHeader));
    frames += std::max(messages_per_s(stream, nic), full_frames);
    share += line_share(stream, nic);
  }
  return frames / std::max(share, 1.0);
}

}  // namespace

BitRate line_rate(const NicConfig& nic, const LinkConfig& link) {
  const double top = nic.driver.card.speed.bits_per_s;
  if (top == 0 || link.given.contains("speed")) return link.speed;
  return {std::min(top, link.speed.bits_per_s)};
}

void warn_of_missing_cards(Config& config) {
  for (int index = 0; const NicConfig& nic : config.host.nics) {
    const auto passes = [&](double asked, double top, double unit, const char* text) {
      if (top == 0 || asked <= top) return false;
      config.warnings.push_back(
          "there is no such card: " +
          (boost::format(text) % nic.name % (asked / unit) % nic.driver.name % (top / unit)).str());
      return true;
    };
    const auto& card = nic.driver.card;
    const double frames = frames_per_s(config, nic, index++);
    if (passes(nic.speed.bits_per_s, card.speed.bits_per_s, 1e9,
               "%s runs at %g Gbit/s, and the fastest that %s drives has %g")) {
      continue;
    }
    passes(frames, card.packet_rate, 1e6,
           "%s is sent %.0f Mpps, and a card that %s drives takes in about %.0f at most");
    passes(nic.pcie_speed.bits_per_s, card.pcie_speed.bits_per_s, 1e9,
           "%s has %g Gbit/s of PCIe, and a card that %s drives has %g at most");
  }
}

}  // namespace nicsim
