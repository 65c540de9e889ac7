// Where threads and interrupts go when the scenario does not pin them, and what a guest pays.
#include <algorithm>
#include <numeric>

#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

std::vector<int> housekeeping(const CpuConfig& cpu) {
  std::vector<int> cpus(cpu.cores);
  std::iota(cpus.begin(), cpus.end(), 0);
  std::erase_if(cpus, [&](int id) { return cpu.isolates(id); });
  if (cpus.empty()) cpu.refuse("isolated", "at least one CPU must be left for everything else");
  return cpus;
}

/// Whole cores before their second threads, and the last-level caches in turn.
std::vector<int> spread_out(const CpuConfig& cpu, const std::vector<int>& cpus) {
  std::map<std::pair<bool, int>, int> taken;
  std::vector<std::tuple<bool, int, std::size_t>> order;
  for (const int id : cpus) {
    const bool second = cpu.smt && cpu.sibling_of(id) < id;
    order.emplace_back(second, taken[{second, cpu.llc_of(id)}]++, order.size());
  }
  std::ranges::sort(order);
  std::vector<int> spread;
  spread.reserve(order.size());
  for (const auto& [second, turn, index] : order) spread.push_back(cpus[index]);
  return spread;
}

}  // namespace

void place_threads(HostConfig& host) {
  std::size_t placed = 0;
  for (AppConfig& app : host.apps) {
    if (app.network == Network::tun && app.relay_cpus.empty()) {
      app.relay_cpus = housekeeping(host.cpu);
    }
    if (app.threads == kAutoCount) {
      if (!app.cpus.empty()) continue;
      const int queues = app.socket == SocketKind::dpdk ? host.nics[app.nic_index].queues : 1;
      for (int id = std::max(host.cpu.cores - queues, 0); id < host.cpu.cores; ++id) {
        app.cpus.push_back(id);
      }
      continue;
    }
    // A new thread goes to the idlest CPU. These start from the last, away from the interrupts.
    app.allowed = app.cpus.empty() ? housekeeping(host.cpu) : std::exchange(app.cpus, {});
    std::vector<int> order = app.allowed;
    std::ranges::sort(order, std::greater{});
    order = spread_out(host.cpu, order);
    for (int i = 0; i < app.threads; ++i) app.cpus.push_back(order[placed++ % order.size()]);
  }
}

void balance_irqs(HostConfig& host) {
  std::map<int, std::size_t> placed;  // By node.
  for (NicConfig& nic : host.nics) {
    if (!nic.irqbalance || !nic.irq_cpus.empty()) continue;
    std::vector<int> cpus = housekeeping(host.cpu);
    const auto far = [&](int id) { return host.cpu.node_of(id) != nic.numa_node; };
    if (!std::ranges::all_of(cpus, far)) std::erase_if(cpus, far);
    cpus = spread_out(host.cpu, cpus);
    for (int i = 0; i < nic.queues; ++i) {
      nic.irq_cpus.push_back(cpus[placed[nic.numa_node]++ % cpus.size()]);
    }
  }
}

void settle_guest(HostConfig& host, Warnings& warnings) {
  const auto virtual_nic = [](const NicConfig& nic) { return nic.driver.features.guest; };
  if (host.cpu.guest_is_auto) host.cpu.guest = std::ranges::any_of(host.nics, virtual_nic);
  const auto limited = [](const NicConfig& nic) { return nic.has_hypervisor(); };
  if (host.cpu.guest || std::ranges::any_of(host.nics, limited)) {
    warnings.push_back(host.cpu.prefix +
                       "guest: what the hypervisor and its NIC do is assumed, and no measurement "
                       "has checked it; trust trends, and calibrate");
  }
  if (!host.cpu.guest) return;
  CostTerm exit{.weight = 0};
  for (const CostTerm& term : host.costs.of[Step::vm_exit].terms) {
    exit.cycles += term.weight * term.cycles;
    exit.seconds += term.weight * term.seconds;
    exit.weight += term.weight;
  }
  // Each of these touches the APIC or halts.
  for (const Step step : {Step::irq, Step::ipi, Step::ipi_send, Step::timer, Step::timer_start,
                          Step::tick, Step::idle_loop}) {
    for (CostTerm& term : host.costs.of[step].terms) {
      term.cycles += exit.cycles / exit.weight;
      term.seconds += exit.seconds / exit.weight;
    }
  }
}

}  // namespace nicsim
