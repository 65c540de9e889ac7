#include "host/tool.h"

#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

bool tool_run(struct error* error, const char* format, ...) {
  char command[200];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(command, sizeof command, format, arguments);
  va_end(arguments);

  char line[sizeof command];
  memcpy(line, command, sizeof line);
  char* words[(sizeof line / 2) + 1];
  char* rest = line;
  for (size_t i = 0; (words[i] = strtok_r(rest, " ", &rest));) i++;
  pid_t child = -1;
  errno = posix_spawnp(&child, line, NULL, NULL, words, environ);
  if (errno != 0) return fail_errno(error, "cannot run `%s`", line);
  return await_child(child) || fail(error, "`%s` failed", command);
}
