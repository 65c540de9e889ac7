// Batches of sends or receives through io_uring. No request waits, so none outlives its call.
#pragma once

#include <linux/io_uring.h>
#include <sys/uio.h>

#include "base/error.h"

struct uring {
  int fd;
  struct io_uring_params params;
  char* rings;
  size_t rings_size;
  struct io_uring_sqe* entries;
};

/// Call uring_close() even if this fails.
bool uring_open(struct uring* ring, struct error* error);
void uring_close(struct uring* ring);

/// One IORING_OP_SEND or IORING_OP_RECV for each buffer, in one call. Returns how many of the first
/// buffers were sent or filled.
int uring_transfer(struct uring* ring, int operation, int socket, const struct iovec* buffers,
                   int count);
