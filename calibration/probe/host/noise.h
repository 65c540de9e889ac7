// Evidence that something else used this CPU during a run. It never looks at the run's result.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/json.h"

struct evidence {
  /// The time of a fixed loop, the yardstick. It rises when a sibling hyperthread is busy or the
  /// clock drops, neither of which a guest sees in its steal time.
  int64_t before_ns;
  int64_t after_ns;
  /// The share of time, in percent, for which another task had the CPU that this thread wanted.
  int64_t taken_pct;
};

struct noise {
  struct evidence seen;
  int64_t began_ns;
  int64_t waited_ns;
  int64_t sleeps;
};

/// Each takes about half a millisecond. `shared` says that the other end may run on this CPU.
void noise_begin(struct noise* noise, bool shared);
void noise_end(struct noise* noise, bool shared);

/// The time of one pass through the yardstick, on a pair of connected sockets.
int64_t noise_yardstick(const int pair[2]);

void noise_write(const struct noise* noise, struct json* json);
