#include "session/reflector.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/signals.h"
#include "base/util.h"
#include "host/cpus.h"
#include "host/snapshot.h"
#include "run/receiver.h"

struct reflector {
  struct end* end;
  cpu_set_t allowed;
  int irq_cpu;   ///< Where the kernel's receive work was last seen to run, or -1.
  bool located;  ///< The flow's port has been found, and stays the device from then on.
  int watch;     ///< During a check of the path, from path_watch(). Otherwise -1.
};

static bool choose_cpu(const struct reflector* self, const struct trial* trial, int* cpu,
                       struct error* error) {
  if (trial->same_core) {
    *cpu = self->irq_cpu;
    return *cpu >= 0 || fail(error, "the CPU that does the receive work is not known");
  }
  *cpu = self->end->cpu >= 0 ? self->end->cpu : cpus_beside(&self->allowed, self->irq_cpu);
  return *cpu != self->irq_cpu || fail(error, "needs a CPU apart from the one that receives");
}

static void want_number(struct wanted* wanted, enum knob knob, int value) {
  if (value != kKeep) snprintf(wanted->values[knob], kKnobTextSize, "%d", value);
}

/// The kernel's form: words of 32 bits in hexadecimal, the highest first.
static void want_mask(struct wanted* wanted, enum knob knob, int cpu) {
  char* text = wanted->values[knob];
  int length = snprintf(text, kKnobTextSize, "%x", 1U << ((unsigned)cpu % 32));
  for (int word = 0; word < cpu / 32; word++) {
    length += snprintf(text + length, (size_t)(kKnobTextSize - length), ",00000000");
  }
}

static bool prepare_host(struct reflector* self, const struct trial* trial, struct error* error) {
  struct end* end = self->end;
  int cpu = 0;
  if (!choose_cpu(self, trial, &cpu, error) || !cpus_pin(cpu, error)) return false;

  struct wanted wanted = {0};
  want_number(&wanted, kKnobDeferHardIrqs, trial->napi_defer_hard_irqs);
  want_number(&wanted, kKnobGroFlushTimeout, trial->gro_flush_timeout);
  if (trial->rps) want_mask(&wanted, kKnobRpsCpus, cpu);
  return changes_apply(&end->changes, &wanted, error);
}

static bool serve_setup(struct end* end, const char* request, struct error* error) {
  struct trial trial;
  if (!trial_parse(&trial, request, error)) return false;
  struct wanted wanted = {0};
  want_number(&wanted, kKnobRxRing, trial.rx_ring);
  want_number(&wanted, kKnobAdaptiveRx, trial.rx_usecs == kKeep ? kKeep : 0);
  want_number(&wanted, kKnobRxUsecs, trial.rx_usecs);
  if (trial.stamps) stamps_want_hardware(end, &wanted);
  const struct flow flow = flow_of(end);
  struct error reason;
  const bool done =
      changes_set_up(&end->changes, &wanted, trial_needs_xdp(&trial) ? &flow : NULL, &reason);
  const int64_t deadline = min64(now_ns() + kLongestReset, end->control.deadline);
  return (!end->changes.allowed || device_await_link(&end->device, deadline, error)) &&
         (done ? control_send(&end->control, error, "ready")
               : control_send(&end->control, error, "skip %s", reason.text));
}

/// While a port of a bond resets, the flow moves to another. What arrives there does not count.
static bool locate(struct reflector* self, struct outcome* outcome, struct error* error) {
  struct end* end = self->end;
  int port = 0;
  int queue = 0;
  if (!path_read(self->watch, &port, &queue)) return true;
  struct device* device = &end->device;
  if (self->located && port != device->index) {
    outcome->packets = 0;
    return true;
  }
  if (!self->located && (port != device->index || port != device->upper_index)) {
    // Linux takes an address's packets on any interface, so it may be a stranger to this one.
    if (device->upper_index == device->index) device->upper_index = port;
    if (!device_switch_port(device, port, error) || !changes_name_device(&end->changes, error)) {
      return false;
    }
    say("the driver's datagrams arrive on %s, so that is measured", device->name);
  }
  device->queue = queue < device_queues(device, "rx-") ? queue : 0;
  self->located = true;
  return true;
}

static bool measure(struct reflector* self, struct receiver* receiver, struct error* error) {
  struct control* control = &self->end->control;
  if (!control_send(control, error, "ready")) return false;
  struct json json = {0};
  json_object(&json, NULL);
  signals_watch(control->fd, true);
  struct outcome outcome = receiver_run(receiver, &json);
  signals_watch(control->fd, false);
  json_end_object(&json);

  // RPS, busy polling and a relay move the work, so they say nothing about the interrupt.
  const struct trial* trial = receiver->run->trial;
  if (!trial->rps && !trial->busy_poll_us && trial->network == kHost &&
      receiver_incoming_cpu(receiver) >= 0) {
    self->irq_cpu = receiver_incoming_cpu(receiver);
  }
  const bool ok =
      control_expect(control, "stop", error) &&
      (self->watch < 0 || locate(self, &outcome, error)) &&
      (!json.out_of_memory || fail(error, "out of memory")) &&
      control_send(control, error,
                   "result %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64
                   " %s",
                   outcome.packets, outcome.measured, outcome.p50_ns, outcome.noise.before_ns,
                   outcome.noise.after_ns, outcome.noise.taken_pct, json.text);
  json_free(&json);
  return ok;
}

bool reflector_parse_request(char* request, struct run* run, struct trial* trial,
                             struct error* error) {
  int64_t cookie = 0;
  int64_t one_clock = 0;
  if (!parse_integer(control_word(&request), &cookie) ||
      !parse_integer(control_word(&request), &one_clock)) {
    return fail(error, "the driver sent a malformed trial");
  }
  *run = (struct run){
      .end = run->end, .trial = trial, .cookie = (uint32_t)cookie, .one_clock = one_clock != 0};
  return trial_parse(trial, request, error);
}

static bool serve_run(struct reflector* self, const struct run* run, struct error* error) {
  struct error reason;
  struct receiver receiver;
  const bool ok = receiver_open(&receiver, run, &reason)
                      ? measure(self, &receiver, error)
                      : control_send(&self->end->control, error, "skip %s", reason.text);
  receiver_close(&receiver);
  return ok;
}

/// A child serves the run, so that this process never changes its cgroup.
static bool serve_under_quota(struct reflector* self, struct run run, struct error* error) {
  struct control* control = &self->end->control;
  struct cgroup cgroup;
  struct error reason;
  if (!cgroup_make(&cgroup, self->end->cgroups, &reason))
    return control_send(control, error, "skip %s", reason.text);
  run.cgroup = &cgroup;
  const pid_t child = start_child();
  if (child == 0) {
    signals_install();
    _exit(cgroup_join(&cgroup, &reason) ? !serve_run(self, &run, error)
                                        : !control_send(control, error, "skip %s", reason.text));
  }
  const bool ok = child > 0 && await_child(child);
  cgroup_remove(&cgroup);
  return ok || fail(error, "the run under a quota failed");
}

static bool serve_trial(struct reflector* self, char* request, struct error* error) {
  struct trial trial = {0};
  struct run run = {.end = self->end};
  if (!reflector_parse_request(request, &run, &trial, error)) return false;

  struct control* control = &self->end->control;
  struct error reason;
  if (!prepare_host(self, &trial, &reason)) {
    return control_send(control, error, "skip %s", reason.text);
  }
  run.irq_cpu = self->irq_cpu;
  return trial.quota_us && self->end->lab ? serve_under_quota(self, run, error)
                                          : serve_run(self, &run, error);
}

static bool serve_path(struct reflector* self, char* request, struct error* error) {
  const struct device* device = &self->end->device;
  self->watch = path_watch(flow_of(self->end));
  if (self->watch < 0 && device->one_of_several && !self->located) {
    say("finding the port that the driver's datagrams use needs root; assuming %s", device->name);
    self->located = true;
  }
  const bool ok = serve_trial(self, request, error);
  close_fd(&self->watch);
  return ok;
}

static bool serve_snapshot(struct end* end, struct error* error) {
  struct json json = {0};
  snapshot_write(&end->device, &json, NULL);
  const bool ok = json.out_of_memory ? fail(error, "out of memory")
                                     : control_send(&end->control, error, "host %s", json.text);
  json_free(&json);
  return ok;
}

static bool serve_clock(struct control* control, struct error* error) {
  char boot_id[kBootIdSize];
  read_boot_id(boot_id);
  return control_send(control, error, "clock %s %" PRId64, boot_id, now_ns());
}

bool reflector_serve(struct end* end, struct error* error) {
  struct reflector self = {.end = end, .allowed = cpus_allowed(), .irq_cpu = -1, .watch = -1};
  struct control* control = &end->control;
  for (bool ok = true; ok;) {
    char* line = control_receive(control, kResetPatience, error);
    if (!line) break;
    char* request = control_match(line, "trial");
    if (request) {
      ok = serve_trial(&self, request, error);
    } else if (control_match(line, "path")) {
      ok = serve_path(&self, control_match(line, "path"), error);
    } else if (control_match(line, "setup")) {
      ok = serve_setup(end, control_match(line, "setup"), error);
    } else if (control_match(line, "snapshot")) {
      ok = serve_snapshot(end, error);
    } else if (control_match(line, "clock")) {
      ok = serve_clock(control, error);
    } else if (control_match(line, "bye")) {
      if (changes_end(&end->changes, error)) return control_send(control, error, "bye");
      ok = false;
    } else {
      ok = fail(error, "the driver sent an unknown request");
    }
  }
  struct error ignored;
  control_send(control, &ignored, "error %s", error->text);
  return false;
}
