// The lab's container networks. Each has namespaces and a veth pair of its own, so that one's
// connection tracking or bridge costs no other trial anything.
#pragma once

#include "run/run.h"
#include "session/plan.h"

/// Makes those that the plan names, and fills in how each end reaches them. One that cannot be made
/// gets the reason. Fails only if this thread cannot return to the namespace `home`.
bool networks_make(const struct plan* plan, int home, struct route driver[kNetworks],
                   struct route reflector[kNetworks], struct error* error);
