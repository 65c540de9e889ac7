// AF_PACKET with a mapped ring (Documentation/networking/packet_mmap.rst). The kernel hands over a
// frame at a time in V2, and a block at a time in V3.
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/util.h"
#include "run/reader.h"

// V3 uses a block for each timeout, so only many blocks outlast a reader that is kept waiting.
enum { kFrameSize = 2048, kBlockSize = 1 << 18, kBlocks = 32, kRingSize = kBlocks * kBlockSize };

struct packet_reader {
  struct reader reader;
  const struct trial* trial;
  int fd;
  char* ring;
  size_t position;             ///< Of the frame or block that is next.
  struct tpacket3_hdr* frame;  ///< V3: the next in the open block,
  uint32_t left;               ///< and how many remain there.
};

static bool is_ours(const uint32_t* status) {
  return (__atomic_load_n(status, __ATOMIC_ACQUIRE) & TP_STATUS_USER) != 0;
}

static int await(const struct packet_reader* self, bool wait) {
  struct pollfd entry = {.fd = self->fd, .events = POLLIN};
  if (wait && self->trial->wait != kSpin) poll(&entry, 1, -1);
  return 0;
}

static int read_v2(struct reader* reader, struct datagram* heads, bool wait) {
  struct packet_reader* self = (struct packet_reader*)reader;
  struct tpacket2_hdr* frame = (struct tpacket2_hdr*)(self->ring + self->position);
  if (!is_ours(&frame->tp_status)) return await(self, wait);
  memcpy(heads, (char*)frame + frame->tp_mac + kPayloadOffset, sizeof *heads);
  __atomic_store_n(&frame->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
  self->position = (self->position + kFrameSize) % kRingSize;
  return 1;
}

static int read_v3(struct reader* reader, struct datagram* heads, bool wait) {
  struct packet_reader* self = (struct packet_reader*)reader;
  char* start = self->ring + self->position;
  struct tpacket_hdr_v1* block = &((struct tpacket_block_desc*)start)->hdr.bh1;
  if (self->left == 0) {
    if (!is_ours(&block->block_status)) return await(self, wait);
    self->left = block->num_pkts;
    self->frame = (struct tpacket3_hdr*)(start + block->offset_to_first_pkt);
  }
  const int count = self->left > 0;
  if (count) {
    memcpy(heads, (char*)self->frame + self->frame->tp_mac + kPayloadOffset, sizeof *heads);
    self->frame = (struct tpacket3_hdr*)((char*)self->frame + self->frame->tp_next_offset);
    self->left--;
  }
  if (self->left == 0) {
    __atomic_store_n(&block->block_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    self->position = (self->position + kBlockSize) % kRingSize;
  }
  return count;
}

static void close_packet(struct reader* reader) {
  struct packet_reader* self = (struct packet_reader*)reader;
  if (self->ring != MAP_FAILED) munmap(self->ring, kRingSize);
  close_fd(&self->fd);
  free(self);
}

static bool set_up(struct packet_reader* self, const struct end* end) {
  const bool v3 = self->trial->socket == kPacketV3;
  self->reader = (struct reader){.read = v3 ? read_v3 : read_v2, .close = close_packet};
  const struct tpacket_req3 ring = {.tp_block_size = kBlockSize,
                                    .tp_block_nr = kBlocks,
                                    .tp_frame_size = kFrameSize,
                                    .tp_frame_nr = kRingSize / kFrameSize,
                                    .tp_retire_blk_tov = (unsigned)self->trial->block_timeout_ms};
  const struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                      .sll_protocol = htons(ETH_P_IP),
                                      .sll_ifindex = end->device.upper_index};

  self->fd = path_socket(flow_of(end), false);
  if (self->fd < 0 ||
      !set_option(self->fd, SOL_PACKET, PACKET_VERSION, v3 ? TPACKET_V3 : TPACKET_V2) ||
      setsockopt(self->fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring) != 0) {
    return false;
  }
  self->ring = mmap(NULL, kRingSize, PROT_READ | PROT_WRITE, MAP_SHARED, self->fd, 0);
  return self->ring != MAP_FAILED &&
         bind(self->fd, (const struct sockaddr*)&address, sizeof address) == 0;
}

struct reader* packet_reader_open(const struct run* run, struct error* error) {
  struct packet_reader* self = malloc(sizeof *self);
  if (!self) {
    fail(error, "out of memory");
    return NULL;
  }
  *self = (struct packet_reader){.trial = run->trial, .fd = -1, .ring = MAP_FAILED};
  if (set_up(self, run->end)) return &self->reader;
  fail_errno(error, "cannot open a packet socket");
  close_packet(&self->reader);
  return NULL;
}
