#include "session/meet.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/signals.h"
#include "base/util.h"

bool meet_read_token(const char* path, char token[kTokenSize], struct error* error) {
  char text[kTokenSize + 2];
  if (!read_text(text, sizeof text, "%s", path)) return fail_errno(error, "cannot read %s", path);
  const size_t length = strlen(text);
  if (length < 16 || length >= kTokenSize || strcspn(text, " \t\r\n") != length) {
    return fail(error, "%s must hold one word of 16 to %d characters", path, kTokenSize - 1);
  }
  memset(token, 0, kTokenSize);
  memcpy(token, text, length + 1);
  return true;
}

bool meet_parse_address(const char* text, struct sockaddr_in* address, struct error* error) {
  char host[INET_ADDRSTRLEN];
  const size_t length = strcspn(text, ":");
  snprintf(host, sizeof host, "%.*s", (int)length, text);
  int64_t port = 0;
  *address = (struct sockaddr_in){.sin_family = AF_INET};
  if (length >= sizeof host || text[length] != ':' ||
      inet_pton(AF_INET, host, &address->sin_addr) != 1 ||
      !parse_integer(text + length + 1, &port) || port < 1 || port > UINT16_MAX) {
    return fail(error, "'%s' is not an IPv4 address and a port, such as 192.0.2.1:9000", text);
  }
  address->sin_port = htons((uint16_t)port);
  const uint32_t first_byte = ntohl(address->sin_addr.s_addr) >> 24U;
  return (first_byte != 0 && first_byte < 224) ||
         fail(error, "%s is not the address of one host", host);
}

/// Takes the same time wherever they differ.
static bool is_token(const char* offered, const char token[kTokenSize]) {
  char padded[kTokenSize + 1] = {0};
  memcpy(padded, offered, strnlen(offered, kTokenSize));
  unsigned difference = 0;
  for (int i = 0; i < kTokenSize; i++) difference |= (unsigned char)(padded[i] ^ token[i]);
  return difference == 0;
}

static bool admit(struct control* control, const char* token, struct error* error) {
  // A caller that stays silent must not keep the real driver out for long.
  char* line = control_receive(control, 2 * kSecond, error);
  if (!line) return false;
  char* hello = control_match(line, "hello");
  if (!hello) return fail(error, "it is not a driver");
  int64_t version = 0;
  const bool same = parse_integer(control_word(&hello), &version) && version == kProtocolVersion;
  if (is_token(hello, token)) {
    if (same) return control_send(control, error, "welcome");
    fail(error, "the two ends run different versions of the kit");
  } else {
    fail(error, "wrong token");
  }
  struct error ignored;
  control_send(control, &ignored, "error %s", error->text);
  return false;
}

static bool accept_driver(struct end* end, int listener, const char* token, int64_t deadline,
                          struct error* error) {
  while (!stop_signal && now_ns() < deadline) {
    struct pollfd entry = {.fd = listener, .events = POLLIN};
    if (poll(&entry, 1, 100) <= 0) continue;
    socklen_t size = sizeof end->remote;
    const int fd = accept4(listener, (struct sockaddr*)&end->remote, &size, SOCK_CLOEXEC);
    if (fd < 0) continue;
    control_init(&end->control, fd, "the driver", deadline);
    if (admit(&end->control, token, error)) return true;
    say("turned away %s: %s", inet_ntoa(end->remote.sin_addr), error->text);
    close_fd(&end->control.fd);
  }
  return fail(error, stop_signal ? "interrupted" : "no driver came before the time limit");
}

bool meet_driver(struct end* end, const char* token, int64_t deadline, struct error* error) {
  int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  bool ok = listener >= 0 && set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1) &&
            bind(listener, (const struct sockaddr*)&end->local, sizeof end->local) == 0 &&
            listen(listener, 4) == 0;
  if (ok) {
    say("listening on %s:%d", inet_ntoa(end->local.sin_addr), ntohs(end->local.sin_port));
    ok = accept_driver(end, listener, token, deadline, error);
  } else {
    fail_errno(error, "cannot listen on port %d", ntohs(end->local.sin_port));
  }
  close_fd(&listener);
  return ok;
}

static bool connect_within(int fd, const struct sockaddr_in* address, int64_t timeout) {
  if (connect(fd, (const struct sockaddr*)address, sizeof *address) == 0) return true;
  if (errno != EINPROGRESS) return false;
  for (const int64_t end = now_ns() + timeout; !stop_signal && now_ns() < end;) {
    struct pollfd entry = {.fd = fd, .events = POLLOUT};
    if (poll(&entry, 1, 100) <= 0) continue;
    errno = get_option(fd, SOL_SOCKET, SO_ERROR);
    return errno == 0;
  }
  errno = stop_signal ? EINTR : ETIMEDOUT;
  return false;
}

bool meet_reflector(struct end* end, const char* token, struct error* error) {
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  control_init(&end->control, fd, "the reflector", INT64_MAX);
  socklen_t size = sizeof end->local;
  if (fd < 0 || !connect_within(fd, &end->remote, 10 * kSecond) ||
      getsockname(fd, (struct sockaddr*)&end->local, &size) != 0) {
    return fail_errno(error, "cannot reach the reflector");
  }
  return control_send(&end->control, error, "hello %d %s", kProtocolVersion, token) &&
         control_expect(&end->control, "welcome", error);
}
