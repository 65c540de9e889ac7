// A stream's way from its sender to its end, as the places where its messages may have to wait.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/symptoms.hpp"

namespace nicsim {

using Clause = std::optional<std::string>;

struct Station {
  bool at_peer = false;
  std::vector<Place> places;  ///< Where what it cannot take is dropped.
  /// Says what has no time to spare, if messages queue here for that reason.
  Clause saturated;
  /// Says so of the busiest thing that serves it, if that is pressed, whether they queue or not.
  Clause busiest;
  double load = 0;
  /// Says what window or buffer holds messages back here.
  Clause held;
};

/// In the order that messages pass them.
std::vector<Station> stations_of(const Measurement& m, std::size_t stream);
/// The stream's messages that one end dropped at a place, in the measured time.
double drops_at(const Measurement& m, const Tally& tally, bool at_peer, Place place);

}  // namespace nicsim
