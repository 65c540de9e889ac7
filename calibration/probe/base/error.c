#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fail(struct error* error, const char* format, ...) {
  // Through a copy, so that an argument may be the previous text.
  struct error next;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(next.text, sizeof next.text, format, arguments);
  va_end(arguments);
  *error = next;
  return false;
}

bool fail_errno(struct error* error, const char* format, ...) {
  const int cause = errno;
  char what[sizeof error->text];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  fail(error, "%s: %s", what, strerror(cause));
  errno = cause;
  return false;
}

void say(const char* format, ...) {
  char line[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  // A file or the other end may have supplied some of it, and must not steer the terminal.
  for (char* c = line; *c; c++) {
    if ((unsigned char)*c < ' ' || *c == 0x7f) *c = '?';
  }
  fprintf(stderr, "nicsim-probe: %s\n", line);
}
