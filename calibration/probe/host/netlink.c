#include "host/netlink.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <string.h>
#include <sys/socket.h>

#include "base/util.h"

// Large enough for one part of a dump.
union message {
  struct nlmsghdr header;
  char bytes[32768];
};

static void* append(union message* message, const void* data, size_t size) {
  char* place = message->bytes + message->header.nlmsg_len;
  memcpy(place, data, size);
  message->header.nlmsg_len += (uint32_t)NLMSG_ALIGN(size);
  return place;
}

static void put(union message* message, unsigned short type, const void* data, size_t size) {
  const struct rtattr head = {.rta_len = (unsigned short)RTA_LENGTH(size), .rta_type = type};
  append(message, &head, sizeof head);
  append(message, data, size);
}

static struct rtattr* begin_nest(union message* message, unsigned short type) {
  return append(message, &(struct rtattr){.rta_type = type}, sizeof(struct rtattr));
}

static void end_nest(union message* message, struct rtattr* nest) {
  nest->rta_len = (unsigned short)(message->bytes + message->header.nlmsg_len - (char*)nest);
}

static void put_end(union message* message, const struct veth_end* end) {
  const uint32_t queues = 1;
  append(message, &(struct ifinfomsg){0}, sizeof(struct ifinfomsg));
  put(message, IFLA_IFNAME, end->name, strlen(end->name) + 1);
  put(message, IFLA_ADDRESS, end->mac, sizeof end->mac);
  put(message, IFLA_NUM_RX_QUEUES, &queues, sizeof queues);
  put(message, IFLA_NUM_TX_QUEUES, &queues, sizeof queues);
}

/// Returns the socket to read the answer from, or -1.
static int submit(const union message* message) {
  int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
  if (fd >= 0 && send(fd, message, message->header.nlmsg_len, 0) < 0) close_fd(&fd);
  return fd;
}

bool netlink_add_veth(const struct veth_end* near, const struct veth_end* far, pid_t far_pid,
                      struct error* error) {
  union message message = {.bytes = {0}};
  message.header = (struct nlmsghdr){
      .nlmsg_len = NLMSG_HDRLEN,
      .nlmsg_type = RTM_NEWLINK,
      .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL,
  };
  put_end(&message, near);
  struct rtattr* info = begin_nest(&message, IFLA_LINKINFO);
  put(&message, IFLA_INFO_KIND, "veth", sizeof "veth");
  struct rtattr* data = begin_nest(&message, IFLA_INFO_DATA);
  struct rtattr* peer = begin_nest(&message, VETH_INFO_PEER);
  put_end(&message, far);
  put(&message, IFLA_NET_NS_PID, &far_pid, sizeof far_pid);
  end_nest(&message, peer);
  end_nest(&message, data);
  end_nest(&message, info);

  int fd = submit(&message);
  bool ok = fd >= 0 && recv(fd, &message, sizeof message, 0) > 0;
  close_fd(&fd);
  if (ok) {
    errno = -((const struct nlmsgerr*)NLMSG_DATA(&message.header))->error;
    ok = errno == 0;
  }
  return ok || fail_errno(error, "cannot make a veth pair");
}

static void write_kind(struct nlmsghdr* header, int ifindex, struct json* json) {
  struct tcmsg* qdisc = NLMSG_DATA(header);
  if (qdisc->tcm_ifindex != ifindex) return;
  long left = (long)TCA_PAYLOAD(header);
  for (struct rtattr* a = TCA_RTA(qdisc); RTA_OK(a, left); a = RTA_NEXT(a, left)) {
    if (a->rta_type == TCA_KIND) json_string(json, NULL, RTA_DATA(a));
  }
}

void netlink_write_qdiscs(int ifindex, struct json* json, const char* key) {
  union message message = {.bytes = {0}};
  message.header = (struct nlmsghdr){
      .nlmsg_len = NLMSG_HDRLEN,
      .nlmsg_type = RTM_GETQDISC,
      .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
  };
  append(&message, &(struct tcmsg){0}, sizeof(struct tcmsg));
  int fd = submit(&message);
  if (fd < 0) {
    json_skipped(json, key, strerror(errno));
    return;
  }
  json_array(json, key);
  for (bool more = true; more;) {
    long left = recv(fd, &message, sizeof message, 0);
    more = left > 0;
    for (struct nlmsghdr* h = &message.header; more && NLMSG_OK(h, left); h = NLMSG_NEXT(h, left)) {
      more = h->nlmsg_type == RTM_NEWQDISC;
      if (more) write_kind(h, ifindex, json);
    }
  }
  json_end_array(json);
  close_fd(&fd);
}
