// Reads what a NIC would from a packet's first bytes. ns-3's header classes take far longer.
#pragma once

#include <ns3/packet.h>

#include <algorithm>
#include <array>

#include "nicsim/embedded_host.hpp"

namespace ns3::nicsim_detail {

using Frame = nicsim::EmbeddedHost::Frame;
using Fragment = nicsim::EmbeddedHost::Fragment;
using Protocol = nicsim::EmbeddedHost::Protocol;

inline constexpr std::uint16_t kIpv4 = 0x0800;
inline constexpr std::uint16_t kArp = 0x0806;
inline constexpr std::uint16_t kIpv6 = 0x86dd;

class Headers {
 public:
  /// The packet starts at its network header. What it is too short for reads as zero.
  Headers(const Packet& packet, std::uint16_t ether_type) : end_(packet.GetSize()) {
    constexpr int kEthernetHeader = 14;
    frame.length = end_ + kEthernetHeader;
    packet.CopyData(bytes_.data(), bytes_.size());
    if (ether_type == kIpv4) read_ipv4();
    if (ether_type == kIpv6) read_ipv6();
    frame.payload = std::max(end_ - at_, 0);
  }

  Frame frame;

 private:
  [[nodiscard]] std::uint16_t u16(int at) const { return (bytes_[at] * 256) + bytes_[at + 1]; }
  [[nodiscard]] std::uint32_t u32(int at) const { return (u16(at) * 65536U) + u16(at + 2); }

  void read_addresses(int at, int size) {
    std::copy_n(&bytes_[at], size, frame.source.begin());
    std::copy_n(&bytes_[at + size], size, frame.destination.begin());
  }

  void read_ipv4() {
    read_addresses(12, 4);
    at_ = 4 * (bytes_[0] & 15);
    end_ = std::min<int>(end_, u16(2));  // Ethernet may have padded it.
    if ((u16(6) & 0x2000) != 0) frame.fragment = Fragment::first;
    if ((u16(6) & 0x1fff) != 0) frame.fragment = Fragment::later;
    read_transport(bytes_[9]);
  }

  void read_ipv6() {
    constexpr int kFragmentHeader = 44;
    frame.ipv6 = true;
    read_addresses(8, 16);
    at_ = 40;
    end_ = std::min(end_, at_ + u16(4));
    if (bytes_[6] == kFragmentHeader) {
      frame.fragment = (u16(42) & 0xfff8) == 0 ? Fragment::first : Fragment::later;
      at_ += 8;
    }
    read_transport(bytes_[at_ == 40 ? 6 : 40]);
  }

  void read_transport(int number) {
    constexpr int kTcp = 6;
    constexpr int kUdp = 17;
    constexpr int kAckAlone = 0x10;
    if (number != kTcp && number != kUdp) return;
    frame.protocol = number == kTcp ? Protocol::tcp : Protocol::udp;
    if (frame.fragment == Fragment::later) return;
    frame.source_port = u16(at_);
    frame.destination_port = u16(at_ + 2);
    if (number == kTcp) {
      frame.seq = u32(at_ + 4);
      frame.ack = u32(at_ + 8);
      frame.push = bytes_[at_ + 13] != kAckAlone;
    }
    at_ += number == kTcp ? 4 * (bytes_[at_ + 12] / 16) : 8;
  }

  std::array<std::uint8_t, 74> bytes_{};  ///< The longest IPv4 header, and TCP's up to its flags.
  int at_ = 0;
  int end_;
};

}  // namespace ns3::nicsim_detail
