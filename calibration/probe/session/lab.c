#include "session/lab.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if_arp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/signals.h"
#include "base/util.h"
#include "host/netlink.h"
#include "session/networks.h"
#include "session/reflector.h"
#include "session/wire.h"

struct side {
  struct veth_end veth;
  int number;
};

static const struct side kDriver = {{"driver0", {2, 0, 0, 0, 0, 1}}, 1};
static const struct side kReflector = {{"reflector0", {2, 0, 0, 0, 0, 2}}, 2};

static struct route far_routes[kNetworks];

static bool enter_namespace(struct end* end, struct error* error) {
  if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0) {
    return fail_errno(error, "--lab needs root, to make network namespaces");
  }
  // /sys shows the interfaces of whoever mounted it. Private first, so that the host sees nothing.
  if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
      mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0) {
    return fail_errno(error, "cannot mount the lab's own /sys");
  }
  wire_silence_ipv6();
  end->lab = true;
  end->netns = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
  return end->netns >= 0 || fail_errno(error, "cannot open the lab's namespace");
}

static bool configure(struct end* end, const struct side* self, const struct side* other,
                      struct error* error) {
  struct device* device = &end->device;
  if (!device_open(device, self->veth.name, error) || !wire_use_napi(device, error)) return false;
  end->local = wire_address(18, self->number);
  end->remote = wire_address(18, other->number);

  struct ifreq address = {0};
  memcpy(&address.ifr_addr, &end->local, sizeof end->local);
  struct arpreq neighbour = {.arp_ha.sa_family = ARPHRD_ETHER, .arp_flags = ATF_PERM | ATF_COM};
  memcpy(&neighbour.arp_pa, &end->remote, sizeof end->remote);
  memcpy(neighbour.arp_ha.sa_data, other->veth.mac, kMacSize);
  memcpy(neighbour.arp_dev, device->name, sizeof device->name);
  const bool ok = device_ioctl(device, SIOCSIFADDR, &address) &&
                  device_ioctl(device, SIOCSIFFLAGS, &(struct ifreq){.ifr_flags = IFF_UP}) &&
                  ioctl(device->fd, SIOCSARP, &neighbour) == 0;
  if (!ok) return fail_errno(error, "cannot configure the veth pair");
  return changes_begin(&end->changes, device, NULL, true, error);
}

static int be_reflector(struct end* end, int fd) {
  signals_install();  // A child does not inherit the heartbeat.
  struct control* control = &end->control;
  control_init(control, fd, "the driver", INT64_MAX);
  struct error error;
  if (enter_namespace(end, &error) && control_send(control, &error, "apart") &&
      control_expect(control, "paired", &error) && configure(end, &kReflector, &kDriver, &error) &&
      control_send(control, &error, "up")) {
    return !reflector_serve(end, &error);
  }
  struct error ignored;
  control_send(control, &ignored, "error %s", error.text);
  return 1;
}

bool lab_open(struct end* end, const struct plan* plan, pid_t* reflector, struct error* error) {
  *reflector = -1;
  end->cgroups = open("/sys/fs/cgroup", O_PATH | O_CLOEXEC);
  if (!enter_namespace(end, error) ||
      !networks_make(plan, end->netns, end->routes, far_routes, error)) {
    return false;
  }
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
    return fail_errno(error, "cannot make a socket pair");
  }
  *reflector = start_child();
  if (*reflector == 0) {
    close_fd(&pair[0]);
    end->cpu = -1;
    memcpy(end->routes, far_routes, sizeof far_routes);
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
  // The reflector ends when it is hung up on, and may first have a cgroup to remove.
  close_fd(&end->control.fd);
  if (reflector > 0) await_child(reflector);
  end_child(&end->routes[kTun].relay);
  end_child(&far_routes[kTun].relay);
}
