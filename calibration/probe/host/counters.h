// The kernel's counters, read before and after each run.
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "host/device.h"

enum { kCounterCount = 13 };

struct counters {
  int64_t values[kCounterCount];  ///< 0 for one that cannot be read.
};

void counters_read(struct counters* counters, const struct device* device);

/// Writes those that have moved since `before`, and by how much.
void counters_write_since(const struct counters* before, const struct device* device,
                          struct json* json);
