#pragma once

#include <string>

#include "base/random.hpp"
#include "nicsim/value.hpp"

namespace nicsim::test {

/// The text of a scenario that mixes mechanisms at random. Some are combinations that Linux
/// refuses. Every stream has a count, and the run is far too short to be sure of draining it.
std::string random_scenario(int seed);

/// Something that can be set on a live host. Not every scenario accepts it.
Settings random_change(Random& random, int cores);

}  // namespace nicsim::test
