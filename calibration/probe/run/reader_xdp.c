// AF_XDP (Documentation/networking/af_xdp.rst), on the one queue that RSS gives the flow.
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

enum { kFrameSize = 2048 };

struct ring {
  char* map;
  size_t size;
  uint32_t* producer;
  uint32_t* consumer;
  void* entries;
};

struct xdp_reader {
  struct reader reader;
  const struct trial* trial;
  int fd;
  uint32_t frames;  ///< A power of two.
  char* umem;
  struct ring fill;  ///< We produce empty frames,
  struct ring rx;    ///< and consume full ones. Each ring has room for every frame.
};

static int read_xdp(struct reader* reader, struct datagram* heads, bool wait) {
  struct xdp_reader* self = (struct xdp_reader*)reader;
  const uint32_t next = *self->rx.consumer;
  const uint32_t ready = __atomic_load_n(self->rx.producer, __ATOMIC_ACQUIRE) - next;
  const uint32_t count = (uint32_t)min64(ready, self->trial->batch);
  if (count == 0) {
    struct pollfd entry = {.fd = self->fd, .events = POLLIN};
    if (wait && self->trial->wait != kSpin) poll(&entry, 1, -1);
    return 0;
  }
  const uint32_t filled = *self->fill.producer;
  const uint32_t mask = self->frames - 1;
  for (uint32_t i = 0; i < count; i++) {
    const uint64_t address = ((struct xdp_desc*)self->rx.entries)[(next + i) & mask].addr;
    const char* frame = self->umem + address;
    const bool tagged = ((const struct ethhdr*)frame)->h_proto == htons(ETH_P_8021Q);
    memcpy(&heads[i], frame + kPayloadOffset + (tagged ? kVlanTagSize : 0), sizeof *heads);
    ((uint64_t*)self->fill.entries)[(filled + i) & mask] = address;
  }
  __atomic_store_n(self->rx.consumer, next + count, __ATOMIC_RELEASE);
  __atomic_store_n(self->fill.producer, filled + count, __ATOMIC_RELEASE);
  return (int)count;
}

static void close_xdp(struct reader* reader) {
  struct xdp_reader* self = (struct xdp_reader*)reader;
  if (self->fill.map) munmap(self->fill.map, self->fill.size);
  if (self->rx.map) munmap(self->rx.map, self->rx.size);
  close_fd(&self->fd);
  if (self->umem) munmap(self->umem, (size_t)self->frames * kFrameSize);
  free(self);
}

/// In zero-copy mode the NIC's ring is filled with these frames. A driver that cannot fill it polls
/// without end (ice_clean_rx_irq_zc), so there are as many again for the reader to hold.
static uint32_t count_frames(const struct device* device) {
  struct ethtool_ringparam ring = {.cmd = ETHTOOL_GRINGPARAM};
  device_ethtool(device, &ring);
  uint32_t frames = 1024;
  while (frames / 2 < ring.rx_pending) frames *= 2;
  return frames;
}

static char* map(size_t size, int flags, int fd, off_t offset) {
  char* start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, fd, offset);
  return start == MAP_FAILED ? NULL : start;
}

static bool map_ring(struct ring* ring, int fd, const struct xdp_ring_offset* offsets,
                     size_t entries_size, off_t which) {
  ring->size = offsets->desc + entries_size;
  ring->map = map(ring->size, MAP_SHARED, fd, which);
  if (!ring->map) return false;
  ring->producer = (uint32_t*)(ring->map + offsets->producer);
  ring->consumer = (uint32_t*)(ring->map + offsets->consumer);
  ring->entries = ring->map + offsets->desc;
  return true;
}

static bool make_rings(struct xdp_reader* self) {
  const int fd = self->fd;
  const size_t frames = self->frames;
  self->umem = map(frames * kFrameSize, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct xdp_umem_reg umem;
  memset(&umem, 0, sizeof umem);  // Newer kernels read what is padding in older headers.
  umem.addr = (uintptr_t)self->umem;
  umem.len = frames * kFrameSize;
  umem.chunk_size = kFrameSize;
  struct xdp_mmap_offsets offsets;
  socklen_t size = sizeof offsets;
  if (!self->umem || setsockopt(fd, SOL_XDP, XDP_UMEM_REG, &umem, sizeof umem) != 0 ||
      !set_option(fd, SOL_XDP, XDP_UMEM_FILL_RING, (int)frames) ||
      !set_option(fd, SOL_XDP, XDP_UMEM_COMPLETION_RING, (int)frames) ||
      !set_option(fd, SOL_XDP, XDP_RX_RING, (int)frames) ||
      getsockopt(fd, SOL_XDP, XDP_MMAP_OFFSETS, &offsets, &size) != 0 ||
      !map_ring(&self->fill, fd, &offsets.fr, frames * sizeof(uint64_t),
                XDP_UMEM_PGOFF_FILL_RING) ||
      !map_ring(&self->rx, fd, &offsets.rx, frames * sizeof(struct xdp_desc), XDP_PGOFF_RX_RING)) {
    return false;
  }
  for (uint64_t i = 0; i < frames; i++) ((uint64_t*)self->fill.entries)[i] = i * kFrameSize;
  __atomic_store_n(self->fill.producer, self->frames, __ATOMIC_RELEASE);
  return true;
}

static bool bind_queue(int fd, int ifindex, uint32_t queue, bool zerocopy) {
  const struct sockaddr_xdp address = {.sxdp_family = AF_XDP,
                                       .sxdp_flags = zerocopy ? XDP_ZEROCOPY : XDP_COPY,
                                       .sxdp_ifindex = (uint32_t)ifindex,
                                       .sxdp_queue_id = queue};
  // The last run's socket lets go of the queue from a work item, some time after close().
  for (int tries = 0; tries < 100 && !stop_signal; tries++) {
    if (bind(fd, (const struct sockaddr*)&address, sizeof address) == 0) return true;
    if (errno != EBUSY) break;
    sleep_ns(10 * kMs);
  }
  return false;
}

static bool set_up(struct xdp_reader* self, const struct end* end, struct error* error) {
  const struct xdp* xdp = &end->changes.xdp;
  if (!xdp->attached) return fail(error, "no XDP program is attached");
  const uint32_t queue = xdp_queue(xdp);
  const bool zerocopy = self->trial->socket == kXdpZerocopy;
  self->frames = count_frames(&end->device);
  self->fd = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0);
  return (self->fd >= 0 && make_rings(self) &&
          bind_queue(self->fd, end->device.index, queue, zerocopy) &&
          bpf_map_put(xdp->sockets_fd, queue, &self->fd)) ||
         fail_errno(error, "cannot open an AF_XDP socket in %s mode",
                    zerocopy ? "zero-copy" : "copy");
}

struct reader* xdp_reader_open(const struct run* run, struct error* error) {
  struct xdp_reader* self = malloc(sizeof *self);
  if (!self) {
    fail(error, "out of memory");
    return NULL;
  }
  *self = (struct xdp_reader){.reader = {read_xdp, close_xdp}, .trial = run->trial, .fd = -1};
  if (set_up(self, run->end, error)) return &self->reader;
  close_xdp(&self->reader);
  return NULL;
}
