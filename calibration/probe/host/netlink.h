// The two requests that have no ioctl: making a veth pair, and listing qdiscs.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/json.h"

enum { kMacSize = 6 };

struct veth_end {
  const char* name;
  unsigned char mac[kMacSize];
};

/// One queue each way. `far` goes to the network namespace of process `far_pid`.
bool netlink_add_veth(const struct veth_end* near, const struct veth_end* far, pid_t far_pid,
                      struct error* error);

/// Writes the kinds of an interface's qdiscs as an array, the root first.
void netlink_write_qdiscs(int ifindex, struct json* json, const char* key);
