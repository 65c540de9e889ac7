// One host's network stack, and the receive path from the driver to the socket: RPS, generic XDP,
// taps, an early filter, forwarding, reassembly and the protocols (__netif_receive_skb_core
// onwards).
#pragma once

#include <deque>

#include "kernel/net_device.hpp"

namespace nicsim {

/// IP and what lies above it, where those are another simulator's.
class Protocols {
 public:
  virtual Task<> receive(Cpu& cpu, Packet* packet) = 0;

 protected:
  ~Protocols() = default;
};

class Stack {
 public:
  /// With `beside` it shares that stack's CPUs, and so their softirqs.
  Stack(Machine& machine, const LinkConfig& link_config, std::deque<Link>& links,
        const Stack* beside = nullptr);

  Machine& machine;
  Protocols* protocols = nullptr;  ///< If set, takes every packet that has no socket here.

  [[nodiscard]] Softnet& softnet(const Cpu& cpu) const { return *softnets_[cpu.id()]; }
  [[nodiscard]] NetDevice& device(int index) const { return *devices_[index]; }
  [[nodiscard]] NetDevice& output_device(const Packet& packet) const {
    const TrafficConfig& traffic = *packet.flow->traffic;
    return device(machine.side == Side::host ? traffic.out_nic_index : traffic.nic_index);
  }

  /// netif_receive_skb_list. Empties the list.
  Task<> receive(Cpu& cpu, PacketQueue& packets) {
    return steers_ ? steer(cpu, packets) : process(cpu, packets, Stage::driver);
  }
  /// Queues the packet to this CPU's backlog, or to the one that RPS picks.
  Duration netif_rx(Cpu& cpu, Packet* packet);
  /// The path after steering. `waited` is the stage that the packets have been in.
  Task<> process(Cpu& cpu, PacketQueue& packets, Stage waited);

  /// From a packet's last bit until the driver has cleaned it.
  void note_completion(Duration delay) {
    if (!machine.ledger.measures(machine.now())) return;
    ++completions_;
    completion_us_ += to_us(delay);
  }
  [[nodiscard]] Value mean_completion_us() const {
    return completions_ == 0 ? Value{} : Value{completion_us_ / static_cast<double>(completions_)};
  }

 private:
  Task<> steer(Cpu& cpu, PacketQueue& packets);
  // These two return whether the packet goes on.
  Task<bool> before_ip(Cpu& cpu, NetDevice& device, Packet* packet);
  Task<bool> reassemble(Cpu& cpu, Packet* fragment);
  Task<> without_socket(Cpu& cpu, Packet* packet) {
    return protocols == nullptr ? dispose(cpu, packet) : protocols->receive(cpu, packet);
  }
  Task<> dispose(Cpu& cpu, Packet* packet);

  bool steers_;
  std::vector<std::shared_ptr<Softnet>> softnets_;
  std::vector<std::unique_ptr<NetDevice>> devices_;
  std::int64_t completions_ = 0;
  double completion_us_ = 0;
};

}  // namespace nicsim
