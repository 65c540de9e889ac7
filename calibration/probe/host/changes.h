// Every change to a host goes through here: it needs permission, its old value reaches the undo
// file first, and it is taken back at the end.
#pragma once

#include "host/knobs.h"

/// What a trial needs. An empty text stands for the value that the host had.
struct wanted {
  char values[kKnobCount][kKnobTextSize];
};

struct changes {
  const struct device* device;
  bool allowed;
  const char* undo_path;  ///< NULL in the lab, whose interfaces end with the process.
  int undo_fd;
  struct wanted original;  ///< Empty for a knob that was never touched.
};

/// Changes are allowed if there is an `undo_path`, which must not exist yet, or in the lab.
bool changes_begin(struct changes* changes, const struct device* device, const char* undo_path,
                   bool lab, struct error* error);

/// Fails, naming `what`, unless changes are allowed.
bool changes_permit(const struct changes* changes, const char* what, struct error* error);

bool changes_apply(struct changes* changes, const struct wanted* wanted, struct error* error);

/// Restores every setting. The undo file is removed only if that worked. May be called twice.
bool changes_end(struct changes* changes, struct error* error);

/// Reads the lines of an undo file that follow the first.
bool changes_parse(char* lines, struct wanted* original, struct error* error);

/// Takes over the undo file of a run that was killed, and opens `device`, ready for changes_end().
bool changes_load(struct changes* changes, struct device* device, const char* undo_path,
                  struct error* error);
