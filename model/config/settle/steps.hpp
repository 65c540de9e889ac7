// The steps of settle(), in the order that it takes them.
#pragma once

#include "config/config.hpp"

namespace nicsim {

using Warnings = std::vector<std::string>;

/// Links streams, apps and NICs to each other, and works out sizes and MTUs.
void settle_routes(Config& config);
/// Of a port that does not state it: link.speed, whose default is no more than the card can do.
BitRate line_rate(const NicConfig& nic, const LinkConfig& link);
/// Refuses what is not modelled on veth, and asks for a mirror.
void prepare_veth(Config& config);
/// Turns the copy of the host's settings into the machine at the other end.
void settle_mirror(Config& config);
/// Takes away the hardware, and puts the mirror on the host's CPUs.
void settle_veth(Config& config);
/// Containers and connection tracking, at both ends.
void settle_networks(Config& config);
void settle_io(HostConfig& host, const std::vector<TrafficConfig>& streams, Warnings& warnings);
void place_threads(HostConfig& host);
void balance_irqs(HostConfig& host);
void settle_guest(HostConfig& host, Warnings& warnings);
/// Automatic values, and what the hardware, the driver or a system call would refuse.
void settle_tcp(HostConfig& host, const LinkConfig& link, Warnings& warnings);
void settle_path(Config& config);
void settle_host(HostConfig& host, const Config& config, Warnings& warnings);
/// The part of that which follows the driver's facts. Its limits refuse, and its rounding is
/// silent.
void settle_driver(NicConfig& nic, Warnings& warnings);
/// Refuses features that are newer than the kernel.
void check_kernel_version(HostConfig& host, const std::vector<TrafficConfig>& traffic,
                          Warnings& warnings);
void leave_qdisc_to_sender(Config& config);
/// Refuses queues, threads and flows that are too many together.
void check_totals(const Config& config);
/// Warns of speeds that no card of a NIC's driver has.
void warn_of_missing_cards(Config& config);
void warn_of_idle_settings(Config& config);

/// Whether this key has the default of the NIC's driver.
bool driver_sets(const NicConfig& nic, std::string_view key);
/// Whether [peer.*] sets this key, which the mirror otherwise inherits.
bool peer_sets(const Section& mirror, const Section& host, std::string_view key);

}  // namespace nicsim
