// What a trial makes the reader put up with: a busy neighbour, a CPU quota, or no CPU of its own.
#pragma once

#include <sys/types.h>

#include "run/run.h"

struct company {
  const struct run* run;  ///< NULL unless it has begun.
  pid_t neighbour;
  int cpu;  ///< Where the reader was pinned.
};

/// Call company_end() either way.
bool company_begin(struct company* company, const struct run* run, struct error* error);
void company_end(struct company* company);
