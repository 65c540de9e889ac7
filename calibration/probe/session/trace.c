#include "session/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"

static const char kFileName[] = "trace.jsonl";

bool trace_create(struct trace* trace, const char* directory, struct error* error) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s/%s", directory, kFileName) >= (int)sizeof path) {
    return fail(error, "the name of the trace directory is too long");
  }
  for (char* slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path, 0777) != 0 && errno != EEXIST) return fail_errno(error, "cannot make %s", path);
    *slash = '/';
  }
  trace->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
  if (trace->fd >= 0) return true;
  if (errno == EEXIST) return fail(error, "%s holds a trace already", directory);
  return fail_errno(error, "cannot create %s", path);
}

void trace_close(struct trace* trace, const char* directory) {
  if (lseek(trace->fd, 0, SEEK_END) == 0) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, kFileName);
    unlink(path);
  }
  close_fd(&trace->fd);
}

struct json trace_record(const char* type) {
  struct json record = {0};
  json_object(&record, NULL);
  json_string(&record, "record", type);
  return record;
}

bool trace_write(struct trace* trace, struct json* record, struct error* error) {
  json_end_object(record);
  bool written = !record->out_of_memory;
  if (written) {
    // Unbuffered, and the newline comes last: a line that has one is whole.
    record->text[record->length] = '\n';
    written = write_all(trace->fd, record->text, record->length + 1);
  }
  if (!written) fail_errno(error, "cannot write the trace");
  json_free(record);
  return written;
}
