// The XDP program. It hands the flow's datagrams to an AF_XDP socket while there is one, and passes
// everything else. Most drivers reset the link to take a program, so it outlasts many runs.
#pragma once

#include "host/path.h"

struct xdp {
  bool attached;
  int link_fd;
  int sockets_fd;  ///< A map from receive queues to sockets.
  int queue_fd;    ///< A map with one entry: the queue of the flow's last datagram.
};

bool xdp_attach(struct xdp* xdp, const struct device* device, struct flow flow,
                struct error* error);
void xdp_detach(struct xdp* xdp);

/// The receive queue on which the program last saw the flow.
uint32_t xdp_queue(const struct xdp* xdp);
