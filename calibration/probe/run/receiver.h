// The reflector's half of one run.
#pragma once

#include "base/samples.h"
#include "host/counters.h"
#include "host/noise.h"
#include "host/tracepoints.h"
#include "run/company.h"
#include "run/udp.h"

struct receiver {
  const struct run* run;
  struct udp udp;
  struct reader* reader;  ///< `udp`, or a ring that takes its datagrams.
  bool tracing;
  struct tracepoints tracepoints;
  struct counters counters;
  struct noise noise;
  struct company company;
  struct samples latency;
  int64_t received;
  int64_t measured;
  int64_t replies;
  int64_t reads;        ///< That returned a measured datagram.
  int64_t cpu_from_ns;  ///< The thread's CPU clock at the first of those.
};

/// Fails if the host lacks something that the trial needs. Call receiver_close() either way.
bool receiver_open(struct receiver* receiver, const struct run* run, struct error* error);

/// Runs until the driver speaks or hangs up, a stop signal comes, or the run is long overdue.
struct outcome receiver_run(struct receiver* receiver, struct json* json);

/// The CPU that did the kernel's work for the last datagram, or -1.
int receiver_incoming_cpu(const struct receiver* receiver);

void receiver_close(struct receiver* receiver);
