#pragma once

#include <vector>

#include "config/config.hpp"

namespace nicsim {

/// Whether the stream's frames depend on nothing, so that the wire can make them as they are
/// needed.
bool is_made_by_wire(const Config& config, const TrafficConfig& traffic);

/// Groups the host's CPUs so that nothing in one group can affect another: each has its own queues,
/// sockets and threads. Empty if that leaves fewer than two groups with queues.
std::vector<std::vector<int>> partition(const Config& config);

}  // namespace nicsim
