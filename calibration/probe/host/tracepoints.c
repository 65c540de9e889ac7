#include "host/tracepoints.h"

#include <sys/socket.h>

#include "base/util.h"
#include "host/bpf.h"
#include "host/btf.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

// The first argument of each points to a structure with a `dev` member.
static const struct {
  const char* name;
  const char* structure;
  const char* sum;  ///< What the total of its second argument is called, if that is a number.
} kTracepoints[kTracepointCount] = {
    {"napi_poll", "napi_struct", "napi_poll_work"},
    {"napi_gro_receive_entry", "sk_buff", NULL},
    {"netif_receive_skb", "sk_buff", NULL},
    {"net_dev_start_xmit", "sk_buff", NULL},
};

struct tally {
  int64_t hits;
  int64_t sum;
};

// An index names an interface only within its namespace, so a program checks both.
struct filter {
  int ifindex;
  uint64_t net_cookie;
  int ifindex_offset;
  int net_offset;
  int cookie_offset;
};

/// dst = *(base + offset), for a kernel pointer. A failed read gives 0.
static void emit_read(struct program* p, int dst, int base, int offset, int size) {
  bpf_emit(p, BPF_ALU64 | BPF_MOV | BPF_X, kR3, base, 0, 0);
  bpf_emit(p, kAddConstant, kR3, 0, 0, offset);
  bpf_emit(p, BPF_ALU64 | BPF_MOV | BPF_X, kR1, kFrame, 0, 0);
  bpf_emit(p, kAddConstant, kR1, 0, 0, -8);
  bpf_emit(p, BPF_ALU64 | BPF_MOV | BPF_K, kR2, 0, 0, size);
  bpf_emit(p, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel);
  bpf_emit(p, BPF_LDX | BPF_MEM | (size == 8 ? BPF_DW : BPF_W), dst, kFrame, -8, 0);
}

/// Leaves unless the net_device in R7 is ours.
static void emit_filter(struct program* p, const struct filter* filter) {
  emit_read(p, kR8, kR7, filter->ifindex_offset, 4);
  bpf_emit_leave_if(p, BPF_JNE, kR8, filter->ifindex);
  emit_read(p, kR8, kR7, filter->net_offset, 8);
  emit_read(p, kR8, kR8, filter->cookie_offset, 8);
  bpf_emit(p, kLoadConstant64, kR1, 0, 0, (int32_t)filter->net_cookie);
  bpf_emit(p, 0, 0, 0, 0, (int32_t)(filter->net_cookie >> 32U));
  bpf_emit_leave_if(p, BPF_JNE | BPF_X, kR8, kR1);
}

static int load_counter(int which, int dev_offset, const struct filter* filter, int map_fd) {
  struct program p = {0};
  bpf_emit(&p, BPF_ALU64 | BPF_MOV | BPF_X, kR6, kR1, 0, 0);
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_DW, kR7, kR6, 0, 0);
  emit_read(&p, kR7, kR7, dev_offset, 8);
  emit_filter(&p, filter);

  bpf_emit(&p, BPF_ST | BPF_MEM | BPF_W, kFrame, 0, -8, which);
  bpf_emit_map(&p, kR1, map_fd);
  bpf_emit(&p, BPF_ALU64 | BPF_MOV | BPF_X, kR2, kFrame, 0, 0);
  bpf_emit(&p, kAddConstant, kR2, 0, 0, -8);
  bpf_emit(&p, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem);
  bpf_emit_leave_if(&p, BPF_JEQ, kR0, 0);
  bpf_emit(&p, BPF_ALU64 | BPF_MOV | BPF_K, kR1, 0, 0, 1);
  bpf_emit(&p, BPF_STX | BPF_XADD | BPF_DW, kR0, kR1, offsetof(struct tally, hits), 0);
  if (kTracepoints[which].sum) {
    bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_DW, kR1, kR6, 8, 0);
    bpf_emit(&p, BPF_STX | BPF_XADD | BPF_DW, kR0, kR1, offsetof(struct tally, sum), 0);
  }
  bpf_emit_end(&p, 0);
  return bpf_load(&p, BPF_PROG_TYPE_RAW_TRACEPOINT);
}

static bool attach_all(struct tracepoints* tracepoints, const struct device* device,
                       const struct btf* btf, struct error* error) {
  struct filter filter = {
      .ifindex = device->index,
      .ifindex_offset = btf_offset(btf, "net_device", "ifindex"),
      .net_offset = btf_offset(btf, "net_device", "nd_net"),
      .cookie_offset = btf_offset(btf, "net", "net_cookie"),
  };
  socklen_t size = sizeof filter.net_cookie;
  if (filter.ifindex_offset < 0 || filter.net_offset < 0 || filter.cookie_offset < 0 ||
      getsockopt(device->fd, SOL_SOCKET, SO_NETNS_COOKIE, &filter.net_cookie, &size) != 0) {
    return fail(error, "this kernel gives no way to tell our interface's events from others");
  }
  tracepoints->map_fd = bpf_map_new(BPF_MAP_TYPE_ARRAY, sizeof(struct tally), kTracepointCount);
  if (tracepoints->map_fd < 0) return fail_errno(error, "cannot make a BPF map");

  for (int i = 0; i < kTracepointCount; i++) {
    const char* name = kTracepoints[i].name;
    const int dev_offset = btf_offset(btf, kTracepoints[i].structure, "dev");
    if (dev_offset < 0) return fail(error, "%s does not name its device", name);
    int program = load_counter(i, dev_offset, &filter, tracepoints->map_fd);
    if (program >= 0) tracepoints->links[i] = bpf_attach_tracepoint(program, name);
    close_fd(&program);
    if (tracepoints->links[i] < 0) return fail_errno(error, "cannot attach to %s", name);
  }
  return true;
}

bool tracepoints_attach(struct tracepoints* tracepoints, const struct device* device,
                        struct error* error) {
  tracepoints->map_fd = -1;
  for (int i = 0; i < kTracepointCount; i++) tracepoints->links[i] = -1;
  struct btf btf;
  const bool ok = btf_load(&btf, error) && attach_all(tracepoints, device, &btf, error);
  btf_free(&btf);
  if (!ok) tracepoints_detach(tracepoints);
  return ok;
}

void tracepoints_write(const struct tracepoints* tracepoints, struct json* json) {
  json_object(json, "tracepoints");
  for (uint32_t i = 0; i < kTracepointCount; i++) {
    struct tally tally = {0};
    if (!bpf_map_get(tracepoints->map_fd, i, &tally)) continue;
    json_integer(json, kTracepoints[i].name, tally.hits);
    if (kTracepoints[i].sum) json_integer(json, kTracepoints[i].sum, tally.sum);
  }
  json_end_object(json);
}

void tracepoints_detach(struct tracepoints* tracepoints) {
  for (int i = 0; i < kTracepointCount; i++) close_fd(&tracepoints->links[i]);
  close_fd(&tracepoints->map_fd);
}
