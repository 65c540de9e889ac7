#include "cpu/machine.hpp"

#include "cpu/cpu.hpp"

namespace nicsim {

Machine::Machine(Engine& engine, Ledger& ledger, const HostConfig& config, Side side,
                 std::int64_t seed, const Machine* beside)
    : engine(engine),
      ledger(ledger),
      config(config),
      kernel(config.kernel),
      costs(config.costs),
      side(side),
      on_host(side == Side::host || beside != nullptr),
      seed_(seed),
      jiffy_(kernel.jiffy()),
      noise_(random("noise"), costs.noise) {
  if (beside != nullptr) {
    cpus_ = beside->cpus_;
    return;
  }
  for (int id = 0; id < config.cpu.cores; ++id) {
    cpus_.push_back(std::make_shared<Cpu>(*this, id, noise_));
  }
  for (const auto& each : cpus_) each->learn_topology();
}

Machine::~Machine() = default;

}  // namespace nicsim
