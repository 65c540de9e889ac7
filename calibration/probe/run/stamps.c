#include "run/stamps.h"

#include <linux/errqueue.h>
#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/samples.h"
#include "base/util.h"

enum stage { kCallToQdisc, kQdiscToDriver, kStackToReturn, kPortToPort, kStageCount };
enum { kSlots = 64 };

static const char* const kStageNames[kStageCount] = {"call_to_qdisc", "qdisc_to_driver",
                                                     "stack_to_return", "port_to_port"};
static const unsigned kHardware =
    SOF_TIMESTAMPING_TX_HARDWARE | SOF_TIMESTAMPING_RX_HARDWARE | SOF_TIMESTAMPING_RAW_HARDWARE;

// A request and its reply. The NIC's clock is not the system's, so its two stamps are compared
// only with each other: the round trip at the driver's port, the turnaround at the reflector's.
struct exchange {
  int64_t call;
  int64_t qdisc;
  int64_t port_out;
  int64_t port_in;
};

struct stamps {
  int fd;
  const char* no_hardware;  ///< Why not, or NULL.
  bool sends_first;
  uint32_t sends;
  uint32_t receives;
  struct exchange exchanges[kSlots];  ///< By the number of the send, as the kernel counts too.
  struct samples stages[kStageCount];
};

static bool nic_has_stamps(const struct device* device) {
  struct ethtool_ts_info info = {.cmd = ETHTOOL_GET_TS_INFO};
  return device_ethtool(device, &info) && (info.so_timestamping & kHardware) == kHardware &&
         (info.rx_filters & (1U << HWTSTAMP_FILTER_ALL)) != 0;
}

static void format_hardware_on(char text[kKnobTextSize]) {
  snprintf(text, kKnobTextSize, "%d,%d", HWTSTAMP_TX_ON, HWTSTAMP_FILTER_ALL);
}

void stamps_want_hardware(const struct end* end, struct wanted* wanted) {
  if (end->changes.allowed && nic_has_stamps(&end->device)) {
    format_hardware_on(wanted->values[kKnobHardwareStamps]);
  }
}

static const char* why_no_hardware(const struct device* device) {
  if (!nic_has_stamps(device)) return "the NIC cannot stamp every packet";
  char on[kKnobTextSize];
  struct setting current = {.knob = kKnobHardwareStamps};
  struct error error;
  format_hardware_on(on);
  const bool is_on = knob_get(device, &current, &error) && strcmp(current.value, on) == 0;
  return is_on ? NULL : "turning hardware stamps on needs --allow-changes";
}

struct stamps* stamps_open(int fd, const struct run* run, struct error* error) {
  struct stamps* stamps = calloc(1, sizeof *stamps);
  if (!stamps) {
    fail(error, "out of memory");
    return NULL;
  }
  stamps->fd = fd;
  stamps->no_hardware = why_no_hardware(&run->end->device);
  unsigned flags = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_TX_SOFTWARE |
                   SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE |
                   SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY;
  if (!stamps->no_hardware) flags |= kHardware | SOF_TIMESTAMPING_OPT_TX_SWHW;
  bool ok = set_option(fd, SOL_SOCKET, SO_TIMESTAMPING, (int)flags);
  for (int i = 0; ok && i < kStageCount; i++) {
    ok = samples_reserve(&stamps->stages[i], trial_samples(run->trial));
  }
  if (ok) return stamps;
  fail_errno(error, "SO_TIMESTAMPING");
  stamps_close(stamps);
  return NULL;
}

void stamps_close(struct stamps* stamps) {
  if (!stamps) return;
  for (int i = 0; i < kStageCount; i++) samples_free(&stamps->stages[i]);
  free(stamps);
}

struct notice {
  int64_t software;
  int64_t hardware;
  struct sock_extended_err about;
};

static ssize_t receive_notice(int fd, struct iovec* buffer, int flags, struct notice* notice) {
  union {
    struct cmsghdr align;
    char bytes[256];
  } control;
  struct msghdr message = {.msg_iov = buffer,
                           .msg_iovlen = buffer != NULL,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  *notice = (struct notice){0};
  const ssize_t size = recvmsg(fd, &message, flags);
  if (size < 0) return size;
  for (struct cmsghdr* c = CMSG_FIRSTHDR(&message); c; c = CMSG_NXTHDR(&message, c)) {
    if (c->cmsg_level == SOL_SOCKET && c->cmsg_type == SCM_TIMESTAMPING) {
      struct scm_timestamping times;
      memcpy(&times, CMSG_DATA(c), sizeof times);
      notice->software = to_ns(times.ts[0]);
      notice->hardware = to_ns(times.ts[2]);
    } else if (c->cmsg_level == SOL_IP && c->cmsg_type == IP_RECVERR) {
      memcpy(&notice->about, CMSG_DATA(c), sizeof notice->about);
    }
  }
  return size;
}

static void pair_ports(struct stamps* stamps, struct exchange* exchange) {
  if (!exchange->port_in || !exchange->port_out) return;
  samples_add(&stamps->stages[kPortToPort], llabs(exchange->port_in - exchange->port_out));
  exchange->port_in = exchange->port_out = 0;
}

static void collect_sent(struct stamps* stamps) {
  struct notice notice;
  while (receive_notice(stamps->fd, NULL, MSG_ERRQUEUE | MSG_DONTWAIT, &notice) >= 0) {
    struct exchange* exchange = &stamps->exchanges[notice.about.ee_data % kSlots];
    if (notice.hardware) {
      exchange->port_out = notice.hardware;
      pair_ports(stamps, exchange);
    } else if (notice.about.ee_info == SCM_TSTAMP_SCHED) {
      exchange->qdisc = notice.software;
      samples_add(&stamps->stages[kCallToQdisc], notice.software - exchange->call);
    } else if (exchange->qdisc) {
      samples_add(&stamps->stages[kQdiscToDriver], notice.software - exchange->qdisc);
    }
  }
}

ssize_t stamps_send(struct stamps* stamps, const void* data, size_t size) {
  if (stamps->receives == 0) stamps->sends_first = true;
  stamps->exchanges[(stamps->sends + 1) % kSlots] = (struct exchange){0};
  // Software stamps are in CLOCK_REALTIME.
  stamps->exchanges[stamps->sends % kSlots].call = clock_ns(CLOCK_REALTIME);
  const ssize_t sent = send(stamps->fd, data, size, 0);
  if (sent >= 0) stamps->sends++;
  collect_sent(stamps);
  return sent;
}

ssize_t stamps_receive(struct stamps* stamps, struct iovec* buffer, int flags) {
  struct notice notice;
  const ssize_t size = receive_notice(stamps->fd, buffer, flags, &notice);
  if (size < 0) return size;
  if (notice.software) {
    samples_add(&stamps->stages[kStackToReturn], clock_ns(CLOCK_REALTIME) - notice.software);
  }
  stamps->receives++;
  struct exchange* exchange = &stamps->exchanges[(stamps->sends - stamps->sends_first) % kSlots];
  exchange->port_in = notice.hardware;
  pair_ports(stamps, exchange);
  return size;
}

void stamps_write(struct stamps* stamps, struct json* json) {
  json_object(json, "stages_ns");
  for (int i = 0; i < kStageCount; i++) {
    const char* missing = i == kPortToPort ? stamps->no_hardware : NULL;
    if (!missing && stamps->stages[i].count == 0) missing = "no such stamp came";
    if (missing) {
      json_skipped(json, kStageNames[i], missing);
    } else {
      samples_write(&stamps->stages[i], json, kStageNames[i]);
    }
  }
  json_end_object(json);
}
