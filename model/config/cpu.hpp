#pragma once

#include <array>
#include <vector>

#include "config/schema.hpp"
#include "config/section.hpp"

namespace nicsim {

enum class CState { c0, c1, c1e, c3, c6 };
inline constexpr int kCStates = 5;
inline constexpr std::array<std::string_view, kCStates> kCStateNames{"c0", "c1", "c1e", "c3", "c6"};

struct CStateConfig {
  Duration residency{};  ///< Zero: the CPU has no such state.
  Duration exit{};
};

/// Something that takes a CPU or an app away at regular times.
struct StallConfig {
  Duration length{};
  Duration every{};
};

struct CpuConfig : Section {
  int cores = 0;
  int online = 0;
  int cache_packets = 0;
  Frequency clock;
  CState max_cstate{};
  std::array<CStateConfig, kCStates> cstates;
  Duration ipi_latency{};
  Duration warm_for{};
  Duration cold_after{};
  bool smt = false;
  double smt_slowdown = 1;
  int smt_stride = 0;
  int numa_nodes = 1;
  std::vector<int> numa_map;
  StallConfig stall;
  std::vector<int> stall_cpus;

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
};

void declare(Schema& schema, CpuConfig& cpu);

}  // namespace nicsim
