// AF_XDP (Documentation/networking/af_xdp.rst). RSS decides which queue gets the flow, so there is
// a socket on each; once one has delivered, it alone is read.
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_xdp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/signals.h"
#include "base/util.h"
#include "host/bpf.h"
#include "run/reader.h"

enum { kFrames = 1024, kFrameSize = 2048, kUmemSize = kFrames * kFrameSize, kMaxQueues = 128 };

struct ring {
  char* map;
  size_t size;
  uint32_t* producer;
  uint32_t* consumer;
  void* entries;
};

struct queue {
  char* umem;
  struct ring fill;  ///< We produce empty frames,
  struct ring rx;    ///< and consume full ones. Each ring has room for every frame.
};

struct xdp_reader {
  struct reader reader;
  const struct trial* trial;
  int link_fd;
  int map_fd;
  int opened;
  int first;  ///< The queues still worth reading.
  int count;
  struct pollfd sockets[kMaxQueues];
  struct queue queues[kMaxQueues];
};

static int read_queue(struct queue* queue, struct datagram* heads, int batch) {
  const uint32_t next = *queue->rx.consumer;
  const uint32_t ready = __atomic_load_n(queue->rx.producer, __ATOMIC_ACQUIRE) - next;
  const uint32_t count = (uint32_t)min64(ready, batch);
  if (count == 0) return 0;
  const uint32_t filled = *queue->fill.producer;
  for (uint32_t i = 0; i < count; i++) {
    const uint64_t address = ((struct xdp_desc*)queue->rx.entries)[(next + i) % kFrames].addr;
    memcpy(&heads[i], queue->umem + address + kPayloadOffset, sizeof *heads);
    ((uint64_t*)queue->fill.entries)[(filled + i) % kFrames] = address;
  }
  __atomic_store_n(queue->rx.consumer, next + count, __ATOMIC_RELEASE);
  __atomic_store_n(queue->fill.producer, filled + count, __ATOMIC_RELEASE);
  return (int)count;
}

static int read_xdp(struct reader* reader, struct datagram* heads, bool wait) {
  struct xdp_reader* self = (struct xdp_reader*)reader;
  for (int i = self->first; i < self->first + self->count; i++) {
    const int count = read_queue(&self->queues[i], heads, self->trial->batch);
    if (count == 0) continue;
    self->first = i;
    self->count = 1;
    return count;
  }
  if (wait && self->trial->wait != kSpin)
    poll(self->sockets + self->first, (nfds_t)self->count, -1);
  return 0;
}

static void close_xdp(struct reader* reader) {
  struct xdp_reader* self = (struct xdp_reader*)reader;
  close_fd(&self->link_fd);
  close_fd(&self->map_fd);
  for (int i = 0; i < self->opened; i++) {
    struct queue* queue = &self->queues[i];
    if (queue->fill.map) munmap(queue->fill.map, queue->fill.size);
    if (queue->rx.map) munmap(queue->rx.map, queue->rx.size);
    close_fd(&self->sockets[i].fd);
    if (queue->umem) munmap(queue->umem, kUmemSize);
  }
  free(self);
}

static char* map(size_t size, int flags, int fd, off_t offset) {
  char* start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, fd, offset);
  return start == MAP_FAILED ? NULL : start;
}

static bool map_ring(struct ring* ring, int fd, const struct xdp_ring_offset* offsets,
                     size_t entry_size, off_t which) {
  ring->size = offsets->desc + (kFrames * entry_size);
  ring->map = map(ring->size, MAP_SHARED, fd, which);
  if (!ring->map) return false;
  ring->producer = (uint32_t*)(ring->map + offsets->producer);
  ring->consumer = (uint32_t*)(ring->map + offsets->consumer);
  ring->entries = ring->map + offsets->desc;
  return true;
}

static bool make_rings(struct queue* queue, int fd) {
  queue->umem = map(kUmemSize, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct xdp_umem_reg umem;
  memset(&umem, 0, sizeof umem);  // Newer kernels read what is padding in older headers.
  umem.addr = (uintptr_t)queue->umem;
  umem.len = kUmemSize;
  umem.chunk_size = kFrameSize;
  struct xdp_mmap_offsets offsets;
  socklen_t size = sizeof offsets;
  if (!queue->umem || setsockopt(fd, SOL_XDP, XDP_UMEM_REG, &umem, sizeof umem) != 0 ||
      !set_option(fd, SOL_XDP, XDP_UMEM_FILL_RING, kFrames) ||
      !set_option(fd, SOL_XDP, XDP_UMEM_COMPLETION_RING, kFrames) ||
      !set_option(fd, SOL_XDP, XDP_RX_RING, kFrames) ||
      getsockopt(fd, SOL_XDP, XDP_MMAP_OFFSETS, &offsets, &size) != 0 ||
      !map_ring(&queue->fill, fd, &offsets.fr, sizeof(uint64_t), XDP_UMEM_PGOFF_FILL_RING) ||
      !map_ring(&queue->rx, fd, &offsets.rx, sizeof(struct xdp_desc), XDP_PGOFF_RX_RING)) {
    return false;
  }
  for (uint64_t i = 0; i < kFrames; i++) ((uint64_t*)queue->fill.entries)[i] = i * kFrameSize;
  __atomic_store_n(queue->fill.producer, kFrames, __ATOMIC_RELEASE);
  return true;
}

static bool bind_queue(int fd, int ifindex, int queue, bool zerocopy) {
  const struct sockaddr_xdp address = {.sxdp_family = AF_XDP,
                                       .sxdp_flags = zerocopy ? XDP_ZEROCOPY : XDP_COPY,
                                       .sxdp_ifindex = (uint32_t)ifindex,
                                       .sxdp_queue_id = (uint32_t)queue};
  // The last run's socket lets go of the queue from a work item, some time after close().
  for (int tries = 0; tries < 100 && !stop_signal; tries++) {
    if (bind(fd, (const struct sockaddr*)&address, sizeof address) == 0) return true;
    if (errno != EBUSY) break;
    sleep_ns(10 * kMs);
  }
  return false;
}

static void emit_match(struct program* p, int size, int offset, uint32_t value) {
  bpf_emit(p, BPF_LDX | BPF_MEM | size, kR4, kR2, offset, 0);
  bpf_emit(p, BPF_ALU | BPF_XOR | BPF_K, kR4, 0, 0, (int32_t)value);
  bpf_emit_leave_if(p, BPF_JNE, kR4, 0);
}

/// Redirects the driver's datagrams. Everything else passes, the control connection included.
static int load_program(const struct end* end, int map_fd) {
  struct program p = {0};
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_W, kR2, kR1, offsetof(struct xdp_md, data), 0);
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_W, kR3, kR1, offsetof(struct xdp_md, data_end), 0);
  bpf_emit(&p, BPF_ALU64 | BPF_MOV | BPF_X, kR4, kR2, 0, 0);
  bpf_emit(&p, kAddConstant, kR4, 0, 0, kPayloadOffset);
  bpf_emit_leave_if(&p, BPF_JGT | BPF_X, kR4, kR3);
  emit_match(&p, BPF_H, 12, htons(ETH_P_IP));
  emit_match(&p, BPF_B, 23, IPPROTO_UDP);
  emit_match(&p, BPF_W, 26, end->remote.sin_addr.s_addr);
  emit_match(&p, BPF_H, 36, end->local.sin_port);
  bpf_emit(&p, BPF_LDX | BPF_MEM | BPF_W, kR2, kR1, offsetof(struct xdp_md, rx_queue_index), 0);
  bpf_emit_map(&p, kR1, map_fd);
  bpf_emit(&p, BPF_ALU64 | BPF_MOV | BPF_K, kR3, 0, 0, XDP_PASS);
  bpf_emit(&p, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map);
  bpf_emit(&p, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
  bpf_emit_end(&p, XDP_PASS);
  return bpf_load(&p, BPF_PROG_TYPE_XDP);
}

static bool set_up(struct xdp_reader* self, const struct end* end, struct error* error) {
  if (!changes_permit(&end->changes, "the XDP program", error)) return false;
  self->count = device_rx_queues(&end->device);
  if (self->count > kMaxQueues) return fail(error, "more than %d receive queues", kMaxQueues);
  self->map_fd = bpf_map_new(BPF_MAP_TYPE_XSKMAP, sizeof(int), (uint32_t)self->count);
  if (self->map_fd < 0) return fail_errno(error, "cannot make a BPF map");

  const bool zerocopy = self->trial->socket == kXdpZerocopy;
  for (int i = 0; i < self->count; i++) {
    const int fd = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0);
    self->sockets[self->opened++] = (struct pollfd){.fd = fd, .events = POLLIN};
    if (fd < 0 || !make_rings(&self->queues[i], fd) ||
        !bind_queue(fd, end->device.index, i, zerocopy) ||
        !bpf_map_put(self->map_fd, (uint32_t)i, &fd)) {
      return fail_errno(error, "cannot open an AF_XDP socket in %s mode",
                        zerocopy ? "zero-copy" : "copy");
    }
  }
  // A link never displaces a program that is there already: the kernel answers EBUSY.
  int program = load_program(end, self->map_fd);
  if (program >= 0) self->link_fd = bpf_attach_xdp(program, end->device.index);
  close_fd(&program);
  if (self->link_fd < 0) return fail_errno(error, "cannot attach an XDP program");
  return device_await_link(&end->device, error);
}

struct reader* xdp_reader_open(const struct run* run, struct error* error) {
  struct xdp_reader* self = malloc(sizeof *self);
  if (!self) {
    fail(error, "out of memory");
    return NULL;
  }
  *self = (struct xdp_reader){
      .reader = {read_xdp, close_xdp}, .trial = run->trial, .link_fd = -1, .map_fd = -1};
  if (set_up(self, run->end, error)) return &self->reader;
  close_xdp(&self->reader);
  return NULL;
}
