#include "host/xdp.h"

#include <linux/ethtool.h>
#include <linux/if_ether.h>

#include "base/util.h"
#include "host/bpf.h"

static void emit_match(struct program* p, int size, int offset, uint32_t value) {
  bpf_emit(p, BPF_LDX | BPF_MEM | size, kR4, kR2, offset, 0);
  bpf_emit(p, BPF_ALU | BPF_XOR | BPF_K, kR4, 0, 0, (int32_t)value);
  bpf_emit_leave_if(p, BPF_JNE, kR4, 0);
}

static int load_program(const struct xdp* xdp, struct flow flow) {
  struct program p = {0};
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_W, kR2, kR1, offsetof(struct xdp_md, data), 0);
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_W, kR3, kR1, offsetof(struct xdp_md, data_end), 0);
  bpf_emit(&p, BPF_ALU64 | BPF_MOV | BPF_X, kR4, kR2, 0, 0);
  bpf_emit(&p, kAddConstant, kR4, 0, 0, kPayloadOffset + kVlanTagSize);
  bpf_emit_leave_if(&p, BPF_JGT | BPF_X, kR4, kR3);
  // A VLAN's tag is still in the frame, unless the NIC has taken it out.
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_H, kR4, kR2, 12, 0);
  bpf_emit(&p, BPF_JMP | BPF_JNE, kR4, 0, 1, htons(ETH_P_8021Q));
  bpf_emit(&p, kAddConstant, kR2, 0, 0, kVlanTagSize);
  emit_match(&p, BPF_H, 12, htons(ETH_P_IP));
  emit_match(&p, BPF_B, 23, IPPROTO_UDP);
  emit_match(&p, BPF_W, 26, flow.source);
  emit_match(&p, BPF_H, 36, flow.port);
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_W, kR2, kR1, offsetof(struct xdp_md, rx_queue_index), 0);
  bpf_emit(&p, kLoadConstant64, kR1, BPF_PSEUDO_MAP_VALUE, 0, xdp->queue_fd);
  bpf_emit(&p, 0, 0, 0, 0, 0);
  bpf_emit(&p, BPF_STX | BPF_MEM | BPF_W, kR1, kR2, 0, 0);
  bpf_emit_map(&p, kR1, xdp->sockets_fd);
  bpf_emit(&p, BPF_ALU64 | BPF_MOV | BPF_K, kR3, 0, 0, XDP_PASS);
  bpf_emit(&p, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map);
  bpf_emit(&p, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
  bpf_emit_end(&p, XDP_PASS);
  return bpf_load(&p, BPF_PROG_TYPE_XDP);
}

bool xdp_attach(struct xdp* xdp, const struct device* device, struct flow flow,
                struct error* error) {
  *xdp = (struct xdp){
      .attached = true,
      .link_fd = -1,
      .sockets_fd = bpf_map_new(BPF_MAP_TYPE_XSKMAP, sizeof(int), MAX_NUM_QUEUE),
      .queue_fd = bpf_map_new(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), 1),
  };
  int program = xdp->sockets_fd >= 0 && xdp->queue_fd >= 0 ? load_program(xdp, flow) : -1;
  // A link never displaces a program that is there already: the kernel answers EBUSY.
  if (program >= 0) xdp->link_fd = bpf_attach_xdp(program, device->index);
  close_fd(&program);
  if (xdp->link_fd >= 0) return true;
  xdp_detach(xdp);
  return fail_errno(error, "cannot attach an XDP program");
}

void xdp_detach(struct xdp* xdp) {
  if (!xdp->attached) return;
  close_fd(&xdp->link_fd);
  close_fd(&xdp->sockets_fd);
  close_fd(&xdp->queue_fd);
  xdp->attached = false;
}

uint32_t xdp_queue(const struct xdp* xdp) {
  uint32_t queue = 0;
  bpf_map_get(xdp->queue_fd, 0, &queue);
  return queue;
}
