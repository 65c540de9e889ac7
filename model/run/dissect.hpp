// Finds in a captured frame the fields that a NIC hashes. Like most NICs, it does not look inside
// tunnels, and reads ports only from TCP and UDP packets that are not fragments.
#pragma once

#include <cstdint>
#include <span>

#include "packet/packet.hpp"

namespace nicsim {

enum class LinkLayer { ethernet, cooked_v1, cooked_v2, raw_ip, loopback };

/// Without any VLAN tags.
int header_size(LinkLayer link);

/// `frame` may be cut off anywhere: what is missing is left out of the tuple.
Tuple tuple_of(LinkLayer link, std::span<const std::uint8_t> frame);

}  // namespace nicsim
