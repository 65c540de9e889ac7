// Functions that can fail return false and leave the reason here. Only main() ends the process.
#pragma once

#include <stdbool.h>

struct error {
  char text[256];
};

/// Both return false. The second appends the text of errno, and leaves errno as it was.
bool fail(struct error* error, const char* format, ...) __attribute__((format(printf, 2, 3)));
bool fail_errno(struct error* error, const char* format, ...) __attribute__((format(printf, 2, 3)));

/// One line of progress on standard error.
void say(const char* format, ...) __attribute__((format(printf, 1, 2)));
