// The runs of each trial, and the judgement of which can be trusted.
#pragma once

#include "run/run.h"
#include "session/plan.h"

enum { kMaxRounds = 200 };

struct sample {
  int round;
  struct outcome driver;
  struct outcome reflector;
  int64_t rate;  ///< Delivered, a second.
  bool clean;
};

struct series {
  bool skipped;
  int count;
  int clean;
  const char* rejected;  ///< Why, or NULL.
  struct sample samples[kMaxRounds];
};

/// The speed of the machine at each end: where a band of the yardstick's times starts.
struct state {
  int64_t driver_ns;
  int64_t reflector_ns;
};

struct verdict {
  struct state state;  ///< That of the runs which were kept.
  bool slowed;         ///< A faster one was seen, but too seldom.
  bool missed;         ///< The state that was asked for was too rare.
  int accepted;
  int rejected;
  int late;  ///< Of those rejected, how many had too few runs of any kind.
};

/// Judges all runs afresh, since each round may show a quieter machine. A series needs a third of
/// the `wanted` clean runs. `asked` is zero unless that state is to be kept if possible.
struct verdict series_judge(struct series* all, const struct plan* plan, int wanted,
                            struct state asked);

void series_write(const struct series* all, const struct plan* plan, const struct verdict* verdict,
                  struct json* json);
