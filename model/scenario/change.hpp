// A scenario as it is after a change in the middle of its run.
#pragma once

#include "config/config.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim::scenario {

struct Change {
  Scenario scenario;
  Config config;
  Effects effects;
};

/// `before` is the scenario's own. Throws InputError.
Change change_of(Scenario scenario, const Config& before, const Settings& settings,
                 const std::string& source);

/// Refuses any event that a run would refuse on reaching it. Returns the warnings.
std::vector<std::string> check_events(const Scenario& scenario, const Config& config);

}  // namespace nicsim::scenario
