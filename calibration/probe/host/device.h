// The network interface under test, and the ways to ask it things.
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { kMaxIrqs = 512 };

struct device {
  char name[IF_NAMESIZE];
  int index;
  int fd;  ///< A socket for ioctl().
  /// False if /sys belongs to another network namespace, where the name means another interface.
  bool in_sysfs;
  int upper_index;      ///< The interface with the address: this, or a bond or VLAN above it.
  bool one_of_several;  ///< A bond or bridge has other ports, and the flow may use one of those.
  int queue;            ///< The receive queue of the driver's datagrams, or 0 if it is not known.
};

bool device_open(struct device* device, const char* name, struct error* error);
/// These two go down through VLANs, bonds and bridges, and open a port.
bool device_open_port(struct device* device, const char* name, struct error* error);
bool device_open_by_address(struct device* device, struct in_addr address, struct error* error);
/// Changes to another port, and keeps `upper_index`.
bool device_switch_port(struct device* device, int ifindex, struct error* error);
void device_close(struct device* device);

/// These leave the cause of a failure in errno.
bool device_ioctl(const struct device* device, unsigned long command, struct ifreq* request);
bool device_ethtool(const struct device* device, void* command);
bool device_read(const struct device* device, const char* file, char* text, size_t size);

/// `kind` is "rx-" or "tx-".
int device_queues(const struct device* device, const char* kind);
/// Fills in the numbers of its interrupts, in rising order, and returns how many it has.
int device_irqs(const struct device* device, int irqs[kMaxIrqs]);

/// Many drivers reset the link to change a ring or an XDP program.
bool device_await_link(const struct device* device, int64_t deadline, struct error* error);
