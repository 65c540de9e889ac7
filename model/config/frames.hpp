// The sizes of headers, frames and buffers.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace nicsim {

inline constexpr int kEthernetHeader = 14;
inline constexpr int kIpHeader = 20;
inline constexpr int kIpHeaders = kEthernetHeader + kIpHeader;
inline constexpr int kUdpHeaders = kIpHeaders + 8;
inline constexpr int kTcpHeaders = kIpHeaders + 32;  // With timestamps.
inline constexpr int kFcs = 4;
inline constexpr int kMinLength = 60;
inline constexpr int kPreambleAndGap = 20;
inline constexpr int kMaxMerged = 65535;
inline constexpr int kMaxDatagram = 65507;

constexpr int mss_for(int mtu) { return mtu + kEthernetHeader - kTcpHeaders; }
constexpr int segments_in(std::int64_t bytes, int mss) {
  return bytes <= mss ? static_cast<int>(bytes > 0) : static_cast<int>((bytes + mss - 1) / mss);
}
constexpr int max_datagram_for(int mtu) { return mtu + kEthernetHeader - kUdpHeaders; }
/// What a frame of this length, without FCS, occupies on the wire.
constexpr int wire_bytes(int length) {
  return std::max(length, kMinLength) + kFcs + kPreambleAndGap;
}

/// Fragment offsets count in units of eight bytes.
constexpr int fragment_bytes(int mtu) { return (mtu - kIpHeader) / 8 * 8; }

/// The length of a datagram's first frame.
constexpr int first_fragment_length(int payload, int mtu) {
  return payload <= max_datagram_for(mtu) ? payload + kUdpHeaders
                                          : fragment_bytes(mtu) + kIpHeaders;
}

/// Wire bytes of all the frames of one message.
constexpr std::int64_t message_wire_bytes(int payload, bool tcp, int mtu) {
  if (!tcp && payload <= max_datagram_for(mtu)) return wire_bytes(payload + kUdpHeaders);
  const int headers = tcp ? kTcpHeaders : kIpHeaders;
  const int each = tcp ? mss_for(mtu) : fragment_bytes(mtu);
  const int bytes = tcp ? payload : payload + kUdpHeaders - kIpHeaders;
  const int rest = bytes % each;
  return (std::int64_t{bytes / each} * wire_bytes(each + headers)) +
         (rest > 0 ? wire_bytes(rest + headers) : 0);
}

inline constexpr int kSharedInfo = 320;

/// The truesize of an sk_buff that is built around so many bytes of headroom and frame.
constexpr int built_truesize(int bytes) { return ((bytes + 63) & -64) + kSharedInfo + 256; }

inline constexpr int kSmallestTruesize = 832;

/// The truesize of a datagram that the stack allocates: a slab for its data, headers and shared
/// info, and one for the sk_buff. The smallest depends on how the kernel was built.
constexpr int allocated_truesize(int payload, int smallest = kSmallestTruesize) {
  const int data = payload + 379;
  if (256 + data <= smallest) return smallest;
  return 256 + static_cast<int>(std::bit_ceil(static_cast<unsigned>(data)));
}

}  // namespace nicsim
