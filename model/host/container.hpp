// An app's own network namespace, and the chain of devices between that and the host's NIC.
//
// - bridge: NAT, routing, the bridge, veth and a backlog, and the same backwards.
// - vxlan: UDP, the tunnel, a backlog, the bridge, veth and a backlog. The way out has one backlog.
// - macvlan: a lookup each way, with no queue.
// - tun: UDP, the relay's socket and the relay. The way out is tun's ring and the relay.
//
// A tunnel's gro_cells queue is taken for a backlog, whose limit and softirq it shares.
#pragma once

#include <optional>

#include "app/relay.hpp"
#include "kernel/virtual_queue.hpp"

namespace nicsim {

class Container final : Protocols {
 public:
  Container(Netns& outside, const AppConfig& app);

  Netns netns;

  /// Leads a flow in from the host's hop for it, and out again. Returns its hop inside.
  Hop& attach(Flow& flow, Hop& outer);
  /// Null without tun.
  [[nodiscard]] const Relay* relay() const { return relay_ ? &*relay_ : nullptr; }

 private:
  /// Without connection tracking, a bridge is only routed to.
  [[nodiscard]] Step nat() const { return outside_.conntrack ? Step::nat : Step::none; }
  NetDevice& add_device(Netns& to, VirtualQueue::Xmit xmit);
  /// By the device that the packet has come in on.
  Task<> receive(Cpu& cpu, Packet* packet) override;
  Task<> from_nic(Cpu& cpu, Packet* packet);
  Task<> from_container(Cpu& cpu, Packet* packet);
  Task<> xmit(Cpu& cpu, Packet* packet);
  /// Spends these, and queues the packet to a backlog as an arrival on `device`.
  Task<> pass_to(Cpu& cpu, Packet* packet, NetDevice& device, Duration time);
  Task<> send_by_nic(Cpu& cpu, Packet* packet);

  Netns& outside_;
  const AppConfig& app_;
  NicConfig device_config_;
  std::vector<std::unique_ptr<NetDevice>> devices_;
  NetDevice& inner_;  ///< The container's own.
  NetDevice& veth_;   ///< Its other end, on the host's bridge.
  NetDevice& tunnel_;
  std::optional<Relay> relay_;
};

}  // namespace nicsim
