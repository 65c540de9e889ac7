// A process that carries packets between a tun device and a UDP socket, as a VPN with no cipher.
#pragma once

#include <netinet/in.h>
#include <sys/types.h>

#include "base/error.h"

/// Makes the device `tun0` in this thread's network namespace. The relay ends with this process.
bool relay_start(struct sockaddr_in local, struct sockaddr_in remote, pid_t* relay,
                 struct error* error);
