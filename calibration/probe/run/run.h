// What both ends know about one run of a trial.
#pragma once

#include <netinet/in.h>

#include "host/cgroup.h"
#include "host/changes.h"
#include "host/device.h"
#include "host/noise.h"
#include "run/control.h"
#include "run/trial.h"

/// How one end reaches one of the lab's networks.
struct route {
  bool made;
  struct error trouble;  ///< At the driver: why it was not.
  int netns;
  struct sockaddr_in local;
  struct sockaddr_in remote;
  pid_t relay;  ///< For tun.
};

/// One end of a session. Datagrams use the addresses and port numbers of the control connection,
/// so a firewall needs one port opened, and every run hashes to the same receive queue.
struct end {
  struct control control;
  struct device device;
  struct changes changes;
  struct sockaddr_in local;
  struct sockaddr_in remote;
  int cpu;  ///< Asked for by the user, or -1.
  bool lab;
  int netns;    ///< In the lab: its own namespace.
  int cgroups;  ///< And /sys/fs/cgroup.
  struct route routes[kNetworks];
};

/// At the reflector.
static inline struct flow flow_of(const struct end* end) {
  return (struct flow){end->remote.sin_addr.s_addr, end->local.sin_port};
}

struct run {
  struct end* end;
  const struct trial* trial;
  uint32_t cookie;
  bool one_clock;               ///< Both ends share a kernel, so one-way times mean something.
  bool checks_path;             ///< It measures nothing, but shows where the datagrams arrive.
  int irq_cpu;                  ///< At the reflector: where the kernel receives, or -1.
  const struct cgroup* cgroup;  ///< At the reflector, under a quota.
};

/// What the driver needs from an end to judge a run. The trace gets more.
struct outcome {
  int64_t packets;   ///< Sent by the driver, or received by the reflector.
  int64_t measured;  ///< Of those, after the warm-up.
  int64_t p50_ns;    ///< 0 if this end takes no latency.
  struct evidence noise;
  int incoming_cpu;  ///< At the driver: where the kernel received the last reply, or -1.
};
