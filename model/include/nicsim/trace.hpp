#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "nicsim/units.hpp"

namespace nicsim {

/// Asks a run for a timeline in Chrome's JSON trace format, which Perfetto opens.
struct TraceOptions {
  /// Takes the text piece by piece. Without it there is no trace. Throw from it to stop the run.
  std::function<void(std::string_view)> write;
  /// The window, counted from the start of the warm-up. By default it is the measured time.
  std::optional<Time> start;
  Time end = kNever;
  /// The window ends early, with a mark, once it holds this many. Each takes about 70 bytes.
  std::int64_t max_events = 500'000;
  /// Told when that has happened.
  std::function<void(Time)> on_cut;
};

}  // namespace nicsim
