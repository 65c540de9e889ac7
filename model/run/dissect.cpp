#include "run/dissect.hpp"

#include <algorithm>

namespace nicsim {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr int kTcp = 6;
constexpr int kUdp = 17;
constexpr Tuple kNotIp{.has_ports = false};

Bytes after(Bytes bytes, std::size_t count) { return bytes.subspan(std::min(count, bytes.size())); }

/// Big-endian; zero beyond the end.
int word_at(Bytes bytes, std::size_t offset) {
  return offset + 2 <= bytes.size() ? (bytes[offset] << 8) | bytes[offset + 1] : 0;
}

/// `transport` is empty if there is no such header.
Tuple tuple_from(Bytes addresses, int protocol, Bytes transport) {
  constexpr std::size_t kPorts = 4;
  Tuple tuple{.address_size = static_cast<std::uint8_t>(addresses.size() / 2),
              .has_ports = (protocol == kTcp || protocol == kUdp) && transport.size() >= kPorts,
              .tcp = protocol == kTcp};
  auto* const ports = std::ranges::copy(addresses, tuple.bytes.data()).out;
  if (tuple.has_ports) std::ranges::copy(transport.first(kPorts), ports);
  return tuple;
}

Tuple from_ipv4(Bytes packet) {
  constexpr int kMoreFragmentsOrOffset = 0x3fff;
  const std::size_t header = std::size_t{4} * (packet[0] & 0xfU);
  if (packet.size() < kIpHeader || header < kIpHeader) return kNotIp;
  const bool fragment = (word_at(packet, 6) & kMoreFragmentsOrOffset) != 0;
  return tuple_from(packet.subspan(12, 8), packet[9], fragment ? Bytes{} : after(packet, header));
}

Tuple from_ipv6(Bytes packet) {
  constexpr std::size_t kHeader = 40;
  constexpr int kHopByHop = 0;
  constexpr int kRouting = 43;
  constexpr int kFragment = 44;
  constexpr int kOptions = 60;
  if (packet.size() < kHeader) return kNotIp;
  const Bytes addresses = packet.subspan(8, 32);
  int next = packet[6];
  Bytes rest = after(packet, kHeader);
  while (rest.size() >= 2 && (next == kHopByHop || next == kRouting || next == kOptions)) {
    next = rest[0];
    rest = after(rest, std::size_t{8} * (rest[1] + 1U));
  }
  if (next == kFragment && !rest.empty()) return tuple_from(addresses, rest[0], {});
  return tuple_from(addresses, next, rest);
}

Tuple from_ip(Bytes packet) {
  const int version = packet.empty() ? 0 : packet[0] >> 4;
  if (version == 4) return from_ipv4(packet);
  return version == 6 ? from_ipv6(packet) : kNotIp;
}

Tuple from_ethertype(int type, Bytes payload) {
  constexpr std::array kVlanTypes{0x8100, 0x88a8, 0x9100};
  constexpr int kIpv4 = 0x0800;
  constexpr int kIpv6 = 0x86dd;
  while (std::ranges::count(kVlanTypes, type) > 0) {
    type = word_at(payload, 2);
    payload = after(payload, 4);
  }
  return type == kIpv4 || type == kIpv6 ? from_ip(payload) : kNotIp;
}

}  // namespace

int header_size(LinkLayer link) {
  switch (link) {
    case LinkLayer::ethernet:
      return kEthernetHeader;
    case LinkLayer::cooked_v1:
      return 16;
    case LinkLayer::cooked_v2:
      return 20;
    case LinkLayer::loopback:
      return 4;
    case LinkLayer::raw_ip:
      break;
  }
  return 0;
}

Tuple tuple_of(LinkLayer link, Bytes frame) {
  const std::size_t header = header_size(link);
  const Bytes payload = after(frame, header);
  // Loopback's address family differs between systems, so IP's own version field is safer.
  if (link == LinkLayer::raw_ip || link == LinkLayer::loopback) return from_ip(payload);
  return from_ethertype(word_at(frame, link == LinkLayer::cooked_v2 ? 0 : header - 2), payload);
}

}  // namespace nicsim
