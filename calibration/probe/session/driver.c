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

struct driver {
  struct end* end;
  const struct schedule* schedule;
  struct trace* trace;
  bool one_clock;
  int64_t deadline;
  unsigned short random[3];
  struct verdict verdict;
  struct series series[kMaxTrials];
};

static bool write_preamble(struct driver* self, struct error* error) {
  struct control* control = &self->end->control;
  if (!remote_shares_clock(control, &self->one_clock, error)) return false;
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

static enum run_status run_trial(struct driver* self, const struct trial* trial,
                                 struct sample* sample, struct json* json, struct error* error) {
  const struct run run = {self->end, trial, (uint32_t)jrand48(self->random), self->one_clock};
  return remote_run(&run, sample, json, error);
}

/// Shows that datagrams get through, and shows the reflector which CPU receives them.
static bool check_path(struct driver* self, struct error* error) {
  struct trial trial;
  struct sample sample;
  struct json unused = {0};
  const bool ran =
      trial_parse(&trial, "path kind=hold count=20 pattern=constant rate=2000", error) &&
      run_trial(self, &trial, &sample, &unused, error) == kRunDone;
  json_free(&unused);
  return ran && (sample.reflector.packets > 0 ||
                 fail(error, "no datagram reached the reflector: is its UDP port filtered?"));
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

static bool run_once(struct driver* self, int index, int round, struct error* error) {
  struct series* series = &self->series[index];
  struct sample* sample = &series->samples[series->count];
  struct json record = trace_record("run");
  json_integer(&record, "trial", index);
  json_integer(&record, "round", round);
  const enum run_status status =
      run_trial(self, &self->schedule->plan->trials[index], sample, &record, error);
  if (status != kRunDone) {
    json_free(&record);
    return status == kRunSkipped && !stop_signal && write_skip(self, index, error);
  }
  sample->round = round;
  series->count++;
  return trace_write(self->trace, &record, error);
}

/// The trials that still need runs and have time for one, shuffled so that drift favours none.
static int pick_trials(struct driver* self, int order[kMaxTrials]) {
  const struct plan* plan = self->schedule->plan;
  int count = 0;
  for (int i = 0; i < plan->count; i++) {
    const struct series* series = &self->series[i];
    const bool done =
        series->clean >= self->schedule->repeats && !series->rejected && !self->verdict.missed;
    if (series->skipped || done || now_ns() + trial_length_ns(&plan->trials[i]) > self->deadline) {
      continue;
    }
    const int place = (int)(nrand48(self->random) % (count + 1));
    order[count++] = order[place];
    order[place] = i;
  }
  return count;
}

static bool write_verdict(struct driver* self, int round, struct error* error) {
  const struct plan* plan = self->schedule->plan;
  self->verdict = series_judge(self->series, plan, self->schedule->repeats, self->schedule->state);
  struct json record = trace_record("verdict");
  json_integer(&record, "round", round);
  series_write(self->series, plan, &self->verdict, &record);
  return trace_write(self->trace, &record, error);
}

static bool run_rounds(struct driver* self, struct error* error) {
  const struct trial* trials = self->schedule->plan->trials;
  const int most = (int)min64(kMaxRounds, 8 * (int64_t)self->schedule->repeats);
  for (int round = 0; round < most; round++) {
    int order[kMaxTrials] = {0};
    const int count = pick_trials(self, order);
    if (count == 0) break;
    if (round % 10 == 0) say("round %d: %d trials need runs", round + 1, count);
    for (int i = 0; i < count; i++) {
      if (now_ns() + trial_length_ns(&trials[order[i]]) > self->deadline) continue;
      if (!run_once(self, order[i], round, error)) return false;
    }
    if (!write_verdict(self, round, error)) return false;
  }
  return true;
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

  const cpu_set_t allowed = cpus_allowed();
  bool ok = (getrandom(self->random, sizeof self->random, 0) > 0 ||
             fail_errno(error, "cannot draw a random number")) &&
            cpus_pin(end->cpu >= 0 ? end->cpu : cpus_next(&allowed, -1), error) &&
            write_preamble(self, error);
  if (ok) {
    ok = check_path(self, error) && run_rounds(self, error) && remote_bye(&end->control, error);
    ok = write_end(self, ok, error) && summarise(self, error);
  }
  free(self);
  return ok;
}
