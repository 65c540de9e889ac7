#include "host/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "run/control.h"

// The first line is this, then the interface's name and index. Each other line is "KNOB VALUE".
static const char kUndoHeader[] = "nicsim-probe-undo-1";

static bool record(const struct changes* changes, const char* first, const char* second,
                   struct error* error) {
  if (!changes->undo_path) return true;
  char line[kKnobTextSize + 64];
  snprintf(line, sizeof line, "%s %s\n", first, second);
  return (write_all(changes->undo_fd, line, strlen(line)) && fsync(changes->undo_fd) == 0) ||
         fail_errno(error, "cannot write the undo file");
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
  char interface[64];
  snprintf(interface, sizeof interface, "%s %d", device->name, device->index);
  return record(changes, kUndoHeader, interface, error);
}

bool changes_permit(const struct changes* changes, const char* what, struct error* error) {
  return changes->allowed || fail(error, "changing %s needs --allow-changes", what);
}

static bool move_to(struct changes* changes, enum knob knob, const char* target,
                    struct error* error) {
  char current[kKnobTextSize];
  if (!knob_get(changes->device, knob, current, error)) return false;
  if (strcmp(current, target) == 0) return true;
  if (!changes_permit(changes, knob_name(knob), error)) return false;
  char* original = changes->original.values[knob];
  if (!original[0]) {
    if (!record(changes, knob_name(knob), current, error)) return false;
    memcpy(original, current, sizeof current);
  }
  return knob_set(changes->device, knob, target, error);
}

/// Takes back, last first, each change that `wanted` has no use for. One failure stops no other.
static bool restore_unwanted(struct changes* changes, const struct wanted* wanted,
                             struct error* error) {
  bool ok = true;
  for (int i = kKnobCount - 1; i >= 0; i--) {
    const char* original = changes->original.values[i];
    if (original[0] && !wanted->values[i][0]) ok &= move_to(changes, (enum knob)i, original, error);
  }
  return ok;
}

bool changes_apply(struct changes* changes, const struct wanted* wanted, struct error* error) {
  if (!restore_unwanted(changes, wanted, error)) return false;
  for (int i = 0; i < kKnobCount; i++) {
    const char* target = wanted->values[i];
    if (target[0] && !move_to(changes, (enum knob)i, target, error)) return false;
  }
  return device_await_link(changes->device, error);
}

bool changes_end(struct changes* changes, struct error* error) {
  static const struct wanted kNothing;
  close_fd(&changes->undo_fd);
  if (!restore_unwanted(changes, &kNothing, error)) {
    if (!changes->undo_path) return false;
    return fail(error, "%s; the old values are in %s", error->text, changes->undo_path);
  }
  if (changes->undo_path) unlink(changes->undo_path);
  changes->undo_path = NULL;
  return true;
}

bool changes_parse(char* lines, struct wanted* original, struct error* error) {
  // A last line with no newline was being written, so its change was never made.
  for (char* end = NULL; (end = strchr(lines, '\n')); lines = end + 1) {
    *end = '\0';
    const char* name = control_word(&lines);
    int knob = 0;
    while (knob < kKnobCount && strcmp(name, knob_name((enum knob)knob)) != 0) knob++;
    if (knob == kKnobCount) return fail(error, "the undo file has an unknown setting '%s'", name);
    snprintf(original->values[knob], kKnobTextSize, "%s", lines);
  }
  return true;
}

bool changes_load(struct changes* changes, struct device* device, const char* undo_path,
                  struct error* error) {
  char text[8192] = {0};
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
  if (!changes_parse(newline + 1, &loaded.original, error)) return false;
  *changes = loaded;
  return true;
}
