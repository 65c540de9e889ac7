// A run can look steady only because something slow has not happened yet. This says how long it
// must last to have seen each such thing.
#pragma once

#include <string>

#include "host/measurement.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {

struct SlowThing {
  std::string name;
  double seconds = 0;  ///< Of measured time that it takes to see it.
};

struct SlowThings {
  /// Changes and cycles, any of which may yet empty a queue that is growing.
  SlowThing planned;
  /// What disturbs a run now and then.
  SlowThing rare;
};

/// The slowest of each kind. `last_event` is zero if there is none.
SlowThings slow_things(const Measurement& m, Time last_event);
/// Those of `planned`, which are known without a run.
double planned_seconds(const Scenario& scenario);

}  // namespace nicsim
