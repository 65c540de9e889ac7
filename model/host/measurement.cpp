#include "host/measurement.hpp"

namespace nicsim {

namespace {

void subtract(std::vector<CpuTimes>& cpus, const std::vector<CpuTimes>& before) {
  for (std::size_t id = 0; id < cpus.size(); ++id) {
    for (std::size_t mode = 0; mode < cpus[id].size(); ++mode) cpus[id][mode] -= before[id][mode];
  }
}

}  // namespace

Usage Usage::since(const Usage& before) const {
  Usage change = *this;
  change.interrupts -= before.interrupts;
  subtract(change.cpus, before.cpus);
  subtract(change.peer_cpus, before.peer_cpus);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    change.ports[i].rx_wire_bytes -= before.ports[i].rx_wire_bytes;
    change.ports[i].tx_wire_bytes -= before.ports[i].tx_wire_bytes;
    change.ports[i].pcie_drops -= before.ports[i].pcie_drops;
    change.ports[i].rx_frames -= before.ports[i].rx_frames;
    change.ports[i].tx_frames -= before.ports[i].tx_frames;
    change.ports[i].ddio_lines -= before.ports[i].ddio_lines;
    change.ports[i].ddio_lines_missed -= before.ports[i].ddio_lines_missed;
  }
  change.unhalted_s -= before.unhalted_s;
  change.clocks.cycles -= before.clocks.cycles;
  change.clocks.joules -= before.clocks.joules;
  for (int state = 0; state < kCStates; ++state) {
    change.idle_entries.at(state) -= before.idle_entries.at(state);
  }
  for (std::size_t i = 0; i < paths.size(); ++i) {
    Path::Totals& path = change.paths.at(i);
    const Path::Totals& earlier = before.paths.at(i);
    path.busy -= earlier.busy;
    if (path.overflows == earlier.overflows && path.random_losses == earlier.random_losses)
      continue;
    path.overflows -= earlier.overflows;
    path.random_losses -= earlier.random_losses;
  }
  change.spending.add(before.spending, -1);
  change.completions -= before.completions;
  change.completion_us -= before.completion_us;
  change.apps -= before.apps;
  change.peer_apps -= before.peer_apps;
  return change;
}

}  // namespace nicsim
