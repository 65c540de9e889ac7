// What the fastest card of a driver can do. The model is not held to it, and says when it is
// passed.
#include <algorithm>
#include <boost/format.hpp>

#include "config/settle/steps.hpp"

namespace nicsim {

BitRate line_rate(const NicConfig& nic, const LinkConfig& link) {
  const double top = nic.driver.card.speed.bits_per_s;
  if (top == 0 || link.given.contains("speed")) return link.speed;
  return {std::min(top, link.speed.bits_per_s)};
}

void warn_of_missing_cards(Config& config) {
  for (const NicConfig& nic : config.host.nics) {
    const auto check = [&](BitRate asked, BitRate top, const char* text) {
      if (top.bits_per_s == 0 || asked.bits_per_s <= top.bits_per_s) return;
      const auto why = boost::format(text) % nic.name % (asked.bits_per_s / 1e9) % nic.driver.name %
                       (top.bits_per_s / 1e9);
      config.warnings.push_back("there is no such card: " + why.str());
    };
    check(nic.speed, nic.driver.card.speed,
          "%s runs at %g Gbit/s, and the fastest that %s drives has %g");
    if (!nic.sets("pcie_speed")) continue;  // A profile's is that of the slot.
    check(nic.pcie_speed, nic.driver.card.pcie_speed,
          "%s has %g Gbit/s of PCIe, and a card that %s drives has %g at most");
  }
}

}  // namespace nicsim
