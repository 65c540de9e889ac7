// The raw figures of a run.
#pragma once

#include "config/config.hpp"
#include "cpu/cpu.hpp"
#include "host/history.hpp"
#include "host/survey.hpp"
#include "packet/ledger.hpp"
#include "wire/path.hpp"

namespace nicsim {

/// Running totals, of which the measured time gets the difference.
struct Usage {
  struct Port {
    std::int64_t rx_wire_bytes = 0;
    std::int64_t tx_wire_bytes = 0;
    std::int64_t pcie_drops = 0;
    std::int64_t rx_frames = 0;  ///< Written to a ring.
    std::int64_t tx_frames = 0;
    std::int64_t ddio_lines = 0;
    double ddio_lines_missed = 0;
  };

  std::int64_t interrupts = 0;
  std::vector<CpuTimes> cpus;
  std::vector<CpuTimes> peer_cpus;
  std::vector<Port> ports;
  /// In and out. One that has lost nothing since the warm-up keeps its losses from then.
  std::array<Path::Totals, 2> paths;
  double unhalted_s = 0;  ///< Of all CPUs.
  ClockDomain::Totals clocks;
  std::array<std::int64_t, kCStates> idle_entries{};
  Duration apps{};
  Duration peer_apps{};
  Spending spending;
  std::int64_t completions = 0;
  double completion_us = 0;

  [[nodiscard]] Usage since(const Usage& before) const;
};

/// The share of its time from which a resource counts as having none to spare.
inline constexpr double kSaturated = 0.95;

/// The measured time of a run, or the interval of a sample.
struct Interval {
  Duration span{};
  Usage usage;
  Counters counters{};
  std::vector<Tally> streams;
  Tally total;

  /// Of the measured time.
  [[nodiscard]] double share(Duration time) const {
    return span > 0s ? to_seconds(time) / to_seconds(span) : 0;
  }
  /// Empty polling is spare time.
  [[nodiscard]] double load(const CpuTimes& cpu) const {
    return share(span - cpu[CpuMode::idle] - cpu[CpuMode::polling]);
  }
  [[nodiscard]] double per_s(std::int64_t count) const {
    return span > 0s ? static_cast<double>(count) * 1e12 / static_cast<double>(span.count()) : 0;
  }
};

struct Measurement : Interval {
  const Config& config;
  const Survey& survey;
  Counters peer_counters{};    ///< Unless it shares the host's CPUs.
  std::int64_t in_flight = 0;  ///< Records alive, counted apart from the tallies.
  std::int64_t unsent = 0;     ///< Due, but too far back in their sender's queue to have a record.
  std::uint64_t fingerprint = 0;
  std::span<const Moment> moments;
  /// By stream, the flows that delivered nothing in the measured time.
  std::vector<std::vector<int>> silent_flows;
};

}  // namespace nicsim
