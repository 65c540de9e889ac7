#pragma once

#include <string>

namespace nicsim::test {

/// The text of a scenario that mixes mechanisms at random. Some are combinations that Linux
/// refuses. Every stream has a count, and the run is far too short to be sure of draining it.
std::string random_scenario(int seed);

}  // namespace nicsim::test
