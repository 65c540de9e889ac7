// The driver's half of one run.
#pragma once

#include "base/samples.h"
#include "host/counters.h"
#include "host/noise.h"
#include "run/udp.h"

struct sender {
  const struct run* run;
  struct udp udp;
  struct counters counters;
  struct noise noise;
  struct samples calls;        ///< Time in each send call.
  struct samples round_trips;  ///< For an echo.
  unsigned short random[3];
  int64_t attempts;
  int64_t sent;
  int64_t measured;
  int64_t window_ns;  ///< From the end of the warm-up until the last send.
  int64_t unanswered;
  int64_t completions;  ///< Of MSG_ZEROCOPY,
  int64_t copied;       ///< and those for which the kernel copied after all.
};

/// Fails if the host lacks something that the trial needs. Call sender_close() either way.
bool sender_open(struct sender* sender, const struct run* run, struct error* error);

/// Sends until the trial's count or time is spent, the reflector hangs up, or a stop signal comes.
void sender_run(struct sender* sender);

struct outcome sender_report(struct sender* sender, struct json* json);
void sender_close(struct sender* sender);
