// The kinds of socket that the reflector reads from, behind one small table.
#pragma once

#include "run/datagram.h"
#include "run/run.h"

struct reader {
  /// Copies out the heads of up to the trial's batch of datagrams, and returns how many. With
  /// `wait` it waits as the trial says. 0 after a signal, or an empty turn of a spin.
  int (*read)(struct reader* reader, struct datagram* heads, bool wait);
  void (*close)(struct reader* reader);
};

/// Each returns NULL, with the reason, if the host lacks the facility.
struct reader* packet_reader_open(const struct run* run, struct error* error);
struct reader* xdp_reader_open(const struct run* run, struct error* error);
