#include "session/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

// Within a probe one thing varies, so that the cost which depends on it stands out.
static const char* const kBuiltIn[] = {
    "syscall kind=syscall",
    "machine kind=machine duration_ms=200",

    // A full socket is drained: the cost of a call, of a packet and of a byte, with no waiting.
    "drain kind=hold count=128 so_rcvbuf=212992",
    "drain kind=hold count=128 so_rcvbuf=212992 batch=32",
    "drain kind=hold count=128 so_rcvbuf=212992 batch=32 payload=1472",

    "capacity kind=hold count=600 pattern=constant rate=100000",
    "capacity kind=hold count=600 pattern=constant rate=100000 payload=512 so_rcvbuf=65536",
    "capacity kind=hold count=600 pattern=constant rate=100000 payload=1472",

    "flood",
    "flood payload=1472",
    "flood wait=spin payload=18",
    "flood wait=spin payload=1472",
    "batch batch=32 send_batch=32",

    // The reader sets the rate, and the socket stays full.
    "overload work_ns=10000 warmup_ms=15",
    "overload work_ns=10000 warmup_ms=15 batch=32",
    "overload pattern=constant rate=100000 work_ns=20000 warmup_ms=15",

    "bytes pattern=constant rate=50000 wait=spin",
    "bytes pattern=constant rate=50000 wait=spin payload=1472",

    "idle_gap pattern=constant rate=1000 duration_ms=50",
    "idle_gap pattern=constant rate=4000",
    "idle_gap pattern=constant rate=10000",
    "idle_gap pattern=constant rate=50000",
    "idle_gap pattern=constant rate=100000",
    "idle_gap kind=echo pattern=constant rate=1000 duration_ms=50",
    "idle_gap kind=echo pattern=constant rate=10000",
    "epoll pattern=constant rate=50000 wait=epoll",

    "placement kind=echo",
    "placement kind=echo same_core=1",
    "placement kind=echo same_core=1 payload=1472",
    "placement kind=echo wait=spin",
    "placement kind=echo wait=spin payload=1472",
    "placement kind=echo wait=epoll",

    "busy_poll pattern=constant rate=50000 busy_poll_us=200",
    "busy_poll kind=echo busy_poll_us=200",

    ("deferral pattern=poisson rate=50000 wait=spin napi_defer_hard_irqs=100 "
     "gro_flush_timeout=20000"),
    "deferral pattern=poisson rate=50000 napi_defer_hard_irqs=100 gro_flush_timeout=200000",
    "deferral wait=spin napi_defer_hard_irqs=100 gro_flush_timeout=100000",
    ("deferral pattern=poisson rate=50000 busy_poll_us=200 napi_defer_hard_irqs=100 "
     "gro_flush_timeout=200000"),

    "rps pattern=constant rate=50000 rps=1 wait=spin",
    "rps pattern=constant rate=50000 rps=1",

    "packet_socket pattern=constant rate=50000 wait=spin socket=packet_v2",
    "packet_socket pattern=poisson rate=50000 socket=packet_v3",
    "af_xdp pattern=constant rate=50000 wait=spin socket=xdp_copy",
    "af_xdp pattern=constant rate=50000 wait=spin socket=xdp_zerocopy",
    "msg_zerocopy wait=spin payload=1472 zerocopy=1",

    "coalescing kind=echo rx_usecs=0",
    "coalescing kind=echo rx_usecs=50",
    "coalescing pattern=poisson rate=200000 rx_usecs=20",
    "coalescing pattern=poisson rate=200000 rx_usecs=100",
    "ring_size send_batch=32 batch=32 rx_ring=256",
    "ring_size send_batch=32 batch=32 rx_ring=4096",

// A flood is long, since a sender and its relay take turns of some milliseconds.
#define HOP(network)                                                              \
  "hop kind=echo same_core=1 network=" network, "hop kind=echo network=" network, \
      "hop warmup_ms=20 duration_ms=80 network=" network
    HOP("conntrack"),
    HOP("macvlan"),
    HOP("bridge"),
    HOP("nat"),
    HOP("vxlan"),
    HOP("tun"),
#undef HOP

    // The sender sets the rate, but for the last two. A reader that spins needs no waking.
    "gso wait=spin udp_segment=1 send_batch=4 batch=64",
    "gso wait=spin udp_segment=1 send_batch=32 batch=64 payload=1400",
    "gro wait=spin udp_segment=1 udp_gro=1 send_batch=4",
    "gro wait=spin udp_segment=1 udp_gro=1 send_batch=32 payload=1400",
    "io_uring wait=spin io_uring=1",
    "io_uring wait=spin io_uring=1 send_batch=32 payload=1400",
    "io_uring wait=spin io_uring=1 send_batch=32 work_ns=8000 warmup_ms=15",
    "io_uring wait=spin io_uring=1 send_batch=32 work_ns=8000 warmup_ms=15 batch=32",

    // Watching costs time, so these are kept apart from the rest.
    "stages kind=echo wait=spin stamps=1",
    "stages kind=echo stamps=1",
    "polls pattern=poisson rate=50000 tracepoints=1",
    ("polls pattern=poisson rate=50000 tracepoints=1 napi_defer_hard_irqs=100 "
     "gro_flush_timeout=200000"),
};

static bool add(struct plan* plan, const char* line, struct error* error) {
  if (plan->count == kMaxTrials) return fail(error, "a plan holds at most %d trials", kMaxTrials);
  return trial_parse(&plan->trials[plan->count++], line, error);
}

bool plan_read(struct plan* plan, FILE* file, const char* path, struct error* error) {
  static const char kByteOrderMark[] = "\xEF\xBB\xBF";
  plan->count = 0;
  char line[kTrialTextSize];
  bool ok = true;
  for (int number = 1; ok && fgets(line, sizeof line, file); number++) {
    if (strlen(line) == sizeof line - 1) {
      ok = fail(error, "the line is too long");
    } else if (!strchr(line, '\n') && !feof(file)) {
      ok = fail(error, "this is not text in UTF-8");
    } else if (number > kMaxLines) {
      ok = fail(error, "a plan holds at most %d lines", kMaxLines);
    }
    char* text = line + (strncmp(line, kByteOrderMark, 3) == 0 ? 3 : 0);
    text[strcspn(text, "#")] = '\0';
    if (ok && text[strspn(text, " \t\r\n")] != '\0') ok = add(plan, text, error);
    if (!ok) fail(error, "%s:%d: %s", path, number, error->text);
  }
  return ok && (plan->count > 0 || fail(error, "%s holds no trial", path));
}

bool plan_load(struct plan* plan, const char* path, struct error* error) {
  if (path) {
    FILE* file = fopen(path, "re");
    if (!file) return fail_errno(error, "cannot read %s", path);
    const bool ok = plan_read(plan, file, path, error);
    fclose(file);
    return ok;
  }
  plan->count = 0;
  for (size_t i = 0; i < COUNT_OF(kBuiltIn); i++) {
    if (!add(plan, kBuiltIn[i], error)) return false;
  }
  return true;
}

void plan_leave_out_lab(struct plan* plan) {
  int kept = 0;
  for (int i = 0; i < plan->count; i++) {
    if (!trial_needs_lab(&plan->trials[i])) plan->trials[kept++] = plan->trials[i];
  }
  plan->count = kept;
}

void plan_shorten(struct plan* plan) {
  for (int i = 0; i < plan->count; i++) {
    struct trial* trial = &plan->trials[i];
    if (trial->kind != kHold) trial->duration_ms = (trial->duration_ms + 1) / 2;
  }
}
