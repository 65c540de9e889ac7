#include "flows.hpp"

#include <linux/if_ether.h>
#include <netinet/in.h>

#include <algorithm>

#include "base/random.hpp"

namespace nicsim::emulator {
namespace {

constexpr std::size_t kIpv4Header = 20;
constexpr std::size_t kIpv6Header = 40;

/// As much of that part as there is.
Bytes part(Bytes bytes, std::size_t from, std::size_t size = SIZE_MAX) {
  bytes = bytes.subspan(std::min(from, bytes.size()));
  return bytes.first(std::min(size, bytes.size()));
}

unsigned big_endian(Bytes bytes) {
  unsigned value = 0;
  for (const std::uint8_t byte : bytes) value = (value << 8U) | byte;
  return value;
}

struct IpPacket {
  Bytes source;
  Bytes destination;
  unsigned protocol = 0;
  Bytes transport;  ///< Empty in a fragment, since only the first has the ports.
};

IpPacket read_ipv4(Bytes ip) {
  const bool fragment = (big_endian(part(ip, 6, 2)) & 0x3fffU) != 0;
  return {part(ip, 12, 4), part(ip, 16, 4), ip[9],
          fragment ? Bytes{} : part(ip, std::size_t{4} * (ip[0] & 0xfU))};
}

IpPacket read_ipv6(Bytes ip) {
  IpPacket packet{part(ip, 8, 16), part(ip, 24, 16), ip[6], part(ip, kIpv6Header)};
  if (packet.protocol == IPPROTO_HOPOPTS && packet.transport.size() >= 2) {
    packet.protocol = packet.transport[0];
    packet.transport = part(packet.transport, std::size_t{8} * (packet.transport[1] + 1U));
  }
  return packet;
}

/// MLD is 130 to 132 and 143, and neighbour discovery 133 to 137.
bool is_link_control(const IpPacket& packet) {
  const unsigned type = big_endian(part(packet.transport, 0, 1));
  return packet.protocol == IPPROTO_ICMPV6 && ((type >= 130 && type <= 137) || type == 143);
}

std::uint64_t conversation(const IpPacket& packet) {
  const bool has_ports = packet.protocol == IPPROTO_TCP || packet.protocol == IPPROTO_UDP;
  const auto end = [&](Bytes address, std::size_t port_at) {
    std::uint64_t hash = mix(has_ports ? big_endian(part(packet.transport, port_at, 2)) : 0);
    for (const std::uint8_t byte : address) hash = mix(hash + byte);
    return hash;
  };
  return mix(end(packet.source, 0) + end(packet.destination, 2) + packet.protocol);
}

}  // namespace

std::optional<std::uint32_t> FlowTable::number_of(Bytes frame) {
  Bytes rest = part(frame, 2 * std::size_t{ETH_ALEN});
  unsigned type = big_endian(part(rest, 0, 2));
  while (type == ETH_P_8021Q || type == ETH_P_8021AD) {
    rest = part(rest, 4);
    type = big_endian(part(rest, 0, 2));
  }
  if (type == ETH_P_ARP) return std::nullopt;
  const Bytes ip = part(rest, 2);
  const bool ipv4 = type == ETH_P_IP && ip.size() >= kIpv4Header;
  const bool ipv6 = type == ETH_P_IPV6 && ip.size() >= kIpv6Header;
  if (!ipv4 && !ipv6) return 0;

  const IpPacket packet = ipv4 ? read_ipv4(ip) : read_ipv6(ip);
  if (is_link_control(packet)) return std::nullopt;
  const std::uint64_t key = conversation(packet);
  if (const auto known = numbers_.find(key); known != numbers_.end()) return known->second;
  if (numbers_.size() == kMaxConversations) return static_cast<std::uint32_t>(key);
  return numbers_.emplace(key, static_cast<std::uint32_t>(numbers_.size())).first->second;
}

}  // namespace nicsim::emulator
