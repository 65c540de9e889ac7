// Receive-side scaling: a Toeplitz hash of the flow indexes a table of queues.
#pragma once

#include <span>

#include "packet/packet.hpp"

namespace nicsim {

/// `key` must be four bytes longer than `input`.
std::uint32_t toeplitz(std::span<const std::uint8_t> key, std::span<const std::uint8_t> input);

/// The queue of a packet with this tuple. A fragment is hashed on its addresses alone.
int rss_queue(const NicConfig& nic, const Tuple& tuple, bool fragment);
/// The entry of the indirection table from which that comes.
std::size_t rss_bucket(const NicConfig& nic, const Tuple& tuple, bool fragment);

}  // namespace nicsim
