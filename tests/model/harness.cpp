#include "harness.hpp"

#include <algorithm>
#include <sstream>

namespace nicsim::test {

bool Outcome::says(std::string_view words) const {
  ValueList texts = std::get<ValueList>(result.at("warnings"));
  texts.push_back(result.at("bottleneck"));
  return std::ranges::any_of(texts, [&](const Value& text) {
    return std::get<std::string>(text).find(words) != std::string::npos;
  });
}

Outcome simulate(const Scenario& scenario, Mode mode) {
  Outcome outcome;
  Simulation simulation(scenario, mode);
  simulation.on_output([&](const Fate& fate) { outcome.fates.push_back(fate); });
  simulation.advance_to(simulation.end());
  outcome.result = simulation.result();
  std::ranges::sort(outcome.fates, {},
                    [](const Fate& fate) { return std::pair(fate.stream, fate.sequence); });
  return outcome;
}

Scenario scenario_of(std::string_view settings, std::string_view toml) {
  Scenario scenario = Scenario::parse(toml);
  std::istringstream words("profile=ideal warmup=0 duration=10ms " + std::string(settings));
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    scenario = scenario.with(word.substr(0, equals), word.substr(equals + 1));
  }
  return scenario;
}

Outcome ideal(std::string_view settings, std::string_view toml) {
  const Scenario scenario = scenario_of(settings, toml);
  Outcome fast = simulate(scenario);
  REQUIRE(simulate(scenario, Mode::plain).result.at("fingerprint") ==
          fast.result.at("fingerprint"));
  return fast;
}

std::string first_difference(const Result& one, const Result& other) {
  const auto differs =
      std::ranges::mismatch(one.figures, other.figures, {}, &Figure::value, &Figure::value).in1;
  return differs == one.figures.end() ? "none" : differs->key;
}

}  // namespace nicsim::test
