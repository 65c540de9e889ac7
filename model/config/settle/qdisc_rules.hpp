#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace nicsim {

/// Refuses what tc would, links streams to htb classes and classes to their parents, and warns of
/// keys that the qdisc ignores. The NICs' MTUs and the streams' routes must be settled already.
void settle_qdisc(HostConfig& host, std::vector<TrafficConfig>& traffic,
                  std::vector<std::string>& warnings);

}  // namespace nicsim
