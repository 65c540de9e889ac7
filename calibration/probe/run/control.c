#include "run/control.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/signals.h"
#include "base/util.h"

void control_init(struct control* control, int fd, const char* peer, int64_t deadline) {
  control->fd = fd;
  control->peer = peer;
  control->deadline = deadline;
  control->filled = 0;
  control->consumed = 0;
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);  // Fails harmlessly on the lab's socket pair.
}

static bool wait_for(const struct control* control, short events, int64_t timeout,
                     struct error* error) {
  const int64_t end = now_ns() + timeout;
  for (;;) {
    if (stop_signal) return fail(error, "interrupted");
    const int64_t now = now_ns();
    if (now >= control->deadline) return fail(error, "the time limit has passed");
    if (now >= end) return fail(error, "%s does not answer", control->peer);
    struct pollfd entry = {.fd = control->fd, .events = events};
    if (poll(&entry, 1, 100) > 0) return true;
  }
}

bool control_send(struct control* control, struct error* error, const char* format, ...) {
  char* line = NULL;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(&line, format, arguments);
  va_end(arguments);
  if (length < 0) return fail(error, "out of memory");

  line[length] = '\n';
  const size_t size = (size_t)length + 1;
  bool ok = true;
  for (size_t done = 0; ok && done < size;) {
    const ssize_t sent = send(control->fd, line + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      done += (size_t)sent;
    } else if (errno == EAGAIN || errno == EINTR) {
      ok = wait_for(control, POLLOUT, 10 * kSecond, error);
    } else {
      ok = fail(error, "%s has gone", control->peer);
    }
  }
  free(line);
  return ok;
}

char* control_receive(struct control* control, int64_t timeout, struct error* error) {
  control->filled -= control->consumed;
  memmove(control->buffer, control->buffer + control->consumed, control->filled);
  control->consumed = 0;

  const int64_t end = now_ns() + timeout;
  char* newline = NULL;
  while (!(newline = memchr(control->buffer, '\n', control->filled))) {
    const size_t room = sizeof control->buffer - control->filled;
    if (room == 0) {
      fail(error, "%s sent too long a line", control->peer);
      return NULL;
    }
    if (!wait_for(control, POLLIN, end - now_ns(), error)) return NULL;
    const ssize_t got = recv(control->fd, control->buffer + control->filled, room, MSG_DONTWAIT);
    if (got > 0) {
      control->filled += (size_t)got;
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
      fail(error, "%s has gone", control->peer);
      return NULL;
    }
  }
  *newline = '\0';
  control->consumed = (size_t)(newline - control->buffer) + 1;
  return control->buffer;
}

char* control_expect(struct control* control, const char* verb, struct error* error) {
  char* line = control_receive(control, kPatience, error);
  if (!line) return NULL;
  char* arguments = control_match(line, verb);
  if (!arguments) control_reject(control, line, error);
  return arguments;
}

bool control_reject(const struct control* control, char* line, struct error* error) {
  const char* reason = control_match(line, "error");
  return reason ? fail(error, "%s says: %s", control->peer, reason)
                : fail(error, "%s does not follow the protocol", control->peer);
}

bool control_pending(const struct control* control) {
  struct pollfd entry = {.fd = control->fd, .events = POLLIN};
  return control->filled > control->consumed || poll(&entry, 1, 0) > 0;
}

char* control_match(char* line, const char* verb) {
  const size_t length = strlen(verb);
  if (strncmp(line, verb, length) != 0) return NULL;
  if (line[length] == ' ') return line + length + 1;
  return line[length] == '\0' ? line + length : NULL;
}

char* control_word(char** rest) {
  char* word = *rest;
  *rest += strcspn(word, " ");
  if (**rest == ' ') *(*rest)++ = '\0';
  return word;
}
