#pragma once

#include <simgrid/forward.h>

#include "nicsim/message_curve.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {

/// Makes the engine's whole platform, as `nicsim export simgrid` does: host-0, host-1 and so on,
/// each with a link to one switch. Call it once, after the engine is made, in place of
/// load_platform(). It replaces the network model's factors. Throws InputError.
simgrid::s4u::NetZone* create_simgrid_cluster(const MessageCurve& curve, int hosts);

/// The same from a scenario. Its warnings go to SimGrid's log, under the category `nicsim`.
simgrid::s4u::NetZone* create_simgrid_cluster(const Scenario& scenario, int hosts);

}  // namespace nicsim
