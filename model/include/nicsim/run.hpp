#pragma once

#include <functional>

#include "nicsim/error.hpp"
#include "nicsim/records.hpp"
#include "nicsim/result.hpp"
#include "nicsim/series.hpp"
#include "nicsim/trace.hpp"

namespace nicsim {

class Scenario;

/// Both modes give every packet the same fate at the same time. `plain` skips nothing, and exists
/// to prove that.
enum class Mode { fast, plain };

struct RunOptions {
  Mode mode = Mode::fast;
  /// Called every few milliseconds of work with the share done. Throw from it to stop the run.
  /// If the duration is "auto", that is a share of the most work that the run may take.
  std::function<void(double)> progress;
  // None of these changes the result.
  TraceOptions trace;
  Records* records = nullptr;  ///< If not null, the run fills it.
  Series* series = nullptr;    ///< The same, from time zero. Its last interval may be short.
  /// The most threads to use, which help only if parts of the host share nothing.
  int jobs = 1;
};

/// Simulates the warm-up and the measured time. Throws InputError. Runs share no state, so any
/// number may go on in parallel threads.
Result run(const Scenario& scenario, const RunOptions& options = {});

}  // namespace nicsim
