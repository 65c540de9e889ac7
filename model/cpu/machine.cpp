#include "cpu/machine.hpp"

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
  for (const auto& each : cpus_) each->set_clock(config.cpu.clock);
}

Machine::~Machine() = default;

const Prices& Machine::prices_at(Frequency clock) {
  const auto [entry, fresh] = prices_.try_emplace(clock.hz);
  for (std::size_t step = 0; fresh && step < kSteps; ++step) {
    entry->second[step] = {config.costs.of[step], clock, config.costs.scale};
  }
  return entry->second;
}

}  // namespace nicsim
