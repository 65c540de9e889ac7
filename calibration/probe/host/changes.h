// Every change to a host goes through here: it needs permission, its old value reaches the undo
// file first, and it is taken back at the end.
#pragma once

#include "host/knobs.h"
#include "host/xdp.h"

/// What a trial needs, on every queue. An empty text stands for the value that the host had.
struct wanted {
  char values[kKnobCount][kKnobTextSize];
};

struct changes {
  const struct device* device;
  bool allowed;
  const char* undo_path;  ///< NULL in the lab, whose interfaces end with the process.
  int undo_fd;
  struct xdp xdp;
  bool kept[kKnobCount];  ///< Its old values are among the originals.
  struct setting* originals;
  size_t count;
};

/// Changes are allowed if there is an `undo_path`, which must not exist yet, or in the lab.
bool changes_begin(struct changes* changes, const struct device* device, const char* undo_path,
                   bool lab, struct error* error);

/// Names the device in the undo file. Call again if it becomes another, before the first change.
bool changes_name_device(const struct changes* changes, struct error* error);

/// Makes the changes that may reset the link, and puts back what a reset has lost. An XDP program
/// is attached for `xdp_flow`, or detached if that is NULL. The link may still be down afterwards.
bool changes_set_up(struct changes* changes, const struct wanted* wanted,
                    const struct flow* xdp_flow, struct error* error);

/// Makes the changes that take effect at once.
bool changes_apply(struct changes* changes, const struct wanted* wanted, struct error* error);

/// Restores every setting. The undo file is removed only if that worked. May be called twice.
bool changes_end(struct changes* changes, struct error* error);

/// Adds the lines of an undo file that follow the first to the originals.
bool changes_parse(char* lines, struct changes* changes, struct error* error);

/// Takes over the undo file of a run that was killed, and opens `device`, ready for changes_end().
bool changes_load(struct changes* changes, struct device* device, const char* undo_path,
                  struct error* error);
