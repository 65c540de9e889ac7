#pragma once

#include "base/names.hpp"
#include "config/schema.hpp"
#include "config/section.hpp"

namespace nicsim {

/// What software spends CPU time on. costs.cpp says what each covers.
enum class Step : std::uint8_t {
  // CPU and scheduler
  irq,
  ipi,
  ipi_send,
  timer,
  timer_start,
  softirq,
  wakeup,
  context_switch,
  idle_entry,
  idle_loop,
  cold_cache,
  remote_core,
  remote_node,
  lock,
  tick,
  background,
  migration,
  vm_exit,

  // Driver and NAPI
  napi_poll,
  napi_complete,
  driver_rx,
  refill,
  ddio_miss,
  ddio_miss_tx,
  skb_alloc,
  skb_free,
  skb_free_remote,
  skb_recycle,
  cold_stack,
  gro,
  backlog,

  // Receive stack
  ip_rx,
  defrag,
  filter,
  ip_forward,
  udp_rx,
  tcp_rx,
  tcp_ack,
  tcp_ofo,
  tcp_connect,
  tcp_handshake,
  tcp_accept,
  tcp_close,
  tap,
  packet_v2,
  packet_v3,
  packet_v4,
  xdp,
  xdp_tx,
  xdp_redirect,
  xsk_rx,

  // Calls
  syscall,
  recv,
  cache_miss,
  copy,
  epoll,
  spin,
  ring_user,
  zcrx,
  uring_enter,
  uring_sqe,
  uring_cqe,
  uring_poll,
  uring_pin,

  // Transmit
  send,
  route,
  udp_tx,
  tcp_tx,
  packet_tx,
  xsk_tx,
  pktgen,
  zerocopy_pin,
  zerocopy_notify,
  netfilter,
  qdisc_enqueue,
  qdisc_dequeue,
  gso,
  driver_tx,
  doorbell,
  tx_clean,

  // Polling from user space
  pmd_poll,
  pmd_rx,
  pmd_tx,

  // Containers
  conntrack,
  conntrack_new,
  nat,
  bridge,
  veth,
  tunnel,
  macvlan,
  tun,

  none,  ///< Free, for a step that the set-up leaves out.
};
inline constexpr std::size_t kSteps = static_cast<std::size_t>(Step::none) + 1;

struct CostConfig : Section {
  double scale = 1;
  double noise = 0;
  EnumArray<Step, Cost, kSteps> of;
};

void declare(Schema& schema, CostConfig& costs);
/// Its key in [costs].
std::string_view name_of(Step step);

}  // namespace nicsim
