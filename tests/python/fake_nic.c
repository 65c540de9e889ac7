// Linked into a copy of the probe kit with --wrap, this puts fake_nic.py in the place of a NIC's
// driver. A file under ./fake hides the real one of /sys or /proc. Packets still cross a veth pair.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#endif
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/bpf.h>
#include <linux/ethtool.h>
#include <linux/if_xdp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
#define WRAP(name) extern __typeof__(name) __real_##name, __wrap_##name
WRAP(ioctl);
WRAP(open);
WRAP(opendir);
WRAP(close);
WRAP(syscall);
WRAP(bind);
WRAP(setsockopt);
WRAP(getsockopt);
WRAP(sched_getaffinity);
WRAP(sched_setaffinity);
WRAP(sched_getcpu);

enum { kCpus = 16 };
static int xdp_link = -1;
static int pinned_to;

/// Sends a line and the data. The answer is an errno and the new data.
static int ask(const char* verb, const char* interface, void* data, size_t size) {
  char message[1024];
  const size_t head = (size_t)sprintf(message, "%s %s\n", verb, interface);
  memcpy(message + head, data, size);
  const struct sockaddr_un address = {AF_UNIX, "fake/socket"};
  const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (connect(fd, (const struct sockaddr*)&address, sizeof address) != 0) _exit(70);
  send(fd, message, head + size, 0);
  while (recv(fd, message, sizeof message, 0) < 0) continue;
  __real_close(fd);
  memcpy(data, message + 1, size);
  errno = (unsigned char)message[0];
  return errno ? -1 : 0;
}

static size_t size_of(unsigned command) {
  switch (command) {
    case ETHTOOL_GRINGPARAM:
    case ETHTOOL_SRINGPARAM:
      return sizeof(struct ethtool_ringparam);
    case ETHTOOL_GCOALESCE:
    case ETHTOOL_SCOALESCE:
      return sizeof(struct ethtool_coalesce);
    case ETHTOOL_PERQUEUE:
      return sizeof(struct ethtool_per_queue_op) + sizeof(struct ethtool_coalesce);
    default:
      return 0;
  }
}

int __wrap_ioctl(int fd, unsigned long command, ...) {
  va_list rest;
  va_start(rest, command);
  struct ifreq* request = va_arg(rest, struct ifreq*);
  va_end(rest);
  const size_t size = command == SIOCETHTOOL ? size_of(*(unsigned*)request->ifr_data) : 0;
  return size ? ask("ethtool", request->ifr_name, request->ifr_data, size)
              : __real_ioctl(fd, command, request);
}

static const char* hidden(const char* path) {
  static char fake[PATH_MAX];
  snprintf(fake, sizeof fake, "fake%s", path);
  // An interface's own folder is always the real one, which lists the interfaces below it.
  return path[0] == '/' && path[strlen(path) - 1] != '/' && access(fake, F_OK) == 0 ? fake : path;
}

int __wrap_open(const char* path, int flags, ...) {
  const char* found = hidden(path);
  // Real interrupts are the machine's, and no test's to move.
  if (found == path && strncmp(path, "/proc/irq/", 10) == 0) return __real_open("", flags);
  return __real_open(found, flags | (found != path && (flags & O_WRONLY) ? O_TRUNC : 0), 0600);
}

DIR* __wrap_opendir(const char* path) { return __real_opendir(hidden(path)); }

long __wrap_syscall(long number, ...) {
  if (number != SYS_bpf) return __real_syscall(number);
  va_list rest;
  va_start(rest, number);
  const int command = va_arg(rest, int);
  void* attributes = va_arg(rest, void*);
  va_end(rest);
  const long result = __real_syscall(number, command, attributes, sizeof(union bpf_attr));
  if (command == BPF_LINK_CREATE && result >= 0) {
    xdp_link = (int)result;
    ask("xdp", "eth0", &(int){1}, sizeof(int));
  }
  return result;
}

int __wrap_close(int fd) {
  const int result = __real_close(fd);
  if (fd == xdp_link) {
    xdp_link = -1;
    ask("xdp", "eth0", &(int){0}, sizeof(int));
  }
  return result;
}

/// veth has no zero-copy mode.
int __wrap_bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  if (address.__sockaddr__->sa_family != AF_XDP) return __real_bind(fd, address, size);
  struct sockaddr_xdp copying = *(const struct sockaddr_xdp*)address.__sockaddr__;
  copying.sxdp_flags = XDP_COPY;
  return __real_bind(fd, (const struct sockaddr*)&copying, size);
}

int __wrap_setsockopt(int fd, int level, int name, const void* value, socklen_t size) {
  if (level == SOL_XDP && name == XDP_UMEM_REG) {
    const struct xdp_umem_reg* umem = value;
    ask("frames", "eth0", &(int){(int)(umem->len / umem->chunk_size)}, sizeof(int));
  }
  return __real_setsockopt(fd, level, name, value, size);
}

int __wrap_getsockopt(int fd, int level, int name, void* value, socklen_t* size) {
  const int result = __real_getsockopt(fd, level, name, value, size);
  const bool received = level == SOL_SOCKET && name == SO_INCOMING_CPU && *(int*)value >= 0;
  return received ? ask("irq_cpu", "eth0", value, sizeof(int)) : result;
}

int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t* set) {
  (void)pid;
  CPU_ZERO_S(size, set);
  for (size_t cpu = 0; cpu < kCpus; cpu++) CPU_SET(cpu, set);
  return 0;
}

int __wrap_sched_setaffinity(pid_t pid, size_t size, const cpu_set_t* set) {
  (void)pid;
  for (pinned_to = 0; !CPU_ISSET_S((size_t)pinned_to, size, set);) pinned_to++;
  return 0;
}

int __wrap_sched_getcpu(void) { return pinned_to; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
