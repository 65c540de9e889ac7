#include "host/partition.hpp"

#include <boost/pending/disjoint_sets.hpp>
#include <map>

#include "kernel/net_device.hpp"
#include "nic/pcie.hpp"

namespace nicsim {
namespace {

/// Each message is one frame, which the host only receives.
bool is_separable(const TrafficConfig& traffic, const NicConfig& nic) {
  const auto fits = [&](const auto& size) { return size.bytes <= max_datagram_for(nic.mtu); };
  return traffic.has_rate() && !traffic.transmitted && traffic.encapsulation == 0 &&
         std::ranges::all_of(traffic.payload.entries, fits);
}

/// A frame goes straight to its ring, and a full ring holds up no other.
bool is_separable(const NicConfig& nic) {
  return nic.drop_en && !Pcie(nic).limits() && nic.ddio_cache == 0 && !nic.has_hypervisor() &&
         nic.polled_by < 0 && !nic.policy.chosen() && nic.xdp == nic.has_native_xdp();
}

/// A packet stays on the CPU that its queue interrupts.
bool is_separable(const KernelConfig& kernel) {
  return kernel.rps_cpus.empty() && !kernel.rfs && !kernel.conntrack && kernel.napi_cpus.empty();
}

/// Each thread stays on its CPU, and reads a socket of its own that one queue feeds.
bool is_separable(const AppConfig& app, const TrafficConfig& traffic, const NicConfig& nic) {
  const bool own_udp = app.socket == SocketKind::udp && app.reuseport && !app.multicast &&
                       nic.steering == Steering::app && traffic.queue == kAutoCount;
  return app.kind == AppKind::sink && app.network == Network::host && app.io == Io::syscall &&
         app.allowed.empty() && app.cpu_quota == 0s && (own_udp || app.is_xsk());
}

bool is_separable(const Config& config) {
  const HostConfig& host = config.host;
  if (config.steered || config.traffic.size() != 1 || host.nics.size() != 1) return false;
  const TrafficConfig& traffic = config.traffic.front();
  const NicConfig& nic = host.nics.front();
  return is_made_by_wire(config, traffic) && is_separable(traffic, nic) && is_separable(nic) &&
         is_separable(host.kernel) && std::ranges::all_of(host.apps, [&](const AppConfig& app) {
           return is_separable(app, traffic, nic);
         });
}

}  // namespace

bool is_made_by_wire(const Config& config, const TrafficConfig& traffic) {
  const bool reacts = traffic.tcp || traffic.outstanding != kAutoCount ||
                      traffic.pattern == Pattern::injected || traffic.mtu_cut > 0;
  return config.peer.model == PeerModel::ideal && !traffic.host_sends && !reacts &&
         !config.path.exists;
}

std::vector<std::vector<int>> partition(const Config& config) {
  if (!is_separable(config)) return {};
  const CpuConfig& cpu = config.host.cpu;
  const NicConfig& nic = config.host.nics.front();
  boost::disjoint_sets_with_storage<> sets(cpu.cores);
  std::map<int, int> first_in_node;
  for (int id = 0; id < cpu.cores; ++id) {
    if (cpu.smt) sets.union_set(id, cpu.sibling_of(id));
    if (cpu.shared_clock)
      sets.union_set(id, first_in_node.emplace(cpu.node_of(id), id).first->second);
  }
  for (const AppConfig& app : config.host.apps) {
    for (int thread = 0; const int id : app.cpus) {
      sets.union_set(id, nic.irq_cpus[app.is_xsk() ? thread++ : queue_near(nic, id)]);
    }
  }

  std::map<int, std::size_t> group_of;
  for (const int id : std::span(nic.irq_cpus).first(nic.queues)) {
    group_of.emplace(sets.find_set(id), group_of.size());
  }
  if (group_of.size() < 2) return {};
  std::vector<std::vector<int>> groups(group_of.size());
  // The first also takes the CPUs that have no part in the traffic.
  for (int id = 0; id < cpu.cores; ++id) groups[group_of[sets.find_set(id)]].push_back(id);
  return groups;
}

}  // namespace nicsim
