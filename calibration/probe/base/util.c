#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void sleep_ns(int64_t duration) {
  const struct timespec time = {.tv_sec = duration / kSecond, .tv_nsec = duration % kSecond};
  nanosleep(&time, NULL);
}

bool parse_integer(const char* text, int64_t* value) {
  char* end = NULL;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return errno == 0 && end != text && *end == '\0';
}

bool read_text(char* text, size_t size, const char* path_format, ...) {
  char path[PATH_MAX];
  va_list arguments;
  va_start(arguments, path_format);
  vsnprintf(path, sizeof path, path_format, arguments);
  va_end(arguments);

  text[0] = '\0';
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  size_t length = 0;
  ssize_t got = 0;
  while (length + 1 < size && (got = read(fd, text + length, size - 1 - length)) > 0) {
    length += (size_t)got;
  }
  close_fd(&fd);
  if (length > 0 && text[length - 1] == '\n') length--;
  text[length] = '\0';
  return got >= 0;
}

bool write_text(const char* text, const char* path_format, ...) {
  char path[PATH_MAX];
  va_list arguments;
  va_start(arguments, path_format);
  vsnprintf(path, sizeof path, path_format, arguments);
  va_end(arguments);

  int fd = open(path, O_WRONLY | O_CLOEXEC);
  if (fd < 0) return false;
  const bool written = write_all(fd, text, strlen(text));
  close_fd(&fd);
  return written;
}

bool write_all(int fd, const char* data, size_t size) {
  while (size > 0) {
    const ssize_t written = write(fd, data, size);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    data += written;
    size -= (size_t)written;
  }
  return true;
}

void read_boot_id(char text[kBootIdSize]) {
  read_text(text, kBootIdSize, "/proc/sys/kernel/random/boot_id");
}

bool set_option(int fd, int level, int name, int value) {
  return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

int get_option(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(fd, level, name, &value, &size) == 0 ? value : -1;
}

pid_t start_child(void) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return child;
}

bool await_child(pid_t child) {
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

void end_child(pid_t* child) {
  if (*child > 0 && kill(*child, SIGKILL) == 0) await_child(*child);
  *child = 0;
}

void close_fd(int* fd) {
  const int cause = errno;
  if (*fd >= 0) close(*fd);
  *fd = -1;
  errno = cause;
}
