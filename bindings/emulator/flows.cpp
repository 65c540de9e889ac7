#include "flows.hpp"

#include <linux/if_ether.h>
#include <netinet/in.h>

#include <algorithm>

#include "base/random.hpp"
#include "run/capture/dissect.hpp"

namespace nicsim::emulator {
namespace {

/// MLD is 130 to 132 and 143, and neighbour discovery 133 to 137.
bool is_link_control(const capture::Dissection& packet, Bytes frame) {
  const int at = kEthernetHeader + packet.tags + packet.ip_headers;
  if (packet.protocol != IPPROTO_ICMPV6 || packet.fragment != capture::Fragment::none ||
      at >= std::ssize(frame))
    return false;
  return (frame[at] >= 130 && frame[at] <= 137) || frame[at] == 143;
}

std::uint64_t conversation(const capture::Dissection& packet) {
  // Only a datagram's first fragment has the ports.
  const bool whole = packet.fragment == capture::Fragment::none;
  const Tuple tuple = whole ? packet.tuple : capture::without_ports(packet.tuple);
  const Tuple either_way = std::min(tuple, tuple.reversed());
  std::uint64_t hash = mix(packet.protocol);
  for (const std::uint8_t byte : either_way.with_ports()) hash = mix(hash + byte);
  return hash;
}

}  // namespace

std::optional<std::uint32_t> FlowTable::number_of(Bytes frame) {
  const auto packet = dissect(capture::LinkLayer::ethernet, frame, static_cast<int>(frame.size()));
  if (packet.ethertype == ETH_P_ARP || is_link_control(packet, frame)) return std::nullopt;
  if (packet.carries == capture::Carries::not_ip) return 0;
  const std::uint64_t key = conversation(packet);
  if (const auto known = numbers_.find(key); known != numbers_.end()) return known->second;
  if (numbers_.size() == kMaxConversations) return static_cast<std::uint32_t>(key);
  return numbers_.emplace(key, static_cast<std::uint32_t>(numbers_.size())).first->second;
}

}  // namespace nicsim::emulator
