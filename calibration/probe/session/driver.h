// The end that sends. It runs the plan in shuffled rounds, and writes the trace.
#pragma once

#include "run/run.h"
#include "session/plan.h"
#include "session/series.h"
#include "session/trace.h"

struct schedule {
  const struct plan* plan;
  int repeats;         ///< Undisturbed runs wanted of each trial.
  int64_t limit_ns;    ///< No run starts that would end after this long, resets aside.
  struct state state;  ///< To prefer, or zero.
  bool lab;
};

/// Fails too if most series had to be rejected.
bool driver_run(struct end* end, const struct schedule* schedule, struct trace* trace,
                struct error* error);
