// How a driver and a reflector on two hosts find and admit each other.
#pragma once

#include "run/run.h"

/// One word of 16 to 128 characters. It comes from a file, since arguments show in `ps`.
bool meet_read_token(const char* path, char token[kTokenSize], struct error* error);

/// Parses "A.B.C.D:PORT", which must name one host.
bool meet_parse_address(const char* text, struct sockaddr_in* address, struct error* error);

/// Listens on `end->local` until a driver shows the token. Others are turned away.
bool meet_driver(struct end* end, const char* token, int64_t deadline, struct error* error);

/// Connects to `end->remote`, and fills in `end->local`.
bool meet_reflector(struct end* end, const char* token, struct error* error);
