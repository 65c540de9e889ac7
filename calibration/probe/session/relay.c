#include "session/relay.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/util.h"

static bool pass(const struct pollfd* from, int to) {
  char packet[2048];
  const ssize_t size = from->revents ? read(from->fd, packet, sizeof packet) : 0;
  return size > 0 && write(to, packet, (size_t)size) == size;
}

bool relay_start(struct sockaddr_in local, struct sockaddr_in remote, pid_t* relay,
                 struct error* error) {
  int tun = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
  int udp = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  struct ifreq request = {.ifr_name = "tun0", .ifr_flags = IFF_TUN | IFF_NO_PI};
  const bool opened = tun >= 0 && udp >= 0 && ioctl(tun, TUNSETIFF, &request) == 0 &&
                      bind(udp, (const struct sockaddr*)&local, sizeof local) == 0 &&
                      connect(udp, (const struct sockaddr*)&remote, sizeof remote) == 0;
  *relay = opened ? start_child() : -1;
  if (*relay == 0) {
    struct pollfd ends[2] = {{.fd = udp, .events = POLLIN}, {.fd = tun, .events = POLLIN}};
    for (;;) {
      if (poll(ends, 2, -1) <= 0) continue;
      pass(&ends[0], tun);
      pass(&ends[1], udp);
    }
  }
  const bool ok = *relay > 0 || fail_errno(error, "cannot start a relay on tun");
  close_fd(&tun);
  close_fd(&udp);
  return ok;
}
