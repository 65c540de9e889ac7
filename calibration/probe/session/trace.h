// The trace: one JSON object a line, only ever appended to. docs/probe-trace.md has the format.
#pragma once

#include "base/error.h"
#include "base/json.h"

enum { kTraceFormat = 1 };

struct trace {
  int fd;
};

/// Makes `directory` if need be. Refuses one that holds a trace.
bool trace_create(struct trace* trace, const char* directory, struct error* error);

/// Closes the trace, and removes the file if nothing was written to it.
void trace_close(struct trace* trace, const char* directory);

/// Begins a record. trace_write() ends it, writes it and frees it.
struct json trace_record(const char* type);
bool trace_write(struct trace* trace, struct json* record, struct error* error);
