#include "run/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/samples.h"
#include "base/signals.h"
#include "base/util.h"
#include "host/cpus.h"

/// Longer than a turn of the loop on any machine, and shorter than an interrupt.
static const int64_t kLeastGapNs = 400;

static int64_t preemptions(void) {
  struct rusage usage;
  return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nivcsw : 0;
}

// A gap between two readings of the clock is another thread's if this one was switched out, and a
// tick's if the coarse clock moved. Other gaps are devices' or a hypervisor's.
static void watch_gaps(const struct trial* trial, struct json* json) {
  int64_t storage[1024];
  struct samples ticks = {.values = storage, .capacity = COUNT_OF(storage)};
  json_array(json, "background_ns");
  int listed = 0;
  int64_t switches = preemptions();
  int64_t coarse[2] = {0};
  const int64_t start = now_ns();
  int64_t last = start;
  while (last < start + (trial->duration_ms * kMs) && !stop_signal) {
    coarse[0] = coarse[1];
    coarse[1] = clock_ns(CLOCK_MONOTONIC_COARSE);
    const int64_t gap = now_ns() - last;
    last += gap;
    if (gap < kLeastGapNs) continue;
    const int64_t before = switches;
    switches = preemptions();
    const int64_t after = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (switches != before) {
      if (listed++ < 1000) json_integer(json, NULL, gap);
    } else if (coarse[0] != 0 && coarse[0] != after) {
      samples_add(&ticks, gap);
    }
    coarse[1] = after;
    last = now_ns();
  }
  json_end_array(json);
  json_integer(json, "spun_ns", last - start);
  json_integer(json, "ticks", (int64_t)ticks.count);
  samples_write(&ticks, json, "tick_ns");
}

// The first pass through the yardstick after a move, less the next.
static void time_moves(int other, struct json* json) {
  const int cpus[2] = {other, sched_getcpu()};
  int pair[2];
  if (other < 0 || other == cpus[1] ||
      socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair) != 0) {
    json_skipped(json, "migration_ns", "needs a second CPU");
    return;
  }
  int64_t storage[100];
  struct samples moves = {.values = storage, .capacity = COUNT_OF(storage)};
  struct error ignored;
  for (size_t i = 0; i < moves.capacity; i++) {
    if (!cpus_pin(cpus[i % 2], &ignored)) continue;
    const int64_t first = noise_yardstick(pair);
    samples_add(&moves, max64(first - noise_yardstick(pair), 0));
  }
  close_fd(&pair[0]);
  close_fd(&pair[1]);
  samples_write(&moves, json, "migration_ns");
}

void machine_measure(const struct run* run, struct json* json) {
  watch_gaps(run->trial, json);
  time_moves(run->irq_cpu, json);
}
