#include "cpu/machine.hpp"

#include <set>

#include "cpu/background.hpp"
#include "cpu/balancer.hpp"
#include "cpu/bandwidth.hpp"

namespace nicsim {

Machine::Machine(Machine& whole, Engine& engine, Ledger& ledger, const HostConfig& config,
                 Seeds seeds, bool studied)
    : engine(engine),
      ledger(ledger),
      config(config),
      kernel(config.kernel),
      random(std::move(seeds)),
      whole_(whole),
      studied_(studied),
      jiffy_(kernel.jiffy()),
      tick_(engine, EventClass::signal, this, Timer::Calls<&Machine::on_tick>{}) {}

Machine::Machine(Machine& whole, const Island& island)
    : Machine(whole, island.engine, island.ledger, whole.config, whole.random, whole.studied_) {}

Machine::Machine(Engine& engine, Ledger& ledger, const HostConfig& config, Seeds seeds,
                 bool studied, std::span<const Island> islands)
    : Machine(*this, engine, ledger, config, std::move(seeds), studied) {
  noise_ = std::make_unique<NoiseTable>(random("noise"), config.costs.noise);
  std::vector<Machine*> homes(config.cpu.cores, this);
  for (const Island& island : islands) {
    islands_.push_back(std::make_unique<Machine>(*this, island));
    for (const int id : island.cpus) homes[id] = islands_.back().get();
  }
  for (int id = 0; id < config.cpu.cores; ++id) {
    cpus_.push_back(std::make_unique<Cpu>(*homes[id], id, *noise_));
    homes[id]->ticked_.push_back(cpus_.back().get());
  }
  std::map<int, std::vector<Cpu*>> sharing;
  for (int id = 0; id < config.cpu.cores; ++id) {
    if (config.cpu.smt && config.cpu.sibling_of(id) < id) continue;
    std::vector<Cpu*>& domain = sharing[config.cpu.shared_clock ? cpu(id).node() : id];
    domain.push_back(&cpu(id));
    if (config.cpu.smt) domain.push_back(&cpu(config.cpu.sibling_of(id)));
  }
  for (auto& [key, members] : sharing) domains_.emplace_back(members.front()->machine(), members);
  add_background();
  for (const auto& island : islands_) island->add_background();
}

void Machine::add_background() {
  if (ticked_.empty() || cpu(0).mean(Step::background) == 0s) return;
  background_ = std::make_unique<Background>(*this);
}

void Machine::on_tick() {
  if (!std::ranges::all_of(ticked_, &Cpu::stays_idle)) keep_ticking();
  for (Cpu* each : ticked_) each->on_tick();
  if (balancer) balancer->on_tick();
  if (background_) background_->on_tick();
}

Machine& Machine::around(const std::vector<int>& cpus, int entry) {
  return islands_.empty() ? *this : cpu(cpus[entry]).machine();
}

void Machine::gather() {
  for (const auto& island : islands_) {
    std::ranges::transform(counters, std::exchange(island->counters, {}), counters.begin(),
                           std::plus{});
  }
}

void Machine::share_tick() {
  if (std::ranges::none_of(islands_, [](const auto& each) { return each->tick_.armed(); })) return;
  for (const auto& island : islands_) island->keep_ticking();
}

Machine::~Machine() = default;

void Machine::reconfigure(const HostConfig& before) {
  kernel = config.kernel;
  if (config.cpu.max_cstate != before.cpu.max_cstate) {
    for (const auto& each : cpus_) each->change_idle_states();
  }
  const auto clocks = [](const CpuConfig& cpu) {
    return std::tuple(cpu.governor, cpu.clock.hz, cpu.min_clock.hz);
  };
  if (clocks(config.cpu) != clocks(before.cpu)) {
    for (ClockDomain& domain : domains_) domain.reconfigure();
  }
  for (const auto& [app, group] : cgroups_) group->change(app->cpu_quota, app->cpu_period);
}

Bandwidth& Machine::cgroup_of(const AppConfig& app) {
  std::unique_ptr<Bandwidth>& group = cgroups_[&app];
  if (!group) group = std::make_unique<Bandwidth>(*this, app.cpu_quota, app.cpu_period);
  return *group;
}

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
