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
  int numa_nodes = 1;
  StallConfig stall;
  std::vector<int> stall_cpus;

  [[nodiscard]] int physical_cores() const { return smt ? cores / 2 : cores; }
  [[nodiscard]] int node_of(int cpu) const {
    return (cpu % physical_cores()) * numa_nodes / physical_cores();
  }
};

void declare(Schema& schema, CpuConfig& cpu);

}  // namespace nicsim
