// The UDP socket of either end. It is connected, so it talks to the other end and to nobody else.
#pragma once

#include <sys/socket.h>

#include "run/reader.h"
#include "run/stamps.h"
#include "run/uring.h"

struct udp {
  struct reader reader;
  const struct trial* trial;
  int home;  ///< The namespace to go back to, or -1.
  int fd;
  int epoll_fd;
  int batch;
  int wait;          ///< An enum trial_wait.
  size_t last_size;  ///< Of the last datagram read by itself, which stays in the first buffer.
  struct stamps* stamps;
  struct uring ring;
  char* buffers;
  struct iovec vectors[kMaxBatch];
  struct mmsghdr messages[kMaxBatch];
};

/// `batch` buffers of the trial's payload are made. Call udp_close() even if this fails.
bool udp_open(struct udp* udp, const struct run* run, int batch, struct error* error);
void udp_close(struct udp* udp);

/// Sends the first `count` buffers, the first of them `size` bytes long. Returns how many went.
int udp_send(struct udp* udp, int count, size_t size, int flags);
