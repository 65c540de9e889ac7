// What all namespaces of a host share: its softirqs, and the path from a driver to a socket or to
// the next device (__netif_receive_skb_core onwards). Each packet's hop says which way it goes.
#pragma once

#include <memory>
#include <vector>

#include "kernel/netns.hpp"

namespace nicsim {

/// From netif_receive_skb through IP. This CPU is now the last to have written to the packet.
inline Duration ip_receive_time(Cpu& cpu, Packet& packet) {
  const Duration time = cpu.draw(Step::ip_rx);
  return time + cpu.fetch_from(std::exchange(packet.cpu, cpu.id()));
}

inline Duration output_hooks_time(Cpu& cpu, const Netns& netns) {
  const Duration time = cpu.draw(Step::netfilter);
  return likely(netns.local_out == Step::none) ? time : time + cpu.draw(netns.local_out);
}

class Stack {
 public:
  explicit Stack(Machine& machine);

  Machine& machine;

  [[nodiscard]] Softnet& softnet(const Cpu& cpu) const { return *softnets_[cpu.id()]; }

  // A driver's three ways in. Each empties the list.

  /// netif_receive_skb_list
  Task<> receive(Cpu& cpu, PacketQueue& packets) { return process(cpu, packets, Stage::driver); }
  /// The same on a device with RPS.
  Task<> steer(Cpu& cpu, PacketQueue& packets);
  /// Queues the packets to this CPU's backlog, or to the one that RPS picks.
  Task<> netif_rx(Cpu& cpu, PacketQueue& packets);

  /// The path after steering. `waited` is the stage that the packets have been in.
  Task<> process(Cpu& cpu, PacketQueue& packets, Stage waited);
  /// Spends `receiving`, if IP has yet to receive the packet, and routes it on.
  Task<> ip_forward(Cpu& cpu, Packet* packet, NetDevice& output, Duration receiving = {});

  /// From a packet's last bit until the driver has cleaned it.
  void note_completion(Duration delay) {
    ++completions;
    completion_us += to_us(delay);
  }
  std::int64_t completions = 0;
  double completion_us = 0;

 private:
  Duration enqueue_to_backlog(Cpu& cpu, Packet* packet);
  /// Returns whether the datagram is whole.
  Task<bool> reassemble(Cpu& cpu, Packet* fragment);
  Task<> without_socket(Cpu& cpu, Packet* packet, const Hop& hop);
  Task<> dispose(Cpu& cpu, Packet* packet);

  std::vector<std::unique_ptr<Softnet>> softnets_;
};

}  // namespace nicsim
