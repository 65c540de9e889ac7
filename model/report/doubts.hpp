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

/// Whether a backlog grows, and the latency with it.
bool piles_up(const Measurement& m, const QueueGrowth& growth);
/// Any sign that a load which does not change has not been run for long enough.
Doubt unsteadiness(const Measurement& m);
/// A headline figure that a longer run would change.
Doubt unsteady_figure(const Measurement& m);
/// The same for the delivered rate alone.
Doubt unsteady_rate(const Measurement& m);
/// Flows so few that another hash would spread them otherwise, and deliver more or less.
Doubt luck_of_the_hash(const Measurement& m);

}  // namespace nicsim
