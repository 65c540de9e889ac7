// Turns one stream of a scenario into the two that carry real frames, one each way.
#pragma once

#include <string>

#include "config/config.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim::emulator {

/// The way through the model for the frames of one direction.
struct Route {
  std::string name;
  int stream = 0;
  int flows = 1;
  int max_payload = 0;
  Duration last_link{};  ///< The cable after the port, where the model's own latency ends.
};

struct Duplex {
  Config config;
  Route to_host;
  Route to_peer;
  int mtu = 0;
};

/// The stream called `name`, or else the first, gives way to real frames. The others stay as
/// simulated load. Throws InputError.
Duplex make_duplex(const Scenario& scenario, const std::string& name);

}  // namespace nicsim::emulator
