// The network interface under test, and the ways to ask it things.
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stddef.h>

#include "base/error.h"

enum { kMaxIrqs = 512 };

struct device {
  char name[IF_NAMESIZE];
  int index;
  int fd;  ///< A socket for ioctl().
  /// False if /sys belongs to another network namespace, where the name means another interface.
  bool in_sysfs;
};

bool device_open(struct device* device, const char* name, struct error* error);
bool device_open_by_address(struct device* device, struct in_addr address, struct error* error);
void device_close(struct device* device);

/// These leave the cause of a failure in errno.
bool device_ioctl(const struct device* device, unsigned long command, struct ifreq* request);
bool device_ethtool(const struct device* device, void* command);
bool device_read(const struct device* device, const char* file, char* text, size_t size);
bool device_write(const struct device* device, const char* file, const char* text);

int device_rx_queues(const struct device* device);
/// Fills in the numbers of its interrupts, and returns how many it has.
int device_irqs(const struct device* device, int irqs[kMaxIrqs]);

/// Many drivers reset the link to change a ring or an XDP program.
bool device_await_link(const struct device* device, struct error* error);
