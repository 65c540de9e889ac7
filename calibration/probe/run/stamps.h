// Stage times from SO_TIMESTAMPING (Documentation/networking/timestamping.rst), for an echo.
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/json.h"
#include "run/run.h"

struct stamps;

/// Asks for hardware stamps in `wanted`, if the NIC has them and changes are allowed.
void stamps_want_hardware(const struct end* end, struct wanted* wanted);

struct stamps* stamps_open(int fd, const struct run* run, struct error* error);
void stamps_close(struct stamps* stamps);

/// send() and recv(), with the stamps collected.
ssize_t stamps_send(struct stamps* stamps, const void* data, size_t size);
ssize_t stamps_receive(struct stamps* stamps, struct iovec* buffer, int flags);

void stamps_write(struct stamps* stamps, struct json* json);
