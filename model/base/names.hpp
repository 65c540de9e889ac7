// What a run counts, and the names under which it reports them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace nicsim {

/// A message's time, cut into parts that add up to its latency. docs/results.md defines each.
enum class Stage : std::uint8_t {
  nic,
  moderation,
  irq,
  ring,
  driver,
  backlog,
  stack,
  wakeup,
  socket,
  recv,
  work,
  peer,
  send_wait,
  syscall,
  route,
  copy,
  headers,
  netfilter,
  qdisc_enqueue,
  qdisc,
  qdisc_dequeue,
  driver_tx,
  doorbell,
  dma,
  tx_ring,
  wire,
};
inline constexpr auto kStageNames = std::to_array<std::string_view>({
    "nic",           "moderation", "irq",           "ring",      "driver",   "backlog",
    "stack",         "wakeup",     "socket",        "recv",      "work",     "peer",
    "send_wait",     "syscall",    "route",         "copy",      "headers",  "netfilter",
    "qdisc_enqueue", "qdisc",      "qdisc_dequeue", "driver_tx", "doorbell", "dma",
    "tx_ring",       "wire",
});
inline constexpr std::size_t kStages = kStageNames.size();
/// A message that is only received has no time in the later stages.
inline constexpr auto kReceiveStages = static_cast<std::size_t>(Stage::send_wait);

/// Where a message can be lost.
enum class Place : std::uint8_t {
  link,
  nic,
  backlog,
  socket,
  no_socket,
  sndbuf,
  qdisc,
  tx_ring,
  peer
};
inline constexpr auto kPlaceNames = std::to_array<std::string_view>({
    "link",
    "nic",
    "backlog",
    "socket",
    "no_socket",
    "sndbuf",
    "qdisc",
    "tx_ring",
    "peer",
});
inline constexpr std::size_t kPlaces = kPlaceNames.size();

enum class Counter : std::uint8_t {
  rx_packets,
  rx_missed_errors,
  rx_no_dma_resources,
  tx_flow_control_xoff,
  partner_discards,
  ddio_misses,
  hw_rsc_aggregated,
  interrupts,
  timer_interrupts,
  ipis,
  context_switches,
  ksoftirqd_wakeups,
  napi_polls,
  time_squeeze,
  softnet_dropped,
  received_rps,
  flow_limit_count,
  busy_poll_rx_packets,
  gro_merged,
  reasm_reqds,
  udp_rcvbuf_errors,
  udp_sndbuf_errors,
  udp_no_ports,
  filter_drops,
  forw_datagrams,
  lock_contentions,
  tap_visits,
  tp_packets,
  tp_drops,
  tp_freeze_q_cnt,
  xdp_drop,
  xdp_pass,
  xdp_tx,
  xdp_redirect,
  xdp_tx_full,
  xsk_rx_dropped,
  xsk_rx_ring_full,
  xsk_rx_fill_ring_empty_descs,
  xsk_wakeups,
  tx_packets,
  tx_doorbells,
  tx_dropped,
  tx_restart_queue,
  bql_stops,
  qdisc_bypassed,
  qdisc_drops,
  qdisc_requeues,
  qdisc_overlimits,
  net_tx_softirqs,
  sndbuf_waits,
  skb_freed_remotely,
  zerocopy_completions,
  zerocopy_copied,
  zerocopy_notifications,
  tcp_pure_acks,
  tcp_delayed_acks,
  tcp_tsq_throttled,
  c0_usage,
  c1_usage,
  c1e_usage,
  c3_usage,
  c6_usage,
};
inline constexpr auto kCounterNames = std::to_array<std::string_view>({
    "rx_packets",
    "rx_missed_errors",
    "rx_no_dma_resources",
    "tx_flow_control_xoff",
    "link_partner_discards",
    "ddio_misses",
    "hw_rsc_aggregated",
    "interrupts",
    "timer_interrupts",
    "ipis",
    "context_switches",
    "ksoftirqd_wakeups",
    "napi_polls",
    "time_squeeze",
    "softnet_dropped",
    "received_rps",
    "flow_limit_count",
    "BusyPollRxPackets",
    "gro_merged",
    "IpReasmReqds",
    "UdpRcvbufErrors",
    "UdpSndbufErrors",
    "UdpNoPorts",
    "filter_drops",
    "IpForwDatagrams",
    "lock_contentions",
    "tap_visits",
    "tp_packets",
    "tp_drops",
    "tp_freeze_q_cnt",
    "rx_xdp_drop",
    "rx_xdp_pass",
    "rx_xdp_tx",
    "rx_xdp_redirect",
    "rx_xdp_tx_full",
    "xsk_rx_dropped",
    "xsk_rx_ring_full",
    "xsk_rx_fill_ring_empty_descs",
    "xsk_wakeups",
    "tx_packets",
    "tx_doorbells",
    "tx_dropped",
    "tx_restart_queue",
    "bql_stops",
    "qdisc_bypassed",
    "qdisc_drops",
    "qdisc_requeues",
    "qdisc_overlimits",
    "net_tx_softirqs",
    "sndbuf_waits",
    "skb_freed_remotely",
    "zerocopy_completions",
    "zerocopy_copied",
    "zerocopy_notifications",
    "tcp_pure_acks",
    "DelayedACKs",
    "tcp_tsq_throttled",
    "cpuidle_poll_usage",
    "cpuidle_c1_usage",
    "cpuidle_c1e_usage",
    "cpuidle_c3_usage",
    "cpuidle_c6_usage",
});
inline constexpr std::size_t kCounters = kCounterNames.size();

static_assert(static_cast<std::size_t>(Stage::wire) + 1 == kStages);
static_assert(static_cast<std::size_t>(Place::peer) + 1 == kPlaces);
static_assert(static_cast<std::size_t>(Counter::c6_usage) + 1 == kCounters);

/// An array indexed by an enumeration.
template <class Enum, class T, std::size_t N>
struct EnumArray : std::array<T, N> {
  using std::array<T, N>::operator[];
  T& operator[](Enum e) { return (*this)[static_cast<std::size_t>(e)]; }
  const T& operator[](Enum e) const { return (*this)[static_cast<std::size_t>(e)]; }
};

using Counters = EnumArray<Counter, std::int64_t, kCounters>;

}  // namespace nicsim
