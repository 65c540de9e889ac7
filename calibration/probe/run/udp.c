#include "run/udp.h"

#include <netinet/udp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/util.h"

static int receive(struct udp* udp, int flags) {
  if (udp->trial->io_uring) {
    return uring_transfer(&udp->ring, IORING_OP_RECV, udp->fd, udp->vectors, udp->batch);
  }
  if (udp->trial->udp_gro) {  // The buffers lie end to end, so each gets one datagram.
    const ssize_t size = recv(udp->fd, udp->buffers, udp->vectors[0].iov_len * kMaxBatch, flags);
    return (int)(size / udp->trial->payload);
  }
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
  const int count = udp->trial->udp_gro ? kMaxBatch : udp->batch;
  udp->buffers = calloc((size_t)count, size);
  for (int i = 0; udp->buffers && i < count; i++) {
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
  if (trial->udp_segment && !set_option(udp->fd, SOL_UDP, UDP_SEGMENT, trial->payload)) {
    return fail_errno(error, "UDP_SEGMENT");
  }
  if (trial->udp_gro && !set_option(udp->fd, SOL_UDP, UDP_GRO, 1)) {
    return fail_errno(error, "UDP_GRO");
  }
  if (trial->io_uring && !uring_open(&udp->ring, error)) return false;
  if (trial->wait != kEpoll) return true;
  udp->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
  struct epoll_event event = {.events = EPOLLIN};
  return (udp->epoll_fd >= 0 && epoll_ctl(udp->epoll_fd, EPOLL_CTL_ADD, udp->fd, &event) == 0) ||
         fail_errno(error, "epoll");
}

/// The thread stays in the network's namespace, so that the counters it reads are the socket's.
static bool enter_network(struct udp* udp, const struct end* end, const struct route* route,
                          struct error* error) {
  if (!route->made) return fail(error, "%s", route->trouble.text);
  cpu_set_t own;
  if (route->relay > 0 && (sched_getaffinity(0, sizeof own, &own) != 0 ||
                           sched_setaffinity(route->relay, sizeof own, &own) != 0)) {
    return fail_errno(error, "cannot pin the relay");
  }
  udp->home = end->netns;
  return setns(route->netns, CLONE_NEWNET) == 0 || fail_errno(error, "cannot enter the network");
}

bool udp_open(struct udp* udp, const struct run* run, int batch, struct error* error) {
  const struct end* end = run->end;
  *udp = (struct udp){.reader.read = read_udp,
                      .trial = run->trial,
                      .batch = batch,
                      .wait = run->trial->wait,
                      .home = -1,
                      .fd = -1,
                      .epoll_fd = -1,
                      .ring.fd = -1};
  if (trial_needs_lab(run->trial) && !end->lab) return fail(error, "needs --lab");
  const struct route* route =
      run->trial->network == kHost ? NULL : &end->routes[run->trial->network];
  if (route && !enter_network(udp, end, route, error)) return false;
  const struct sockaddr_in* local = route ? &route->local : &end->local;
  const struct sockaddr_in* remote = route ? &route->remote : &end->remote;
  udp->fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (udp->fd < 0 || bind(udp->fd, (const struct sockaddr*)local, sizeof *local) != 0 ||
      connect(udp->fd, (const struct sockaddr*)remote, sizeof *remote) != 0) {
    return fail_errno(error, "cannot open the UDP socket");
  }
  if (!make_buffers(udp)) return fail(error, "out of memory");
  if (!set_options(udp, error)) return false;
  if (run->trial->stamps) udp->stamps = stamps_open(udp->fd, run, error);
  return udp->stamps || !run->trial->stamps;
}

void udp_close(struct udp* udp) {
  stamps_close(udp->stamps);
  uring_close(&udp->ring);
  close_fd(&udp->epoll_fd);
  close_fd(&udp->fd);
  free(udp->buffers);
  if (udp->home >= 0) setns(udp->home, CLONE_NEWNET);
}

int udp_send(struct udp* udp, int count, size_t size, int flags) {
  if (udp->trial->io_uring) {
    return uring_transfer(&udp->ring, IORING_OP_SEND, udp->fd, udp->vectors, count);
  }
  if (udp->trial->udp_segment) {
    return send(udp->fd, udp->buffers, size * (size_t)count, flags) < 0 ? 0 : count;
  }
  if (count > 1) return (int)max64(0, sendmmsg(udp->fd, udp->messages, (unsigned)count, flags));
  if (udp->stamps) return stamps_send(udp->stamps, udp->buffers, size) >= 0;
  return send(udp->fd, udp->buffers, size, flags) >= 0;
}
