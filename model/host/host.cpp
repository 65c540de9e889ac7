#include "host/host.hpp"

namespace nicsim {

Host::Host(Engine& engine, Ledger& ledger, const Node::Plan& root, bool studied,
           std::span<const Island> islands)
    : machine(engine, ledger, root.config, root.seeds, studied, islands), stack(machine) {
  add_node(root);
  const CpuConfig& cpu = machine.config.cpu;
  for (int id = 0; id < cpu.cores && cpu.steal > 0; ++id) steals_.emplace_back(machine.cpu(id));
  if (cpu.stall.length == 0s) return;
  for (const int id : cpu.stall_cpus) stalls_.emplace_back(machine.cpu(id), cpu.stall);
}

void Host::reconfigure(const HostConfig& before) {
  machine.reconfigure(before);
  for (int id = 0; id < machine.config.cpu.cores; ++id)
    stack.softnet(machine.cpu(id)).reconfigure();
}

std::vector<Nic*> Host::nics() const {
  std::vector<Nic*> all;
  for (const Node& node : nodes_) {
    for (int i = 0; i < std::ssize(node.netns.devices()); ++i) {
      if (Nic* nic = node.nic(i)) all.push_back(nic);
    }
  }
  return all;
}

}  // namespace nicsim
