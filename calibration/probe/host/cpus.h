// Which CPU each end runs on.
#pragma once

#include <sched.h>

#include "base/error.h"

/// The CPUs that the process was allowed at its start. Call before the first cpus_pin().
cpu_set_t cpus_allowed(void);

/// The first of `allowed` after `cpu`, going round; `cpu` itself if there is no other.
int cpus_next(const cpu_set_t* allowed, int cpu);

/// The one of `allowed` that best suits a thread whose packets come from `cpu`: another core of its
/// NUMA node, under the same last cache if possible. `cpu` itself if there is no other.
int cpus_beside(const cpu_set_t* allowed, int cpu);

bool cpus_pin(int cpu, struct error* error);
