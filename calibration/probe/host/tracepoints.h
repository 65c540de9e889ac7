// Counts the kernel's tracepoints for one interface, with BPF raw tracepoints. No tracefs is
// needed.
#pragma once

#include "base/json.h"
#include "host/device.h"

enum { kTracepointCount = 4 };

struct tracepoints {
  int map_fd;
  int links[kTracepointCount];
};

/// Leaves nothing attached if it fails.
bool tracepoints_attach(struct tracepoints* tracepoints, const struct device* device,
                        struct error* error);
void tracepoints_write(const struct tracepoints* tracepoints, struct json* json);
void tracepoints_detach(struct tracepoints* tracepoints);
