#include "host/bpf.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kToEnd = INT16_MAX };

void bpf_emit(struct program* program, int opcode, int dst, int src, int offset,
              int32_t immediate) {
  program->code[program->length++] = (struct bpf_insn){.code = (uint8_t)opcode,
                                                       .dst_reg = (uint8_t)dst & 0xfU,
                                                       .src_reg = (uint8_t)src & 0xfU,
                                                       .off = (int16_t)offset,
                                                       .imm = immediate};
}

void bpf_emit_map(struct program* program, int dst, int map_fd) {
  bpf_emit(program, kLoadConstant64, dst, BPF_PSEUDO_MAP_FD, 0, map_fd);
  bpf_emit(program, 0, 0, 0, 0, 0);
}

void bpf_emit_leave_if(struct program* program, int comparison, int reg, int32_t value) {
  const bool by_register = BPF_SRC(comparison) == BPF_X;
  bpf_emit(program, BPF_JMP | comparison, reg, by_register ? value : 0, kToEnd,
           by_register ? 0 : value);
}

void bpf_emit_end(struct program* program, int32_t result) {
  for (int i = 0; i < program->length; i++) {
    if (program->code[i].off == kToEnd) program->code[i].off = (int16_t)(program->length - i - 1);
  }
  bpf_emit(program, BPF_ALU64 | BPF_MOV | BPF_K, kR0, 0, 0, result);
  bpf_emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

// The kernel wants every unused byte of the union zero, which an initialiser does not promise.
static union bpf_attr* cleared(union bpf_attr* attr) { return memset(attr, 0, sizeof *attr); }

static int call(enum bpf_cmd command, union bpf_attr* attr) {
  return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

int bpf_load(const struct program* program, enum bpf_prog_type type) {
  union bpf_attr attr;
  cleared(&attr)->prog_type = type;
  attr.insns = (uintptr_t)program->code;
  attr.insn_cnt = (uint32_t)program->length;
  attr.license = (uintptr_t)"Dual MIT/GPL";  // Reading kernel memory needs a GPL-compatible one.
  if (type == BPF_PROG_TYPE_XDP) attr.expected_attach_type = BPF_XDP;
  return call(BPF_PROG_LOAD, &attr);
}

int bpf_attach_tracepoint(int program_fd, const char* name) {
  union bpf_attr attr;
  cleared(&attr)->raw_tracepoint.name = (uintptr_t)name;
  attr.raw_tracepoint.prog_fd = (uint32_t)program_fd;
  return call(BPF_RAW_TRACEPOINT_OPEN, &attr);
}

int bpf_attach_xdp(int program_fd, int ifindex) {
  union bpf_attr attr;
  cleared(&attr)->link_create.prog_fd = (uint32_t)program_fd;
  attr.link_create.target_ifindex = (uint32_t)ifindex;
  attr.link_create.attach_type = BPF_XDP;
  return call(BPF_LINK_CREATE, &attr);
}

int bpf_map_new(enum bpf_map_type type, uint32_t value_size, uint32_t entries) {
  union bpf_attr attr;
  cleared(&attr)->map_type = type;
  attr.key_size = sizeof(uint32_t);
  attr.value_size = value_size;
  attr.max_entries = entries;
  return call(BPF_MAP_CREATE, &attr);
}

static bool access_map(enum bpf_cmd command, int map_fd, uint32_t key, const void* value) {
  union bpf_attr attr;
  cleared(&attr)->map_fd = (uint32_t)map_fd;
  attr.key = (uintptr_t)&key;
  attr.value = (uintptr_t)value;
  return call(command, &attr) == 0;
}

bool bpf_map_put(int map_fd, uint32_t key, const void* value) {
  return access_map(BPF_MAP_UPDATE_ELEM, map_fd, key, value);
}

bool bpf_map_get(int map_fd, uint32_t key, void* value) {
  return access_map(BPF_MAP_LOOKUP_ELEM, map_fd, key, value);
}
