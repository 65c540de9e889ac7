// The trials of a session: the built-in probes, or a file with one trial a line.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "run/trial.h"

enum { kMaxTrials = 256, kMaxLines = 100000 };

struct plan {
  struct trial trials[kMaxTrials];
  int count;
};

/// `path` is NULL for the built-in plan.
bool plan_load(struct plan* plan, const char* path, struct error* error);

/// `path` names the file in messages.
bool plan_read(struct plan* plan, FILE* file, const char* path, struct error* error);

/// Leaves the trials that two hosts can run.
void plan_leave_out_lab(struct plan* plan);

/// Halves each measured time.
void plan_shorten(struct plan* plan);
