#include "host/path.h"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#include "base/util.h"

int path_socket(struct flow flow, bool tell_queue) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 23),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_UDP, 0, 7),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 26),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(flow.source), 0, 5),
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 36),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohs(flow.port), 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_QUEUE)),
      BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, tell_queue ? 1 : UINT16_MAX),
      BPF_STMT(BPF_RET | BPF_A, 0),
      BPF_STMT(BPF_RET | BPF_K, 0),
  };
  const struct sock_fprog program = {.len = COUNT_OF(code), .filter = code};
  // With protocol 0 nothing arrives until bind(), by when the filter is in place.
  int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
  if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0) {
    close_fd(&fd);
  }
  return fd;
}

int path_watch(struct flow flow) {
  // __netif_receive_skb_core() serves these sockets before a bond, bridge or VLAN takes the frame.
  const struct sockaddr_ll all = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
  int fd = path_socket(flow, true);
  if (fd >= 0 && (!set_option(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1) ||
                  bind(fd, (const struct sockaddr*)&all, sizeof all) != 0)) {
    close_fd(&fd);
  }
  return fd;
}

bool path_read(int watch, int* ifindex, int* queue) {
  struct sockaddr_ll from = {0};
  socklen_t size = sizeof from;
  char frame[ETH_FRAME_LEN];
  const ssize_t length =
      recvfrom(watch, frame, sizeof frame, MSG_DONTWAIT, (struct sockaddr*)&from, &size);
  *ifindex = from.sll_ifindex;
  // The filter added 1, and so did skb_record_rx_queue() if the driver called it.
  *queue = (int)max64(length - 2, 0);
  return length > 0;
}
