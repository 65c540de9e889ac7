#include "cpu/machine.hpp"

#include <set>

#include "cpu/cpu.hpp"

namespace nicsim {

Machine::Machine(Engine& engine, Ledger& ledger, const HostConfig& config, Seeds seeds,
                 bool studied)
    : engine(engine),
      ledger(ledger),
      config(config),
      kernel(config.kernel),
      random(std::move(seeds)),
      studied_(studied),
      jiffy_(kernel.jiffy()),
      noise_(random("noise"), config.costs.noise) {
  for (int id = 0; id < config.cpu.cores; ++id) {
    cpus_.push_back(std::make_unique<Cpu>(*this, id, noise_));
  }
  std::map<int, std::vector<Cpu*>> sharing;
  for (int id = 0; id < config.cpu.cores; ++id) {
    if (config.cpu.smt && config.cpu.sibling_of(id) < id) continue;
    std::vector<Cpu*>& domain = sharing[config.cpu.shared_clock ? cpu(id).node() : id];
    domain.push_back(&cpu(id));
    if (config.cpu.smt) domain.push_back(&cpu(config.cpu.sibling_of(id)));
  }
  for (auto& [key, members] : sharing) domains_.emplace_back(*this, std::move(members));
}

Machine::~Machine() = default;

const Prices& Machine::prices_at(Frequency clock) {
  const auto [entry, fresh] = prices_.try_emplace(clock.hz);
  for (std::size_t step = 0; fresh && step < kSteps; ++step) {
    entry->second[step] = {config.costs.of[step], clock, config.costs.scale};
  }
  return entry->second;
}

ClockDomain::Totals Machine::clock_totals() const {
  std::set<int> packages;
  for (const auto& each : cpus_) packages.insert(each->node());
  const double watts = config.cpu.watts.package * static_cast<double>(packages.size());
  ClockDomain::Totals sum{.joules = watts * to_seconds(now().time_since_epoch())};
  for (const ClockDomain& domain : domains_) {
    const auto [cycles, joules] = domain.totals();
    sum.cycles += cycles;
    sum.joules += joules;
  }
  return sum;
}

}  // namespace nicsim
