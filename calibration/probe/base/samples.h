// A set of durations, and its quantiles.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/json.h"

struct samples {
  int64_t* values;
  size_t count;
  size_t capacity;
};

/// Touches the memory, so that no page fault falls inside a measurement.
bool samples_reserve(struct samples* samples, size_t capacity);
void samples_free(struct samples* samples);

/// Values past the capacity are left out.
static inline void samples_add(struct samples* samples, int64_t value) {
  if (samples->count < samples->capacity) samples->values[samples->count++] = value;
}

/// Sorts the values. 0 if there are none.
int64_t samples_quantile(struct samples* samples, double share);

/// Writes nothing if there are no values.
void samples_write(struct samples* samples, struct json* json, const char* key);
