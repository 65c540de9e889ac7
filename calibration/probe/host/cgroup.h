// A new cgroup under the cpu controller, of version 1 or 2. No other cgroup is written to.
#pragma once

#include "base/error.h"
#include "base/json.h"

struct cgroup {
  char path[512];
  bool unified;
};

/// `root` is a descriptor of /sys/fs/cgroup, which the lab's own /sys hides.
bool cgroup_make(struct cgroup* cgroup, int root, struct error* error);
/// Its processes must have ended.
void cgroup_remove(const struct cgroup* cgroup);

/// A process cannot leave again, so only a short-lived child should join.
bool cgroup_join(const struct cgroup* cgroup, struct error* error);

/// A quota of 0 lifts the limit.
bool cgroup_limit(const struct cgroup* cgroup, int quota_us, int period_us, struct error* error);

/// Writes `nr_periods` and `nr_throttled`.
void cgroup_write(const struct cgroup* cgroup, struct json* json);
