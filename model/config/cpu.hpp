#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "config/schema.hpp"
#include "config/section.hpp"

namespace nicsim {

enum class CState { c0, c1, c1e, c3, c6 };
inline constexpr int kCStates = 5;
inline constexpr std::array<std::string_view, kCStates> kCStateNames{"c0", "c1", "c1e", "c3", "c6"};

enum class Governor { fixed, performance, powersave, ondemand, schedutil };

struct CStateConfig {
  Duration residency{};  ///< Zero: the CPU has no such state.
  Duration exit{};
  Duration latency{};
};

/// Something that takes a CPU or an app away at regular times.
struct StallConfig {
  Duration length{};
  Duration every{};
};

/// All but `package` are at 3 GHz, and follow the clock to the power of `exponent`.
struct WattsConfig {
  double package = 0;
  double uncore = 0;
  double core = 0;
  double halted = 0;
  double exponent = 0;

  [[nodiscard]] bool given() const { return package + uncore + core + halted > 0; }
};

struct CpuConfig : Section {
  int cores = 0;
  int online = 0;
  int cache_packets = 0;
  Frequency clock;
  Frequency min_clock;
  Governor governor{};
  bool shared_clock = false;
  Duration clock_ramp{};
  WattsConfig watts;
  CState max_cstate{};
  std::array<CStateConfig, kCStates> cstates;
  Duration next_timer{};
  Duration ipi_latency{};
  Duration warm_for{};
  Duration cold_after{};
  bool smt = false;
  double smt_slowdown = 1;
  int smt_stride = 0;
  int numa_nodes = 1;
  std::vector<int> numa_map;
  std::vector<int> llc_map;
  std::vector<int> isolated;
  Duration background_every{};
  StallConfig stall;
  std::vector<int> stall_cpus;
  bool guest = false;
  bool guest_is_auto = false;
  double steal = 0;
  Duration steal_length{};

  [[nodiscard]] int physical_cores() const { return smt ? cores / 2 : cores; }
  /// The other thread of the CPU's core. Only with `smt`.
  [[nodiscard]] int sibling_of(int cpu) const {
    return (cpu / smt_stride) % 2 == 0 ? cpu + smt_stride : cpu - smt_stride;
  }
  [[nodiscard]] int node_of(int cpu) const {
    if (!numa_map.empty()) return numa_map[cpu % numa_map.size()];
    const int core = smt ? (cpu / (2 * smt_stride) * smt_stride) + (cpu % smt_stride) : cpu;
    return core * numa_nodes / physical_cores();
  }
  /// No two nodes share a number.
  [[nodiscard]] int llc_of(int cpu) const {
    return node_of(cpu) + (llc_map.empty() ? 0 : numa_nodes * llc_map[cpu % llc_map.size()]);
  }
  [[nodiscard]] bool isolates(int cpu) const { return std::ranges::count(isolated, cpu) > 0; }
};

void declare(Schema& schema, CpuConfig& cpu);

}  // namespace nicsim
