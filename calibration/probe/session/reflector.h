// The end that is measured. It does what an admitted driver asks, one run at a time.
#pragma once

#include "run/run.h"

/// Reads what follows the verb `trial` into `run`, which will point to `trial`.
bool reflector_parse_request(char* request, struct run* run, struct trial* trial,
                             struct error* error);

/// Serves the driver on `end->control` until it says goodbye.
bool reflector_serve(struct end* end, struct error* error);
