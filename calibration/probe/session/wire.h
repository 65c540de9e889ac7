// What the lab's veth pairs have in common.
#pragma once

#include "host/device.h"

/// 198.NET.0.NUMBER, with the lab's port. 198.18.0.0/15 is set aside for benchmarks (RFC 2544).
struct sockaddr_in wire_address(int net, int number);

/// Keeps IPv6's start-up packets out of the counts. The setting is this namespace's own.
void wire_silence_ipv6(void);

/// veth uses NAPI only with GRO on at the receiver and TSO off at the sender.
bool wire_use_napi(const struct device* device, struct error* error);
