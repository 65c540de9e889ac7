#pragma once

#include "cpu/background.hpp"
#include "host/node.hpp"

namespace nicsim {

/// One machine, put together: its CPUs, and its network namespaces.
class Host {
 public:
  /// `root` is its first namespace, whose settings are also the machine's.
  Host(Engine& engine, Ledger& ledger, const Node::Plan& root, bool studied,
       std::span<const Island> islands = {});

  Machine machine;
  Stack stack;

  /// The machine's settings have changed. Its namespaces are told apart.
  void reconfigure(const HostConfig& before);
  Node& add_node(const Node::Plan& plan) { return nodes_.emplace_back(stack, plan); }
  [[nodiscard]] Node& root() { return nodes_.front(); }
  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
  /// The receive hardware of all of its NICs.
  [[nodiscard]] std::vector<Nic*> nics() const;

 private:
  std::deque<Node> nodes_;
  std::deque<CpuStall> stalls_;
  std::deque<Steal> steals_;
};

}  // namespace nicsim
