// The end that is measured. It does what an admitted driver asks, one run at a time.
#pragma once

#include "run/run.h"

/// Serves the driver on `end->control` until it says goodbye.
bool reflector_serve(struct end* end, struct error* error);
