// Runs scenarios written in a test, and keeps each message's fate.
#pragma once

#include <catch2/catch.hpp>
#include <string>
#include <vector>

#include "nicsim/scenario.hpp"
#include "nicsim/simulation.hpp"

namespace nicsim::test {

struct Outcome {
  Result result;
  std::vector<Fate> fates;  ///< By stream, then by sequence.

  double operator[](std::string_view key) const { return result.number(key); }
  [[nodiscard]] double latency_us(std::size_t message) const {
    return to_us(fates.at(message).end - fates.at(message).start);
  }
  [[nodiscard]] double time_us(std::size_t message) const {
    return to_us(fates.at(message).end.time_since_epoch());
  }
  /// Whether a warning, or the bottleneck, holds these words.
  [[nodiscard]] bool says(std::string_view words) const;
};

Outcome simulate(const Scenario& scenario, Mode mode = Mode::fast);

/// `settings` are KEY=VALUE, separated by white space, on top of `toml`. The profile is `ideal`,
/// there is no warm-up and the run lasts 10 ms, unless they say otherwise.
Scenario scenario_of(std::string_view settings, std::string_view toml = "");

/// Runs that in both modes, and requires them to agree.
Outcome ideal(std::string_view settings, std::string_view toml = "");

/// The key of the first figure that differs, or "none".
std::string first_difference(const Result& one, const Result& other);

/// Equal but for rounding to picoseconds.
inline Approx exactly(double us) { return Approx(us).margin(1e-5).epsilon(0); }

}  // namespace nicsim::test
