#include "base/samples.h"

#include <stdlib.h>
#include <string.h>

bool samples_reserve(struct samples* samples, size_t capacity) {
  *samples = (struct samples){.values = malloc((capacity + 1) * sizeof(int64_t))};
  if (!samples->values) return false;
  // Not zero, which the compiler would turn into a calloc() that touches nothing.
  memset(samples->values, 0xff, capacity * sizeof(int64_t));
  samples->capacity = capacity;
  return true;
}

void samples_free(struct samples* samples) {
  free(samples->values);
  *samples = (struct samples){0};
}

static int compare(const void* left, const void* right) {
  const int64_t a = *(const int64_t*)left;
  const int64_t b = *(const int64_t*)right;
  return (a > b) - (a < b);
}

static int64_t of_sorted(const struct samples* samples, double share) {
  return samples->values[(size_t)(share * (double)(samples->count - 1))];
}

int64_t samples_quantile(struct samples* samples, double share) {
  if (samples->count == 0) return 0;
  qsort(samples->values, samples->count, sizeof(int64_t), compare);
  return of_sorted(samples, share);
}

void samples_write(struct samples* samples, struct json* json, const char* key) {
  if (samples->count == 0) return;
  int64_t sum = 0;
  for (size_t i = 0; i < samples->count; i++) sum += samples->values[i];
  json_object(json, key);
  json_integer(json, "mean", sum / (int64_t)samples->count);
  json_integer(json, "p10", samples_quantile(samples, 0.1));
  json_integer(json, "p50", of_sorted(samples, 0.5));
  json_integer(json, "p90", of_sorted(samples, 0.9));
  json_integer(json, "p99", of_sorted(samples, 0.99));
  json_end_object(json);
}
