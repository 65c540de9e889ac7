// Just enough of bpf(2) to load a few hand-assembled programs. Each call returns a descriptor, or
// -1 with errno set. What is attached goes away with its descriptor, so even SIGKILL leaves
// nothing.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { kR0, kR1, kR2, kR3, kR4, kR5, kR6, kR7, kR8, kR9, kFrame };

// BPF_K and BPF_IMM, the modes of these two, are zero.
enum { kAddConstant = BPF_ALU64 | BPF_ADD, kLoadConstant64 = BPF_LD | BPF_DW };

struct program {
  struct bpf_insn code[96];
  int length;
};

/// Documentation/bpf/standardization/instruction-set.rst gives the encoding.
void bpf_emit(struct program* program, int opcode, int dst, int src, int offset, int32_t immediate);
void bpf_emit_map(struct program* program, int dst, int map_fd);
/// Jumps to the end if `reg` compares so with `value`, which with BPF_X names a register.
void bpf_emit_leave_if(struct program* program, int comparison, int reg, int32_t value);
/// Ends the program with "return `result`", which is where those jumps land.
void bpf_emit_end(struct program* program, int32_t result);

int bpf_load(const struct program* program, enum bpf_prog_type type);
int bpf_attach_tracepoint(int program_fd, const char* name);
int bpf_attach_xdp(int program_fd, int ifindex);

/// Keys are 32 bits wide.
int bpf_map_new(enum bpf_map_type type, uint32_t value_size, uint32_t entries);
bool bpf_map_put(int map_fd, uint32_t key, const void* value);
bool bpf_map_get(int map_fd, uint32_t key, void* value);
