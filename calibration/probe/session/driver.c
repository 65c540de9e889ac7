#include "session/driver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/signals.h"
#include "base/util.h"
#include "host/cpus.h"
#include "host/snapshot.h"
#include "session/remote.h"
#include "session/series.h"

/// A change of set-up that takes longer than this has reset the device.
static const int64_t kResetNs = 250000000;

struct driver {
  struct end* end;
  const struct schedule* schedule;
  struct trace* trace;
  bool one_clock;
  cpu_set_t allowed;
  int64_t deadline;
  int round;
  const struct trial* setup;  ///< The hosts are set up as for this trial. NULL if not known.
  bool was_reset;             ///< On the way to that set-up.
  unsigned short random[3];
  struct verdict verdict;
  struct series series[kMaxTrials];
};

static bool write_preamble(struct driver* self, struct error* error) {
  struct control* control = &self->end->control;
  struct json header = trace_record("header");
  json_integer(&header, "format", kTraceFormat);
  json_string(&header, "mode", self->schedule->lab ? "lab" : "two_hosts");
  json_bool(&header, "one_clock", self->one_clock);
  json_integer(&header, "repeats", self->schedule->repeats);
  if (!trace_write(self->trace, &header, error)) return false;

  struct json hosts = trace_record("hosts");
  snapshot_write(&self->end->device, &hosts, "driver");
  bool ok = remote_snapshot(control, &hosts, "reflector", error) &&
            trace_write(self->trace, &hosts, error);
  json_free(&hosts);

  const struct plan* plan = self->schedule->plan;
  for (int i = 0; ok && i < plan->count; i++) {
    struct json record = trace_record("trial");
    json_integer(&record, "trial", i);
    trial_write(&plan->trials[i], &record);
    ok = trace_write(self->trace, &record, error);
  }
  return ok;
}

static struct run new_run(struct driver* self, const struct trial* trial) {
  return (struct run){.end = self->end,
                      .trial = trial,
                      .cookie = (uint32_t)jrand48(self->random),
                      .one_clock = self->one_clock};
}

/// Waits until datagrams get through, which shows each end the CPU that receives them.
static bool check_path(struct driver* self, int64_t patience, const char* trouble,
                       struct error* error) {
  struct trial trial;
  if (!trial_parse(&trial, "path kind=echo count=5 payload=1000", error)) return false;
  struct sample sample = {0};
  for (const int64_t end = now_ns() + patience; sample.reflector.packets == 0;) {
    if (now_ns() > end) return fail(error, "%s", trouble);
    struct run run = new_run(self, &trial);
    run.checks_path = true;
    struct json unused = {0};
    const bool ran = remote_run(&run, &sample, &unused, error) == kRunDone;
    json_free(&unused);
    if (!ran) return false;
    if (sample.reflector.packets == 0) sleep_ns(50 * kMs);
  }
  // Within one kernel, a reply is received on the CPU that sent it.
  if (self->one_clock || self->end->cpu >= 0 || sample.driver.incoming_cpu < 0) return true;
  return cpus_pin(cpus_beside(&self->allowed, sample.driver.incoming_cpu), error);
}

static enum run_status set_up(struct driver* self, const struct trial* trial, struct error* error) {
  if (self->setup && trial_same_setup(self->setup, trial)) return kRunDone;
  const int64_t start = now_ns();
  enum run_status status = remote_set_up(self->end, trial, error);
  const char* trouble = "after a reset, no datagram reached the reflector's port";
  if (status == kRunDone && !check_path(self, kLongestReset, trouble, error)) status = kRunFailed;
  self->setup = status == kRunDone ? trial : NULL;
  const int64_t taken = now_ns() - start;
  self->was_reset |= taken > kResetNs;
  if (taken > kResetNs) self->deadline += taken;
  return status;
}

static bool write_skip(struct driver* self, int index, struct error* error) {
  char text[kTrialTextSize];
  trial_format(&self->schedule->plan->trials[index], text);
  say("skipped '%s': %s", text, error->text);
  self->series[index].skipped = true;
  struct json record = trace_record("skip");
  json_integer(&record, "trial", index);
  json_string(&record, "reason", error->text);
  return trace_write(self->trace, &record, error);
}

static bool run_once(struct driver* self, int index, struct error* error) {
  const struct trial* trial = &self->schedule->plan->trials[index];
  struct series* series = &self->series[index];
  struct sample* sample = &series->samples[series->count];
  struct json record = trace_record("run");
  json_integer(&record, "trial", index);
  json_integer(&record, "round", self->round);
  const struct run run = new_run(self, trial);
  enum run_status status = set_up(self, trial, error);
  if (status == kRunDone) status = remote_run(&run, sample, &record, error);
  if (status != kRunDone) {
    json_free(&record);
    return status == kRunSkipped && !stop_signal && write_skip(self, index, error);
  }
  sample->round = self->round;
  series->count++;
  return trace_write(self->trace, &record, error);
}

static bool needs_run(const struct driver* self, int index) {
  const struct series* series = &self->series[index];
  const int repeats = self->schedule->repeats;
  const bool done = series->clean >= repeats && !series->rejected && !self->verdict.missed;
  return !series->skipped && !done && series->count < min64(kMaxRounds, 8 * (int64_t)repeats) &&
         now_ns() + trial_length_ns(&self->schedule->plan->trials[index]) <= self->deadline;
}

/// The trials that need a run, shuffled so that drift favours none: all, or those of one set-up.
static int pick_trials(struct driver* self, const struct trial* setup, int order[kMaxTrials]) {
  const struct plan* plan = self->schedule->plan;
  int count = 0;
  for (int i = 0; i < plan->count; i++) {
    if (!needs_run(self, i) || (setup && !trial_same_setup(setup, &plan->trials[i]))) continue;
    const int place = (int)(nrand48(self->random) % (count + 1));
    order[count++] = order[place];
    order[place] = i;
  }
  return count;
}

static bool end_round(struct driver* self, struct error* error) {
  const struct plan* plan = self->schedule->plan;
  self->verdict = series_judge(self->series, plan, self->schedule->repeats, self->schedule->state);
  struct json record = trace_record("verdict");
  json_integer(&record, "round", self->round++);
  series_write(self->series, plan, &self->verdict, &record);
  return trace_write(self->trace, &record, error);
}

/// Runs the trials of one set-up once. If it took a reset to reach, they get further rounds of
/// their own, so that it need not be reached again.
static bool visit(struct driver* self, const struct trial* setup, struct error* error) {
  self->was_reset = false;
  for (int rounds = 0; rounds < 2 * self->schedule->repeats; rounds++) {
    int order[kMaxTrials] = {0};
    const int count = pick_trials(self, setup, order);
    for (int i = 0; i < count; i++) {
      if (needs_run(self, order[i]) && !run_once(self, order[i], error)) return false;
    }
    if (count == 0 || !self->was_reset) break;
    if (!end_round(self, error)) return false;
  }
  return true;
}

static bool run_rounds(struct driver* self, struct error* error) {
  const struct trial* trials = self->schedule->plan->trials;
  for (int pass = 0;; pass++) {
    int order[kMaxTrials] = {0};
    const int count = pick_trials(self, NULL, order);
    if (count == 0) return true;
    if (pass % 10 == 0) say("round %d: %d trials need runs", self->round + 1, count);
    for (int i = 0; i < count; i++) {
      int first = 0;
      while (!trial_same_setup(&trials[order[first]], &trials[order[i]])) first++;
      if (first == i && !visit(self, &trials[order[i]], error)) return false;
    }
    if (!end_round(self, error)) return false;
  }
}

static bool summarise(const struct driver* self, struct error* error) {
  const struct plan* plan = self->schedule->plan;
  for (int i = 0; i < plan->count; i++) {
    const struct series* series = &self->series[i];
    if (series->skipped || !series->rejected) continue;
    char text[kTrialTextSize];
    trial_format(&plan->trials[i], text);
    say("rejected '%s': %s (%d of %d undisturbed)", text, series->rejected, series->clean,
        series->count);
  }
  const struct verdict* verdict = &self->verdict;
  say("%d series accepted, %d rejected", verdict->accepted, verdict->rejected);
  if (verdict->slowed) say("the machine was seldom at its full speed, so slower runs were kept");
  if (verdict->rejected > verdict->accepted) {
    if (2 * verdict->late > verdict->rejected) return fail(error, "the plan needs more --time");
    return fail(error, "the machine is too noisy: stop other work, or allow more --time");
  }
  return verdict->accepted > 0 || fail(error, "nothing could be measured");
}

static bool write_end(struct driver* self, bool ok, struct error* error) {
  struct json record = trace_record("end");
  const char* trouble = stop_signal ? "interrupted" : "failed";
  json_string(&record, "status", ok ? "complete" : trouble);
  struct error later;
  return trace_write(self->trace, &record, ok ? error : &later) && ok;
}

bool driver_run(struct end* end, const struct schedule* schedule, struct trace* trace,
                struct error* error) {
  struct driver* self = calloc(1, sizeof *self);
  if (!self) return fail(error, "out of memory");
  self->end = end;
  self->schedule = schedule;
  self->trace = trace;
  self->deadline = now_ns() + schedule->limit_ns;
  self->allowed = cpus_allowed();

  const char* filtered = "no datagram reached the reflector: is its UDP port filtered?";
  // The path comes first, since it decides which port and queue the snapshot is of.
  bool ok = (getrandom(self->random, sizeof self->random, 0) > 0 ||
             fail_errno(error, "cannot draw a random number")) &&
            cpus_pin(end->cpu >= 0 ? end->cpu : cpus_next(&self->allowed, -1), error) &&
            remote_shares_clock(&end->control, &self->one_clock, error) &&
            check_path(self, 3 * kSecond, filtered, error) && write_preamble(self, error);
  if (ok) {
    ok = run_rounds(self, error) && remote_bye(&end->control, error);
    ok = write_end(self, ok, error) && summarise(self, error);
  }
  free(self);
  return ok;
}
