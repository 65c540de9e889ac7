// From a run's raw figures to its result.
#pragma once

#include "nicsim/result.hpp"
#include "report/growth.hpp"

namespace nicsim {

/// `more_warnings` go after the scenario's own.
Result report(Measurement m, const std::vector<std::string>& more_warnings);
/// What limits the run, in a sentence.
std::string bottleneck(const Measurement& m, const QueueGrowth& growth);

/// A warning for each NIC that received more frames a second than any card of its driver could.
std::vector<std::string> cards_too_fast(const Measurement& m);

}  // namespace nicsim
