// A private veth pair in NAPI mode, with the driver at one end and a forked reflector at the other.
//
// Its network namespaces have no name and belong to these two processes alone. The kernel removes
// them, and the pair, when the processes end, however that happens.
#pragma once

#include <sys/types.h>

#include "run/run.h"
#include "session/plan.h"

/// Moves this process into the lab and sets up `end` as the driver's. Call lab_close() either way.
bool lab_open(struct end* end, const struct plan* plan, pid_t* reflector, struct error* error);

/// Ends the reflector and the relays, and waits until they have gone.
void lab_close(struct end* end, pid_t reflector);
