// The steps of settle(), in the order that it takes them.
#pragma once

#include "config/config.hpp"

namespace nicsim {

/// Links streams, apps and NICs to each other, and works out sizes and MTUs.
void settle_routes(Config& config);
/// Turns the copy of the host's settings into the machine at the other end.
void settle_mirror(Config& config);
/// Automatic values, and what the hardware, the driver or a system call would refuse.
void settle_host(HostConfig& host, const Config& config);
/// Refuses features that are newer than the kernel.
void check_kernel_version(HostConfig& host, const std::vector<TrafficConfig>& traffic);
void warn_of_idle_settings(Config& config);

}  // namespace nicsim
