#include "run/udp.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/util.h"

static int receive(struct udp* udp, int flags) {
  if (udp->batch > 1) {
    return recvmmsg(udp->fd, udp->messages, (unsigned)udp->batch, flags | MSG_WAITFORONE, NULL);
  }
  const ssize_t size = udp->stamps ? stamps_receive(udp->stamps, udp->vectors, flags)
                                   : recv(udp->fd, udp->buffers, udp->vectors[0].iov_len, flags);
  udp->last_size = (size_t)size;
  return size >= (ssize_t)sizeof(struct datagram);
}

static int read_udp(struct reader* reader, struct datagram* heads, bool wait) {
  struct udp* udp = (struct udp*)reader;
  const int how = wait ? udp->wait : kSpin;
  struct epoll_event event;
  if (how == kEpoll && epoll_wait(udp->epoll_fd, &event, 1, -1) <= 0) return 0;
  const int count = receive(udp, how == kBlock ? 0 : MSG_DONTWAIT);
  for (int i = 0; i < count; i++) memcpy(&heads[i], udp->vectors[i].iov_base, sizeof *heads);
  return count > 0 ? count : 0;
}

static bool make_buffers(struct udp* udp) {
  const size_t size = (size_t)udp->trial->payload;
  udp->buffers = calloc((size_t)udp->batch, size);
  for (int i = 0; udp->buffers && i < udp->batch; i++) {
    udp->vectors[i] = (struct iovec){udp->buffers + ((size_t)i * size), size};
    udp->messages[i].msg_hdr = (struct msghdr){.msg_iov = &udp->vectors[i], .msg_iovlen = 1};
  }
  return udp->buffers != NULL;
}

static bool set_options(struct udp* udp, struct error* error) {
  const struct trial* trial = udp->trial;
  // A packet stays charged to its sender until it has left. That must not hold the sender back.
  if (!set_option(udp->fd, SOL_SOCKET, SO_SNDBUFFORCE, 4 << 20)) {
    set_option(udp->fd, SOL_SOCKET, SO_SNDBUF, 4 << 20);
  }
  if (trial->so_rcvbuf && !set_option(udp->fd, SOL_SOCKET, SO_RCVBUF, trial->so_rcvbuf)) {
    return fail_errno(error, "SO_RCVBUF");
  }
  // Set even to 0, since net.core.busy_read may have given the socket another default.
  if (!set_option(udp->fd, SOL_SOCKET, SO_BUSY_POLL, trial->busy_poll_us) && trial->busy_poll_us) {
    return fail_errno(error, "SO_BUSY_POLL");
  }
  if (trial->wait != kEpoll) return true;
  udp->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
  struct epoll_event event = {.events = EPOLLIN};
  return (udp->epoll_fd >= 0 && epoll_ctl(udp->epoll_fd, EPOLL_CTL_ADD, udp->fd, &event) == 0) ||
         fail_errno(error, "epoll");
}

bool udp_open(struct udp* udp, const struct run* run, int batch, struct error* error) {
  const struct end* end = run->end;
  *udp = (struct udp){.reader.read = read_udp,
                      .trial = run->trial,
                      .batch = batch,
                      .wait = run->trial->wait,
                      .epoll_fd = -1};
  udp->fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (udp->fd < 0 || bind(udp->fd, (const struct sockaddr*)&end->local, sizeof end->local) != 0 ||
      connect(udp->fd, (const struct sockaddr*)&end->remote, sizeof end->remote) != 0) {
    return fail_errno(error, "cannot open the UDP socket");
  }
  if (!make_buffers(udp)) return fail(error, "out of memory");
  if (!set_options(udp, error)) return false;
  if (run->trial->stamps) udp->stamps = stamps_open(udp->fd, run, error);
  return udp->stamps || !run->trial->stamps;
}

void udp_close(struct udp* udp) {
  stamps_close(udp->stamps);
  close_fd(&udp->epoll_fd);
  close_fd(&udp->fd);
  free(udp->buffers);
}

int udp_send(struct udp* udp, int count, size_t size, int flags) {
  if (count > 1) return (int)max64(0, sendmmsg(udp->fd, udp->messages, (unsigned)count, flags));
  if (udp->stamps) return stamps_send(udp->stamps, udp->buffers, size) >= 0;
  return send(udp->fd, udp->buffers, size, flags) >= 0;
}
