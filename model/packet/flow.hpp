// A flow, and what the namespaces on its way have worked out about it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "base/fifo.hpp"
#include "config/traffic.hpp"

namespace nicsim {

class NetDevice;
class Protocols;
class Sock;
class Socket;
struct Message;

/// What RSS reads: source and destination address, then the ports, big-endian.
struct Tuple {
  std::array<std::uint8_t, 36> bytes{};
  std::uint8_t address_size = 4;
  bool has_ports = true;
  bool tcp = false;

  [[nodiscard]] std::span<const std::uint8_t> addresses() const {
    return {bytes.data(), std::size_t{2} * address_size};
  }
  [[nodiscard]] std::span<const std::uint8_t> with_ports() const {
    return {bytes.data(), addresses().size() + (has_ports ? 4 : 0)};
  }
  [[nodiscard]] Tuple reversed() const {
    Tuple other = *this;
    std::uint8_t* source = other.bytes.data();
    std::uint8_t* ports = source + addresses().size();
    std::rotate(source, source + address_size, ports);
    std::rotate(ports, ports + 2, ports + 4);
    return other;
  }
  auto operator<=>(const Tuple&) const = default;
};

/// What a namespace does with a flow that comes in on one of its devices: the result of its RSS,
/// XDP, route and socket lookups, worked out once.
struct Hop {
  NetDevice* device = nullptr;
  Socket* socket = nullptr;
  Sock* sock = nullptr;          ///< Its connection, if the protocol has one.
  NetDevice* out = nullptr;      ///< For what is forwarded, and what the app sends.
  Protocols* handler = nullptr;  ///< Takes it on to a container.
  Hop* next = nullptr;           ///< On another device.
  std::int16_t queue = 0;
  std::int16_t fragment_queue = 0;  ///< Fragments have no ports to hash.
  std::int16_t steer_cpu = -1;      ///< Where RPS or RFS wants it.
  std::int16_t app = -1;
  std::int16_t thread = 0;
  std::uint16_t connection = 0;  ///< That has an entry, if it is tracked.
  std::uint16_t bucket = 0;      ///< One more than its entry of the RSS table, if that decides.
  Action action{};
  bool tracked : 1 = false;
  bool answered : 1 = false;  ///< By the app, if that is an echo.
};

/// Where the latency of a flow's messages starts and ends. Only the ledger reads it.
struct Journey {
  const NetDevice* exit = nullptr;  ///< They are delivered once they have left by this device.
  bool read_beyond_exit = false;  ///< Their packets go on all the same, to a host that reads them.
  bool round_trip = false;        ///< They come back as replies.
};

struct Flow {
  Hop first_hop;
  int stream = 0;
  int index = 0;           ///< Within its stream.
  std::uint32_t hash = 0;  ///< The kernel's own, which has nothing to do with RSS.
  int outstanding = 0;
  Journey journey;
  bool delivered = false;  ///< Anything, in the measured time.
  int priority = 0;        ///< skb->priority
  int htb_class = -1;
  bool segments_are_messages = false;  ///< Another simulator's TCP has chosen where each one ends.
  bool opaque = false;                 ///< A VPN hides its TCP from the NIC.
  bool to_backend = false;
  std::int16_t encapsulation = 0;  ///< Its packets' lengths include this from the start.
  std::int16_t mtu_cut = 0;
  Flow* partner = nullptr;  ///< A proxy's connection to its backend, and the reverse.
  Tuple tuple;              ///< As the host under study receives it.
  Fifo<Message> waiting;    ///< Held back by traffic.outstanding.

  /// It must have one there.
  [[nodiscard]] Hop& hop_at(const NetDevice* device) {
    Hop* hop = &first_hop;
    while (hop->device != device) [[unlikely]]
      hop = hop->next;
    return *hop;
  }
};

}  // namespace nicsim
