#include "session/remote.h"

#include <string.h>

#include "base/signals.h"
#include "base/util.h"
#include "run/sender.h"

/// Beyond any count or time of a run, and small enough to take percentages of.
static const int64_t kLargestFigure = INT64_MAX / 1000;

static bool malformed(struct error* error) {
  return fail(error, "the reflector sent a malformed answer");
}

static bool embed(struct json* json, const char* key, const char* text, struct error* error) {
  if (text[0] != '{' || text[strlen(text) - 1] != '}') return malformed(error);
  json_raw(json, key, text);
  return true;
}

bool remote_shares_clock(struct control* control, bool* shared, struct error* error) {
  const int64_t before = now_ns();
  if (!control_send(control, error, "clock")) return false;
  char* answer = control_expect(control, "clock", error);
  if (!answer) return false;
  const char* theirs = control_word(&answer);
  int64_t time = 0;
  if (!parse_integer(answer, &time)) return malformed(error);
  char ours[kBootIdSize];
  read_boot_id(ours);
  // A time namespace shifts the clock within one kernel.
  *shared = ours[0] && strcmp(ours, theirs) == 0 && before <= time && time <= now_ns();
  return true;
}

bool remote_snapshot(struct control* control, struct json* json, const char* key,
                     struct error* error) {
  if (!control_send(control, error, "snapshot")) return false;
  const char* answer = control_expect(control, "host", error);
  return answer && embed(json, key, answer, error);
}

static enum run_status await_ready(struct control* control, int64_t patience, struct error* error) {
  char* line = control_receive(control, patience, error);
  if (!line) return kRunFailed;
  if (control_match(line, "ready")) return kRunDone;
  const char* reason = control_match(line, "skip");
  if (reason) {
    fail(error, "%s", reason);
    return kRunSkipped;
  }
  control_reject(control, line, error);
  return kRunFailed;
}

enum run_status remote_set_up(struct end* end, const struct trial* trial, struct error* error) {
  struct wanted wanted = {0};
  if (trial->stamps) stamps_want_hardware(end, &wanted);
  if (!changes_set_up(&end->changes, &wanted, NULL, error)) return kRunSkipped;
  char text[kTrialTextSize];
  trial_format(trial, text);
  if (!control_send(&end->control, error, "setup %s", text)) return kRunFailed;
  return await_ready(&end->control, kResetPatience, error);
}

static enum run_status start(const struct run* run, struct error* error) {
  struct control* control = &run->end->control;
  char text[kTrialTextSize];
  trial_format(run->trial, text);
  const char* verb = run->checks_path ? "path" : "trial";
  return control_send(control, error, "%s %u %d %s", verb, run->cookie, run->one_clock, text)
             ? await_ready(control, kPatience, error)
             : kRunFailed;
}

bool remote_parse_result(char* answer, struct outcome* outcome, struct json* json,
                         struct error* error) {
  int64_t* const numbers[] = {&outcome->packets,        &outcome->measured,
                              &outcome->p50_ns,         &outcome->noise.before_ns,
                              &outcome->noise.after_ns, &outcome->noise.taken_pct};
  for (size_t i = 0; i < COUNT_OF(numbers); i++) {
    if (!parse_integer(control_word(&answer), numbers[i])) return malformed(error);
    if (*numbers[i] < -kLargestFigure || *numbers[i] > kLargestFigure) return malformed(error);
  }
  if (outcome->measured < 0 || outcome->measured > INT32_MAX) return malformed(error);
  return embed(json, "reflector", answer, error);
}

static bool collect(struct control* control, struct outcome* outcome, struct json* json,
                    struct error* error) {
  if (!control_pending(control) && !control_send(control, error, "stop")) return false;
  char* answer = control_expect(control, "result", error);
  return answer && remote_parse_result(answer, outcome, json, error);
}

static bool measure(struct sender* sender, struct sample* sample, struct json* json,
                    struct error* error) {
  struct control* control = &sender->run->end->control;
  signals_watch(control->fd, true);
  sender_run(sender);
  signals_watch(control->fd, false);
  if (stop_signal) return fail(error, "interrupted");
  if (!collect(control, &sample->reflector, json, error)) return false;
  json_object(json, "driver");
  sample->driver = sender_report(sender, json);
  json_end_object(json);
  sample->rate = sample->reflector.measured * kSecond / max64(sender->window_ns, 1);
  return true;
}

enum run_status remote_run(const struct run* run, struct sample* sample, struct json* json,
                           struct error* error) {
  struct sender sender;
  enum run_status status = sender_open(&sender, run, error) ? start(run, error) : kRunSkipped;
  if (status == kRunDone && !measure(&sender, sample, json, error)) status = kRunFailed;
  sender_close(&sender);
  return status;
}

bool remote_bye(struct control* control, struct error* error) {
  if (!control_send(control, error, "bye")) return false;
  char* line = control_receive(control, kResetPatience, error);
  return line && (control_match(line, "bye") || control_reject(control, line, error));
}
