// What a CPU does besides the reader's work: the tick, other threads, and moving to another CPU.
#pragma once

#include "run/run.h"

/// Spins for the trial's measured time, and then moves between two CPUs.
void machine_measure(const struct run* run, struct json* json);
