#include "host/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "run/control.h"

// The first line is this, then the interface's name and index. Each other line is "KNOB VALUE", or
// "KNOB:INDEX VALUE" for a queue or an interrupt after the first.
static const char kUndoHeader[] = "nicsim-probe-undo-1";

static bool synced(const struct changes* changes, bool written, struct error* error) {
  return (written && fsync(changes->undo_fd) == 0) ||
         fail_errno(error, "cannot write the undo file");
}

bool changes_name_device(const struct changes* changes, struct error* error) {
  if (!changes->undo_path) return true;
  const struct device* device = changes->device;
  const bool written =
      ftruncate(changes->undo_fd, 0) == 0 &&
      dprintf(changes->undo_fd, "%s %s %d\n", kUndoHeader, device->name, device->index) > 0;
  return synced(changes, written, error);
}

bool changes_begin(struct changes* changes, const struct device* device, const char* undo_path,
                   bool lab, struct error* error) {
  *changes = (struct changes){.device = device, .allowed = lab || undo_path, .undo_fd = -1};
  if (!undo_path) return true;
  changes->undo_fd = open(undo_path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
  if (changes->undo_fd < 0) {
    if (errno != EEXIST) return fail_errno(error, "cannot create %s", undo_path);
    return fail(error, "%s exists: if a killed run left it, apply it with --undo", undo_path);
  }
  changes->undo_path = undo_path;
  return changes_name_device(changes, error);
}

static bool remember(struct changes* changes, const struct setting* setting, struct error* error) {
  struct setting* more = reallocarray(changes->originals, changes->count + 1, sizeof *more);
  if (!more) return fail(error, "out of memory");
  changes->originals = more;
  more[changes->count++] = *setting;
  return true;
}

/// Saves the old values of the knobs from `first` to before `end`, where the host has them.
static bool keep(struct changes* changes, enum knob first, enum knob end, struct error* error) {
  if (changes->kept[first]) return true;
  bool written = true;
  for (enum knob knob = first; knob < end; knob++) {
    const int count = knob_count(changes->device, knob);
    for (struct setting old = {.knob = knob}; old.index < count; old.index++) {
      if (!knob_get(changes->device, &old, error)) continue;
      if (!remember(changes, &old, error)) return false;
      // With a precision of 0, the number 0 is printed as nothing.
      written &= !changes->undo_path || dprintf(changes->undo_fd, "%s%s%.0d %s\n", knob_name(knob),
                                                old.index ? ":" : "", old.index, old.value) > 0;
    }
  }
  changes->kept[first] = !changes->undo_path || synced(changes, written, error);
  return changes->kept[first];
}

static bool permit(const struct changes* changes, const char* what, struct error* error) {
  return changes->allowed || fail(error, "changing %s needs --allow-changes", what);
}

static bool has_value(const struct device* device, const struct setting* setting) {
  struct setting current = *setting;
  struct error ignored;
  return knob_get(device, &current, &ignored) && strcmp(current.value, setting->value) == 0;
}

static bool change(struct changes* changes, enum knob knob, const char* value,
                   struct error* error) {
  const struct device* device = changes->device;
  // Asked for the whole interface, such a driver answers for queue 0 (__i40e_get_coalesce).
  const bool hidden = (knob == kKnobAdaptiveRx || knob == kKnobRxUsecs) &&
                      knob_count(device, kKnobQueueCoalesce) > 1;
  const int count = knob_count(device, knob);
  for (struct setting setting = {.knob = knob}; setting.index < count; setting.index++) {
    if (!knob_get(device, &setting, error)) return false;
    if (strcmp(setting.value, value) == 0 && !hidden) continue;
    snprintf(setting.value, sizeof setting.value, "%s", value);
    const bool ready = permit(changes, knob_name(knob), error) &&
                       (knob < kFirstQuickKnob ? keep(changes, 0, kFirstQuickKnob, error)
                                               : keep(changes, knob, knob + 1, error));
    if (!ready || !knob_set(device, &setting, error)) return false;
  }
  return true;
}

static bool restore(const struct device* device, const struct setting* old, struct error* error) {
  if (has_value(device, old)) return true;
  if (device->in_sysfs && old->index >= knob_count(device, old->knob)) return true;  // It is gone.
  // __ice_set_coalesce() may fail at one queue, and yet have set the first.
  return knob_set(device, old, error) || has_value(device, old);
}

/// Takes back, last first, each change that `wanted` has no use for. One failure stops no other.
static bool restore_unwanted(const struct changes* changes, enum knob first, enum knob end,
                             const struct wanted* wanted, struct error* error) {
  bool ok = true;
  for (enum knob knob = end; knob-- > first;) {
    if (wanted->values[knob == kKnobQueueCoalesce ? kKnobRxUsecs : knob][0]) continue;
    for (size_t i = 0; i < changes->count; i++) {
      const struct setting* old = &changes->originals[i];
      if (old->knob == knob) ok &= restore(changes->device, old, error);
    }
  }
  return ok;
}

static bool apply(struct changes* changes, enum knob first, enum knob end,
                  const struct wanted* wanted, struct error* error) {
  bool ok = restore_unwanted(changes, first, end, wanted, error);
  for (enum knob knob = first; ok && knob < end; knob++) {
    if (wanted->values[knob][0]) ok = change(changes, knob, wanted->values[knob], error);
  }
  return ok;
}

bool changes_set_up(struct changes* changes, const struct wanted* wanted,
                    const struct flow* xdp_flow, struct error* error) {
  if (!xdp_flow) xdp_detach(&changes->xdp);
  if (!apply(changes, 0, kFirstQuickKnob, wanted, error)) return false;
  if (xdp_flow && !changes->xdp.attached &&
      !(permit(changes, "the XDP program", error) && keep(changes, 0, kFirstQuickKnob, error) &&
        xdp_attach(&changes->xdp, changes->device, *xdp_flow, error))) {
    return false;
  }
  return restore_unwanted(changes, 0, kFirstQuickKnob, wanted, error);
}

bool changes_apply(struct changes* changes, const struct wanted* wanted, struct error* error) {
  return apply(changes, kFirstQuickKnob, kKnobCount, wanted, error);
}

bool changes_end(struct changes* changes, struct error* error) {
  static const struct wanted kNothing;
  close_fd(&changes->undo_fd);
  xdp_detach(&changes->xdp);
  if (!restore_unwanted(changes, 0, kKnobCount, &kNothing, error)) {
    if (!changes->undo_path) return false;
    return fail(error, "%s; the old values are in %s", error->text, changes->undo_path);
  }
  if (changes->undo_path) unlink(changes->undo_path);
  free(changes->originals);
  *changes = (struct changes){.undo_fd = -1};
  return true;
}

bool changes_parse(char* lines, struct changes* changes, struct error* error) {
  // A last line with no newline was being written, so its change was never made.
  for (char* end = NULL; (end = strchr(lines, '\n')); lines = end + 1) {
    *end = '\0';
    char* number = control_word(&lines);
    const char* name = strsep(&number, ":");
    struct setting old = {0};
    while (old.knob < kKnobCount && strcmp(name, knob_name(old.knob)) != 0) old.knob++;
    int64_t index = 0;
    if (old.knob == kKnobCount || (number && !parse_integer(number, &index)) || index < 0 ||
        index >= MAX_NUM_QUEUE) {
      return fail(error, "the undo file has an unknown setting '%s'", name);
    }
    old.index = (int)index;
    snprintf(old.value, sizeof old.value, "%s", lines);
    if (!remember(changes, &old, error)) return false;
  }
  return true;
}

bool changes_load(struct changes* changes, struct device* device, const char* undo_path,
                  struct error* error) {
  static char text[1 << 22];  // Room for every setting of a thousand queues.
  int fd = open(undo_path, O_RDONLY | O_CLOEXEC);
  const bool got = fd >= 0 && read(fd, text, sizeof text - 1) >= 0;
  close_fd(&fd);
  if (!got) return fail_errno(error, "cannot read %s", undo_path);

  char* newline = strchr(text, '\n');
  char* header = control_match(text, kUndoHeader);
  if (!newline || !header) return fail(error, "%s is not an undo file", undo_path);
  *newline = '\0';
  if (!device_open(device, control_word(&header), error)) return false;
  int64_t index = 0;
  if (!parse_integer(header, &index) || index != device->index) {
    return fail(error, "%s is not the interface that was changed", device->name);
  }
  struct changes loaded = {
      .device = device, .allowed = true, .undo_path = undo_path, .undo_fd = -1};
  if (!changes_parse(newline + 1, &loaded, error)) {
    free(loaded.originals);
    return false;
  }
  *changes = loaded;
  return true;
}
