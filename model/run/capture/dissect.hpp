// Finds a captured frame's sizes, and the fields that a NIC hashes. Like most NICs, it hashes a
// tunnel's outer headers, and reads ports only from TCP and UDP.
#pragma once

#include <cstdint>
#include <span>

#include "config/frames.hpp"
#include "packet/flow.hpp"

namespace nicsim::capture {

using Bytes = std::span<const std::uint8_t>;

enum class LinkLayer : std::uint8_t { ethernet, cooked_v1, cooked_v2, raw_ip, loopback };
enum class Direction : std::uint8_t { unknown, in, out, local };
enum class Carries : std::uint8_t { not_ip, other, tcp, udp };
enum class Fragment : std::uint8_t { none, first, later };

/// Sizes count from the start of the outer IP header, as an MTU does.
struct Dissection {
  Tuple tuple{.has_ports = false};  ///< All zero if the frame is not IP.
  Direction direction{};
  Carries carries{};  ///< Inside any tunnel.
  Fragment fragment{};
  bool tunnelled = false;
  bool snapped = false;  ///< Within the headers that matter here.
  bool push = false;     ///< PSH or FIN, so that it may end in a short segment.
  int ethertype = 0;     ///< Behind any tags.
  int protocol = 0;      ///< Of the outer IP header.
  int tags = 0;          ///< Bytes of VLAN tags.
  int size = 0;
  int ip_headers = 0;     ///< The outer one, with its options or extensions.
  int headers = 0;        ///< All that segmentation would repeat.
  int announced_mtu = 0;  ///< By the MSS option of a SYN.
  int datagram = 0;       ///< The UDP length, in a first fragment.
  std::uint32_t fragment_id = 0;
  std::uint32_t interface = 0;  ///< Its ifindex, if the link layer has it.

  [[nodiscard]] int payload() const { return std::max(size - headers, 0); }
};

Tuple without_ports(const Tuple& tuple);

/// `frame` had `length` bytes, and may be cut off anywhere.
Dissection dissect(LinkLayer link, Bytes frame, int length);

}  // namespace nicsim::capture
