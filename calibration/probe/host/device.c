#include "host/device.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/signals.h"
#include "base/util.h"

static bool sysfs_agrees(const struct device* device) {
  struct ifreq request = {0};
  if (!device_ioctl(device, SIOCGIFHWADDR, &request)) return false;
  const unsigned char* mac = (const unsigned char*)request.ifr_hwaddr.sa_data;
  char expected[18];
  snprintf(expected, sizeof expected, "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
           mac[3], mac[4], mac[5]);
  char text[64];
  int64_t index = 0;
  return read_text(text, sizeof text, "/sys/class/net/%s/address", device->name) &&
         strcmp(text, expected) == 0 &&
         read_text(text, sizeof text, "/sys/class/net/%s/ifindex", device->name) &&
         parse_integer(text, &index) && index == device->index;
}

bool device_open(struct device* device, const char* name, struct error* error) {
  *device = (struct device){.index = (int)if_nametoindex(name), .fd = -1};
  // By way of the index, an address's label such as eth0:1 becomes the interface's own name.
  if (device->index == 0 || !if_indextoname((unsigned)device->index, device->name)) {
    return fail(error, "there is no interface '%s'", name);
  }
  device->fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (device->fd < 0) return fail_errno(error, "cannot open a socket");
  device->in_sysfs = sysfs_agrees(device);
  device->upper_index = device->index;
  return true;
}

bool device_switch_port(struct device* device, int ifindex, struct error* error) {
  const struct device before = *device;
  char name[IF_NAMESIZE] = "";
  if_indextoname((unsigned)ifindex, name);
  device_close(device);
  const bool ok = device_open(device, name, error);
  device->upper_index = before.upper_index;
  device->one_of_several = before.one_of_several;
  return ok;
}

static DIR* open_folder(const struct device* device, const char* folder) {
  char path[128];
  snprintf(path, sizeof path, "/sys/class/net/%s/%s", device->name, folder);
  return device->in_sysfs ? opendir(path) : NULL;
}

/// The index of an interface directly below this one, or 0.
static unsigned find_lower(struct device* device) {
  char active[IF_NAMESIZE + 1];
  if (device_read(device, "bonding/active_slave", active, sizeof active) && active[0]) {
    return if_nametoindex(active);
  }
  DIR* folder = open_folder(device, "");
  if (!folder) return 0;
  unsigned lower = 0;
  for (const struct dirent* entry = NULL; (entry = readdir(folder));) {
    if (strncmp(entry->d_name, "lower_", 6) != 0) continue;
    device->one_of_several |= lower != 0;
    // The oldest, since a bridge's NIC was there before its guests.
    const unsigned index = if_nametoindex(entry->d_name + 6);
    if (lower == 0 || index < lower) lower = index;
  }
  closedir(folder);
  return lower;
}

bool device_open_port(struct device* device, const char* name, struct error* error) {
  bool ok = device_open(device, name, error);
  for (unsigned lower = 0; ok && (lower = find_lower(device)) != 0;) {
    ok = device_switch_port(device, (int)lower, error);
  }
  return ok;
}

bool device_open_by_address(struct device* device, struct in_addr address, struct error* error) {
  struct ifaddrs* all = NULL;
  if (getifaddrs(&all) != 0) return fail_errno(error, "cannot list the interfaces");
  const struct ifaddrs* entry = all;
  while (entry && !(entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET &&
                    ((struct sockaddr_in*)entry->ifa_addr)->sin_addr.s_addr == address.s_addr)) {
    entry = entry->ifa_next;
  }
  const bool ok = entry ? device_open_port(device, entry->ifa_name, error)
                        : fail(error, "no interface has the address %s", inet_ntoa(address));
  freeifaddrs(all);
  return ok;
}

void device_close(struct device* device) { close_fd(&device->fd); }

bool device_ioctl(const struct device* device, unsigned long command, struct ifreq* request) {
  memcpy(request->ifr_name, device->name, sizeof device->name);
  return ioctl(device->fd, command, request) >= 0;
}

bool device_ethtool(const struct device* device, void* command) {
  struct ifreq request = {.ifr_data = command};
  return device_ioctl(device, SIOCETHTOOL, &request);
}

bool device_read(const struct device* device, const char* file, char* text, size_t size) {
  errno = ENODEV;
  return device->in_sysfs && read_text(text, size, "/sys/class/net/%s/%s", device->name, file);
}

int device_queues(const struct device* device, const char* kind) {
  DIR* folder = open_folder(device, "queues");
  if (!folder) return 1;
  int count = 0;
  for (const struct dirent* entry = NULL; (entry = readdir(folder));) {
    count += strncmp(entry->d_name, kind, 3) == 0;
  }
  closedir(folder);
  return count > 0 ? count : 1;
}

static int by_value(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

int device_irqs(const struct device* device, int irqs[kMaxIrqs]) {
  DIR* folder = open_folder(device, "device/msi_irqs");
  if (!folder) folder = open_folder(device, "device/../msi_irqs");  // virtio sits one level down.
  if (!folder) return 0;
  int count = 0;
  for (const struct dirent* entry = NULL; count < kMaxIrqs && (entry = readdir(folder));) {
    int64_t number = 0;
    if (parse_integer(entry->d_name, &number)) irqs[count++] = (int)number;
  }
  closedir(folder);
  qsort(irqs, (size_t)count, sizeof *irqs, by_value);
  return count;
}

bool device_await_link(const struct device* device, int64_t deadline, struct error* error) {
  while (!stop_signal && now_ns() < deadline) {
    struct ethtool_value link = {.cmd = ETHTOOL_GLINK};
    if (!device_ethtool(device, &link) || link.data) return true;
    sleep_ns(20 * kMs);
  }
  return fail(error, "the link did not come back");
}
