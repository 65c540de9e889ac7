#include "run/uring.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "run/trial.h"

static const size_t kEntriesSize = kMaxBatch * sizeof(struct io_uring_sqe);

static void* map(int fd, size_t size, off_t offset) {
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, offset);
  return memory == MAP_FAILED ? NULL : memory;
}

static atomic_uint* word_at(const struct uring* ring, unsigned offset) {
  return (atomic_uint*)(ring->rings + offset);
}

bool uring_open(struct uring* ring, struct error* error) {
  *ring = (struct uring){0};
  ring->fd = (int)syscall(SYS_io_uring_setup, kMaxBatch, &ring->params);
  if (ring->fd < 0) return fail_errno(error, "io_uring");
  const struct io_uring_params* params = &ring->params;
  if (!(params->features & IORING_FEAT_FAST_POLL)) return fail(error, "io_uring needs Linux 5.7");
  // The array of indices comes last.
  ring->rings_size = params->sq_off.array + (params->sq_entries * sizeof(unsigned));
  ring->rings = map(ring->fd, ring->rings_size, IORING_OFF_SQ_RING);
  ring->entries = map(ring->fd, kEntriesSize, IORING_OFF_SQES);
  if (!ring->rings || !ring->entries) return fail_errno(error, "cannot map io_uring's rings");
  for (unsigned i = 0; i < kMaxBatch; i++) word_at(ring, params->sq_off.array)[i] = i;
  return true;
}

void uring_close(struct uring* ring) {
  if (ring->rings) munmap(ring->rings, ring->rings_size);
  if (ring->entries) munmap(ring->entries, kEntriesSize);
  close_fd(&ring->fd);
}

int uring_transfer(struct uring* ring, int operation, int socket, const struct iovec* buffers,
                   int count) {
  const struct io_uring_params* params = &ring->params;
  unsigned tail = *word_at(ring, params->sq_off.tail);
  for (int i = 0; i < count; i++) {
    ring->entries[tail++ % kMaxBatch] =
        (struct io_uring_sqe){.opcode = (uint8_t)operation,
                              .fd = socket,
                              .addr = (uintptr_t)buffers[i].iov_base,
                              .len = (unsigned)buffers[i].iov_len,
                              .msg_flags = MSG_DONTWAIT,
                              .user_data = (unsigned)i};
  }
  atomic_store_explicit(word_at(ring, params->sq_off.tail), tail, memory_order_release);
  syscall(SYS_io_uring_enter, ring->fd, count, count, IORING_ENTER_GETEVENTS, NULL, 0);

  const struct io_uring_cqe* done = (const struct io_uring_cqe*)(ring->rings + params->cq_off.cqes);
  const unsigned end = *word_at(ring, params->cq_off.tail);
  int moved = 0;
  for (unsigned head = *word_at(ring, params->cq_off.head); head != end; head++) {
    const struct io_uring_cqe* each = &done[head % params->cq_entries];
    if (each->res <= 0) continue;
    const struct iovec* filled = &buffers[each->user_data];
    // A datagram may come after an earlier request has found none.
    if (filled != &buffers[moved])
      memcpy(buffers[moved].iov_base, filled->iov_base, filled->iov_len);
    moved++;
  }
  atomic_store_explicit(word_at(ring, params->cq_off.head), end, memory_order_release);
  return moved;
}
