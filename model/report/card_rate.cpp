#include <boost/format.hpp>

#include "report/report.hpp"

namespace nicsim {

// A real card may be sent more than it can take, so only what reached a ring counts.
std::vector<std::string> cards_too_fast(const Measurement& m) {
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < m.usage.ports.size(); ++i) {
    const NicConfig& nic = m.config.host.nics[i];
    const auto& card = nic.driver.card;
    const bool known = card.speed.bits_per_s > 0 && nic.speed.bits_per_s > card.speed.bits_per_s;
    const double rate = m.per_s(m.usage.ports[i].rx_frames);
    if (known || card.packet_rate == 0 || rate <= 1.02 * card.packet_rate) continue;
    warnings.push_back(
        (boost::format("there is no such card: %s took in %.3g Mpps, and one that %s "
                       "drives manages about %.3g at most") %
         nic.name % (rate / 1e6) % nic.driver.name % (card.packet_rate / 1e6))
            .str());
  }
  return warnings;
}

}  // namespace nicsim
