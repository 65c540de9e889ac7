// nicsim-probe. docs/probe.md is its manual.
#include <stdio.h>

#include "base/signals.h"
#include "base/util.h"
#include "host/cpus.h"
#include "host/snapshot.h"
#include "options.h"
#include "session/driver.h"
#include "session/lab.h"
#include "session/meet.h"
#include "session/reflector.h"

enum status { kSuccess, kFailure, kBadInput };

static enum status status_of(bool ok) { return ok ? kSuccess : kFailure; }

static bool load_plan(struct plan* plan, const struct options* options, struct error* error) {
  if (!plan_load(plan, options->plan_file, error)) return false;
  if (options->mode == kDrive && !options->plan_file) plan_leave_out_lab(plan);
  if (options->quick) plan_shorten(plan);
  return true;
}

static enum status show_plan(const struct options* options, struct error* error) {
  struct plan plan;
  if (!load_plan(&plan, options, error)) return kBadInput;
  for (int i = 0; i < plan.count; i++) {
    char text[kTrialTextSize];
    trial_format(&plan.trials[i], text);
    puts(text);
  }
  return kSuccess;
}

static enum status show_snapshot(struct end* end, const char* interface, struct error* error) {
  if (!device_open_port(&end->device, interface, error)) return kBadInput;
  struct json json = {0};
  snapshot_write(&end->device, &json, NULL);
  const bool ok = json.out_of_memory ? fail(error, "out of memory") : puts(json.text) >= 0;
  json_free(&json);
  return status_of(ok);
}

static enum status reflect(struct end* end, const struct options* options, struct error* error) {
  char token[kTokenSize];
  if (!meet_parse_address(options->target, &end->local, error) ||
      !meet_read_token(options->token_file, token, error) ||
      !device_open_by_address(&end->device, end->local.sin_addr, error) ||
      !changes_begin(&end->changes, &end->device, options->undo_file, false, error)) {
    return kBadInput;
  }
  const int64_t deadline = now_ns() + (options->seconds * kSecond);
  return status_of(meet_driver(end, token, deadline, error) && reflector_serve(end, error));
}

static enum status join_reflector(struct end* end, const struct options* options,
                                  struct error* error) {
  char token[kTokenSize];
  if (!meet_parse_address(options->target, &end->remote, error) ||
      !meet_read_token(options->token_file, token, error)) {
    return kBadInput;
  }
  if (!meet_reflector(end, token, error) ||
      !device_open_by_address(&end->device, end->local.sin_addr, error)) {
    return kFailure;
  }
  return changes_begin(&end->changes, &end->device, options->undo_file, false, error) ? kSuccess
                                                                                      : kBadInput;
}

static enum status drive(struct end* end, const struct options* options, struct error* error) {
  struct plan plan;
  struct trace trace;
  if (!load_plan(&plan, options, error) || !trace_create(&trace, options->output, error)) {
    return kBadInput;
  }
  const struct schedule schedule = {.plan = &plan,
                                    .repeats = options->repeats,
                                    .limit_ns = options->seconds * kSecond,
                                    .state = {options->yardstick_ns[0], options->yardstick_ns[1]},
                                    .lab = options->mode == kLab};
  pid_t reflector = -1;
  enum status status = schedule.lab ? status_of(lab_open(end, &plan, &reflector, error))
                                    : join_reflector(end, options, error);
  if (status == kSuccess) status = status_of(driver_run(end, &schedule, &trace, error));
  if (schedule.lab) lab_close(end, reflector);
  trace_close(&trace, options->output);
  return status;
}

static enum status dispatch(struct end* end, const struct options* options, struct error* error) {
  const cpu_set_t allowed = cpus_allowed();
  if (options->cpu >= 0 && !CPU_ISSET((size_t)options->cpu, &allowed)) {
    fail(error, "--cpu %d is not a CPU that this process may use", options->cpu);
    return kBadInput;
  }
  switch (options->mode) {
    case kLab:
    case kDrive:
      signals_install();
      return drive(end, options, error);
    case kReflect:
      signals_install();
      return reflect(end, options, error);
    case kUndo:
      if (!changes_load(&end->changes, &end->device, options->target, error)) return kBadInput;
      return kSuccess;  // main() restores what was loaded.
    case kSnapshot:
      return show_snapshot(end, options->target, error);
    case kShowPlan:
      return show_plan(options, error);
    default:
      fputs(kUsage, stdout);
      return kSuccess;
  }
}

int main(int argc, char** argv) {
  struct error error;
  struct options options;
  if (!options_parse(&options, argc, argv, &error)) {
    say("%s", error.text);
    return kBadInput;
  }
  struct end end = {.control.fd = -1, .device.fd = -1, .changes.undo_fd = -1, .cpu = options.cpu};
  enum status status = dispatch(&end, &options, &error);
  if (status == kSuccess && (fflush(stdout) != 0 || ferror(stdout))) {
    status = status_of(fail_errno(&error, "cannot write to standard output"));
  }
  if (status != kSuccess) say("%s", error.text);
  // Every path comes through here, so no setting is left changed.
  if (!changes_end(&end.changes, &error)) {
    say("%s", error.text);
    status = kFailure;
  }
  close_fd(&end.control.fd);
  device_close(&end.device);
  return (int)status;
}
