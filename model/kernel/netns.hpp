// A network namespace: its devices, its settings, and where each flow goes from each device.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "kernel/conntrack.hpp"
#include "kernel/net_device.hpp"

namespace nicsim {

/// Takes packets that have no socket: another simulator's IP, or the way into a container.
class Protocols {
 public:
  virtual Task<> receive(Cpu& cpu, Packet* packet) = 0;

 protected:
  ~Protocols() = default;
};

class Netns {
 public:
  /// Of `config` it takes the devices, qdiscs and apps, and the sysctls of devices and sockets.
  Netns(Stack& stack, const HostConfig& config, Seeds seeds);

  Stack& stack;
  Machine& machine;
  const HostConfig& config;
  const Seeds random;
  Protocols* protocols = nullptr;  ///< If set, takes every packet that has no socket here.
  std::unique_ptr<Conntrack> conntrack;
  Step local_out = Step::none;  ///< What each packet from a socket pays besides costs.netfilter.

  /// Before it has devices.
  void track_connections() {
    conntrack = std::make_unique<Conntrack>(machine, config.kernel);
    local_out = Step::conntrack;
  }
  NetDevice& add_device(const NicConfig& nic, const NetDevice::MakeQueue& make_queue);
  [[nodiscard]] NetDevice& device(int index) const { return *devices_[index]; }
  [[nodiscard]] const auto& devices() const { return devices_; }

  /// The flow will come in on this device.
  Hop& add_hop(Flow& flow, NetDevice& device);
  /// For a socket: the flow's first hop in this namespace, which it must have.
  [[nodiscard]] Hop& hop_of(Flow& flow) const {
    Hop* hop = &flow.first_hop;
    while (&hop->device->netns != this) [[unlikely]]
      hop = hop->next;
    return *hop;
  }

 private:
  std::vector<std::unique_ptr<NetDevice>> devices_;
  std::deque<Hop> later_hops_;
};

}  // namespace nicsim
