// Sends a scenario's arrivals through ns-3's queue discs and its byte queue limits.
#pragma once

#include <cstdint>
#include <vector>

#include "config/config.hpp"

namespace nicsim::test {

struct Outcome {
  double offered = 0;
  double delivered = 0;
  double dropped = 0;
  double mean_delay_us = 0;
};

/// One outcome for each stream. The scenario must have no warm-up, and one flow in each stream.
std::vector<Outcome> run_in_ns3(const Config& config);

}  // namespace nicsim::test
