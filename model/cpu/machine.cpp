#include "cpu/machine.hpp"

#include <numeric>

#include "cpu/cpu.hpp"

namespace nicsim {
namespace {

/// Drawing from a table is several times faster than from the distribution.
std::vector<float> noise_table(Random random, double cv) {
  if (cv == 0) return {};
  std::vector<float> table(Cpu::kNoiseEntries);
  for (float& factor : table) factor = static_cast<float>(lognormal_factor(random, cv));
  const double mean = std::accumulate(table.begin(), table.end(), 0.0) / Cpu::kNoiseEntries;
  for (float& factor : table) factor = static_cast<float>(factor / mean);
  return table;
}

}  // namespace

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
      noise_(noise_table(random("noise"), costs.noise)) {
  if (beside != nullptr) {
    cpus_ = beside->cpus_;
    return;
  }
  for (int id = 0; id < config.cpu.cores; ++id) {
    cpus_.push_back(std::make_shared<Cpu>(*this, id, noise_));
  }
  if (!config.cpu.smt) return;
  for (int id = 0; id < config.cpu.cores; ++id) {
    cpu(id).set_sibling(cpu((id + config.cpu.physical_cores()) % config.cpu.cores));
  }
}

Machine::~Machine() = default;

}  // namespace nicsim
