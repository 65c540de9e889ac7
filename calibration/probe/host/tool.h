// Runs `ip` or `nft`, for the lab's networks.
#pragma once

#include "base/error.h"

/// The command is split at its spaces, and no shell sees it. It runs in this thread's namespaces.
bool tool_run(struct error* error, const char* format, ...) __attribute__((format(printf, 2, 3)));
