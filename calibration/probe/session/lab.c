#include "session/lab.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/ethtool.h>
#include <net/if_arp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/signals.h"
#include "base/util.h"
#include "host/netlink.h"
#include "session/reflector.h"

struct side {
  struct veth_end veth;
  uint32_t address;
};

// 198.18.0.0/15 is set aside for benchmarks (RFC 2544).
static const struct side kDriver = {{"driver0", {2, 0, 0, 0, 0, 1}}, 0xc6120001};
static const struct side kReflector = {{"reflector0", {2, 0, 0, 0, 0, 2}}, 0xc6120002};

static struct sockaddr_in address_of(const struct side* side) {
  return (struct sockaddr_in){
      .sin_family = AF_INET, .sin_port = htons(9000), .sin_addr.s_addr = htonl(side->address)};
}

static bool enter_namespace(struct error* error) {
  if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0) {
    return fail_errno(error, "--lab needs root, to make network namespaces");
  }
  // /sys shows the interfaces of whoever mounted it. Private first, so that the host sees nothing.
  if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
      mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0) {
    return fail_errno(error, "cannot mount the lab's own /sys");
  }
  // Keeps IPv6's start-up packets out of the counts. The setting is this namespace's own.
  write_text("1", "/proc/sys/net/ipv6/conf/default/disable_ipv6");
  return true;
}

static bool configure(struct end* end, const struct side* self, const struct side* other,
                      struct error* error) {
  struct device* device = &end->device;
  if (!device_open(device, self->veth.name, error)) return false;
  end->local = address_of(self);
  end->remote = address_of(other);

  struct ifreq address = {0};
  memcpy(&address.ifr_addr, &end->local, sizeof end->local);
  struct arpreq neighbour = {.arp_ha.sa_family = ARPHRD_ETHER, .arp_flags = ATF_PERM | ATF_COM};
  memcpy(&neighbour.arp_pa, &end->remote, sizeof end->remote);
  memcpy(neighbour.arp_ha.sa_data, other->veth.mac, kMacSize);
  memcpy(neighbour.arp_dev, device->name, sizeof device->name);
  // veth uses NAPI only with GRO on at the receiver and TSO off at the sender.
  const bool ok = device_ethtool(device, &(struct ethtool_value){ETHTOOL_SGRO, 1}) &&
                  device_ethtool(device, &(struct ethtool_value){ETHTOOL_STSO, 0}) &&
                  device_ioctl(device, SIOCSIFADDR, &address) &&
                  device_ioctl(device, SIOCSIFFLAGS, &(struct ifreq){.ifr_flags = IFF_UP}) &&
                  ioctl(device->fd, SIOCSARP, &neighbour) == 0;
  if (!ok) return fail_errno(error, "cannot configure the veth pair");
  return changes_begin(&end->changes, device, NULL, true, error);
}

static int be_reflector(struct end* end, int fd) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signals_install();  // A child does not inherit the heartbeat.
  struct control* control = &end->control;
  control_init(control, fd, "the driver", INT64_MAX);
  struct error error;
  if (enter_namespace(&error) && control_send(control, &error, "apart") &&
      control_expect(control, "paired", &error) && configure(end, &kReflector, &kDriver, &error) &&
      control_send(control, &error, "up")) {
    return !reflector_serve(end, &error);
  }
  struct error ignored;
  control_send(control, &ignored, "error %s", error.text);
  return 1;
}

bool lab_open(struct end* end, pid_t* reflector, struct error* error) {
  *reflector = -1;
  if (!enter_namespace(error)) return false;
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
    return fail_errno(error, "cannot make a socket pair");
  }
  *reflector = fork();
  if (*reflector == 0) {
    close_fd(&pair[0]);
    end->cpu = -1;
    _exit(be_reflector(end, pair[1]));
  }
  close_fd(&pair[1]);
  struct control* control = &end->control;
  control_init(control, pair[0], "the reflector", INT64_MAX);
  if (*reflector < 0) return fail_errno(error, "cannot start the reflector");
  return control_expect(control, "apart", error) &&
         netlink_add_veth(&kDriver.veth, &kReflector.veth, *reflector, error) &&
         control_send(control, error, "paired") && control_expect(control, "up", error) &&
         configure(end, &kDriver, &kReflector, error);
}

void lab_close(struct end* end, pid_t reflector) {
  close_fd(&end->control.fd);
  if (reflector <= 0) return;
  kill(reflector, SIGKILL);  // It holds nothing that outlives it.
  while (waitpid(reflector, NULL, 0) < 0 && errno == EINTR) continue;
}
