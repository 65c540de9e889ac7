// Reasons to doubt a run's figures.
#pragma once

#include <optional>
#include <string>

#include "report/growth.hpp"

namespace nicsim {

using Doubt = std::optional<std::string>;

/// Its flows take turns, or are drawn with equal chances.
inline bool is_generated(const TrafficConfig& traffic) {
  return traffic.has_rate() || traffic.pattern == Pattern::closed_loop;
}

std::vector<std::string> doubts(const Measurement& m, const QueueGrowth& growth);

/// A headline figure that a longer run would change.
Doubt unsteady_figure(const Measurement& m);
/// Flows so few that another hash would spread them otherwise, and deliver more or less.
Doubt luck_of_the_hash(const Measurement& m);

}  // namespace nicsim
