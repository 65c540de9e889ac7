// Where the driver's datagrams enter the host: on which port of a bond, and on which queue.
#pragma once

#include <stdint.h>

#include "host/device.h"

/// The driver's datagrams, in network byte order.
struct flow {
  in_addr_t source;
  in_port_t port;  ///< That they are sent to.
};

/// The payload starts after Ethernet, IPv4 without options, and UDP.
enum { kPayloadOffset = 14 + 20 + 8, kVlanTagSize = 4 };

/// A packet socket that is not bound yet, and will see the flow and nobody else's traffic; or -1.
/// With `tell_queue` it cuts each frame to a length that path_read() takes the queue from.
int path_socket(struct flow flow, bool tell_queue);

/// Starts to watch for the flow on every interface. Returns -1 without CAP_NET_RAW.
int path_watch(struct flow flow);

/// The interface and queue of the first datagram seen. Its payload must outnumber the queues.
bool path_read(int watch, int* ifindex, int* queue);
