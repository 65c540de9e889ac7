// The start of every datagram's payload. Only the driver, or a reflector on the same kernel,
// reads more than whether a field is zero or equal, so byte order does not matter.
#pragma once

#include <stdint.h>

enum { kMaxPayload = 65507 };

struct datagram {
  uint32_t cookie;    ///< Drawn for each run. A datagram without it is ignored.
  uint32_t measured;  ///< 0 in the warm-up.
  int64_t sent_ns;    ///< CLOCK_MONOTONIC just before the send call.
};
