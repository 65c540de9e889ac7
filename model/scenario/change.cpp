#include "scenario/change.hpp"

namespace nicsim::scenario {

Change change_of(Scenario scenario, const Config& before, const Settings& settings,
                 const std::string& source) {
  Effects effects;
  for (const auto& [key, value] : settings) {
    scenario = scenario.with(key, value, source);
    effects.add(scenario.canonical_key(key), source);
  }
  Config config = scenario.config();
  check_change(before, config, source);
  return {std::move(scenario), std::move(config), effects};
}

std::vector<std::string> check_events(const Scenario& scenario, const Config& config) {
  std::vector<std::string> warnings;
  if (scenario.events().empty()) return warnings;
  Change so_far{scenario, config};
  for (const Event& event : scenario.events()) {
    so_far = change_of(so_far.scenario, so_far.config, event.set, event.source);
  }
  const auto late = std::ranges::lower_bound(
      scenario.events(), Time{config.run.warmup + config.run.duration}, {}, &Event::at);
  if (late != scenario.events().end()) {
    warnings.push_back("the event of " + late->source +
                       " comes after the run's end; raise duration");
  }
  return warnings;
}

}  // namespace nicsim::scenario
