#include "run/capture/dissect.hpp"

#include <algorithm>

namespace nicsim::capture {
namespace {

constexpr int kIpv4 = 0x0800;
constexpr int kIpv6 = 0x86dd;
constexpr int kBridged = 0x6558;  // ETH_P_TEB: an Ethernet frame in a tunnel.
constexpr int kTcp = 6;
constexpr int kUdp = 17;
constexpr int kUdpHeader = 8;
constexpr int kBareTcpHeader = 20;

/// A place in a frame. Beyond the captured bytes it reads zeros, and still counts.
struct Cursor {
  Bytes frame;
  int at = 0;

  [[nodiscard]] bool has(int count) const { return at + count <= std::ssize(frame); }
  [[nodiscard]] int byte(int offset) const { return has(offset + 1) ? frame[at + offset] : 0; }
  [[nodiscard]] int word(int offset) const {
    return has(offset + 2) ? (byte(offset) << 8) | byte(offset + 1) : 0;
  }
  [[nodiscard]] std::uint32_t dword(int offset) const {
    return (static_cast<std::uint32_t>(word(offset)) << 16U) | word(offset + 2);
  }
  [[nodiscard]] Bytes bytes(int offset, int count) const {
    return frame.subspan(at + offset, count);
  }
};

struct Ip {
  Bytes addresses;  ///< Empty if there is no whole IP header.
  int protocol = 0;
  int length = 0;  ///< As it states. TSO and BIG TCP may leave that at zero.
  int jumbo_option = 0;
  Fragment fragment{};
  std::uint32_t id = 0;
};

Fragment fragment_at(int offset, bool more) {
  if (offset != 0) return Fragment::later;
  return more ? Fragment::first : Fragment::none;
}

Ip read_ipv4(Cursor& c) {
  const int header = 4 * (c.byte(0) & 0xf);
  if (!c.has(kIpHeader) || header < kIpHeader) return {};
  const Ip ip{.addresses = c.bytes(12, 8),
              .protocol = c.byte(9),
              .length = c.word(2),
              .fragment = fragment_at(c.word(6) & 0x1fff, (c.word(6) & 0x2000) != 0),
              .id = static_cast<std::uint32_t>(c.word(4))};
  c.at += header;
  return ip;
}

Ip read_ipv6(Cursor& c) {
  constexpr int kHeader = 40;
  constexpr int kHopByHop = 0;
  constexpr int kRouting = 43;
  constexpr int kFragment = 44;
  constexpr int kOptions = 60;
  constexpr int kJumboPayload = 0xc204;
  if (!c.has(kHeader)) return {};
  Ip ip{.addresses = c.bytes(8, 32),
        .protocol = c.byte(6),
        .length = c.word(4) == 0 ? 0 : kHeader + c.word(4)};
  c.at += kHeader;
  // BIG TCP adds this header, and segmentation takes it out: ipv6_hopopt_jumbo_remove.
  if (ip.protocol == kHopByHop && c.byte(1) == 0 && c.word(2) == kJumboPayload) ip.jumbo_option = 8;
  while (c.has(2) && ip.fragment == Fragment::none) {
    const int type = ip.protocol;
    if (type != kHopByHop && type != kRouting && type != kOptions && type != kFragment) break;
    ip.protocol = c.byte(0);
    if (type == kFragment) {
      ip.fragment = fragment_at(c.word(2) >> 3, (c.word(2) & 1) != 0);
      ip.id = c.dword(4);
    }
    c.at += type == kFragment ? 8 : 8 * (c.byte(1) + 1);
  }
  return ip;
}

/// Moves past any VLAN tags, and returns the EtherType behind them.
int skip_tags(int type, Cursor& c) {
  for (; type == 0x8100 || type == 0x88a8 || type == 0x9100; c.at += 4) type = c.word(2);
  return type;
}

Ip read_ip(int type, Cursor& c) {
  if (type != kIpv4 && type != kIpv6) return {};
  if (c.byte(0) >> 4 == 4) return read_ipv4(c);
  return c.byte(0) >> 4 == 6 ? read_ipv6(c) : Ip{};
}

/// Moves past the headers of IP in IP, GRE, VXLAN or Geneve. Returns the inner EtherType, or 0.
int enter_tunnel(int protocol, Cursor& c) {
  constexpr int kGre = 47;
  const int port = protocol == kUdp ? c.word(2) : 0;
  int type = 0;
  if (protocol == 4 || protocol == 41) return kIpv4;
  if (protocol == kGre) {
    type = c.word(2);
    c.at += 4 + (4 * std::popcount(c.byte(0) & 0xb0U));  // Checksum, key and sequence number.
  } else if (port == 4789 || port == 8472) {
    type = kBridged;
    c.at += kUdpHeader + 8;
  } else if (port == 6081) {
    type = c.word(kUdpHeader + 2);
    c.at += kUdpHeader + 8 + (4 * (c.byte(kUdpHeader) & 0x3f));
  }
  if (type != kBridged) return type;
  c.at += kEthernetHeader;
  return skip_tags(c.word(-2), c);
}

int mss_option(Cursor c, int header) {
  for (int at = kBareTcpHeader; at < header && c.byte(at) != 0;) {
    if (c.byte(at) == 2) return c.word(at + 2);
    at += c.byte(at) == 1 ? 1 : std::max(c.byte(at + 1), 2);
  }
  return 0;
}

/// `d.headers` has counted those before the cursor.
void read_transport(int protocol, Cursor c, Dissection& d) {
  constexpr int kFinOrPsh = 0x09;
  constexpr int kSyn = 0x02;
  if (protocol == kUdp) {
    d.carries = Carries::udp;
    d.headers += kUdpHeader;
    if (d.fragment == Fragment::first) d.datagram = c.word(4);
    d.snapped |= !c.has(4);
  } else if (protocol == kTcp) {
    const int header = std::max(4 * (c.byte(12) >> 4), kBareTcpHeader);
    const int mss = (c.byte(13) & kSyn) != 0 ? mss_option(c, header) : 0;
    if (mss > 0) d.announced_mtu = d.headers + kBareTcpHeader + mss;
    d.carries = Carries::tcp;
    d.headers += header;
    d.push = (c.byte(13) & kFinOrPsh) != 0;
    d.snapped |= !c.has(14);
  }
}

/// Moves past the link layer's header, and returns the EtherType.
int read_link(LinkLayer link, Cursor& c, Dissection& d) {
  const auto direction = [](int hardware, int packet_type) {
    constexpr int kArphrdLoopback = 772;
    constexpr int kPacketOutgoing = 4;
    if (hardware == kArphrdLoopback) return Direction::local;
    return packet_type == kPacketOutgoing ? Direction::out : Direction::in;
  };
  const Cursor start = c;
  switch (link) {
    case LinkLayer::ethernet:
      c.at = kEthernetHeader;
      return start.word(12);
    case LinkLayer::cooked_v1:
      c.at = 16;
      d.direction = direction(start.word(2), start.word(0));
      return start.word(14);
    case LinkLayer::cooked_v2:
      c.at = 20;
      d.direction = direction(start.word(8), start.byte(10));
      d.interface = start.dword(4);
      return start.word(0);
    case LinkLayer::loopback:
      c.at = 4;
      d.direction = Direction::local;
      break;
    case LinkLayer::raw_ip:
      break;
  }
  // Loopback's address family differs between systems, so IP's own version field is safer.
  return kIpv4;
}

}  // namespace

Tuple without_ports(const Tuple& tuple) {
  Tuple rest{.address_size = tuple.address_size, .has_ports = false, .tcp = tuple.tcp};
  std::ranges::copy(tuple.addresses(), rest.bytes.data());
  return rest;
}

Dissection dissect(LinkLayer link, Bytes frame, int length) {
  constexpr int kLongestTrailer = 64;  // Padding, an FCS, or a tap's timestamp.
  Dissection d;
  Cursor c{frame};
  int type = read_link(link, c, d);
  const int link_header = c.at;
  type = skip_tags(type, c);
  const int network = c.at;
  d.ethertype = type;
  d.tags = network - link_header;
  d.size = std::max(length - network, 0);

  const Ip ip = read_ip(type, c);
  if (ip.addresses.empty()) {
    d.snapped = length > std::ssize(frame) && (type == kIpv4 || type == kIpv6 || !c.has(0));
    return d;
  }
  // It is the longer if whatever snapped the frame did not keep its length.
  if (ip.length >= c.at - network && ip.length + kLongestTrailer >= d.size) d.size = ip.length;
  d.size = std::max(d.size, c.at - network) - ip.jumbo_option;
  d.headers = d.ip_headers = c.at - network - ip.jumbo_option;
  d.carries = Carries::other;
  d.protocol = ip.protocol;
  d.fragment = ip.fragment;
  d.fragment_id = ip.id;

  d.tuple.address_size = static_cast<std::uint8_t>(ip.addresses.size() / 2);
  d.tuple.tcp = ip.protocol == kTcp;
  auto* const ports = std::ranges::copy(ip.addresses, d.tuple.bytes.data()).out;
  const bool same_ends = std::ranges::equal(ip.addresses.first(d.tuple.address_size),
                                            ip.addresses.last(d.tuple.address_size));
  if (same_ends && d.direction == Direction::unknown) d.direction = Direction::local;
  if (ip.fragment == Fragment::later) return d;
  d.tuple.has_ports = (d.tuple.tcp || ip.protocol == kUdp) && c.has(4);
  if (d.tuple.has_ports) std::ranges::copy(c.bytes(0, 4), ports);

  Cursor inside = c;
  if (const int inner_type = enter_tunnel(ip.protocol, inside);
      inside.at > c.at || inner_type > 0) {
    d.tunnelled = true;
    const Ip inner = read_ip(inner_type, inside);
    d.snapped = inner.addresses.empty() && length > std::ssize(frame) && !inside.has(40);
    if (!inner.addresses.empty() && ip.fragment == Fragment::none) {
      d.headers += inside.at - c.at;
      if (inner.fragment == Fragment::none) read_transport(inner.protocol, inside, d);
      return d;
    }
  }
  read_transport(ip.protocol, c, d);
  return d;
}

}  // namespace nicsim::capture
