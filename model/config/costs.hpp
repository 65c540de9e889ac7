#pragma once

#include "config/schema.hpp"
#include "config/section.hpp"

namespace nicsim {

/// The CPU time of each step. costs.cpp says what each covers.
struct CostConfig : Section {
  double scale = 1;
  double noise = 0;

  // CPU and scheduler
  Cost irq;
  Cost ipi;
  Cost ipi_send;
  Cost timer;
  Cost timer_start;
  Cost softirq;
  Cost wakeup;
  Cost context_switch;
  Cost idle_entry;
  Cost cold_cache;
  Cost remote_core;
  Cost remote_node;
  Cost lock;

  // Driver and NAPI
  Cost napi_poll;
  Cost napi_complete;
  Cost driver_rx;
  Cost refill;
  Cost ddio_miss;
  Cost ddio_miss_tx;
  Cost skb_alloc;
  Cost skb_free;
  Cost skb_free_remote;
  Cost skb_recycle;
  Cost cold_stack;
  Cost gro;
  Cost backlog;

  // Receive stack
  Cost ip_rx;
  Cost defrag;
  Cost filter;
  Cost ip_forward;
  Cost udp_rx;
  Cost tcp_rx;
  Cost tcp_ack;
  Cost tap;
  Cost packet_v2;
  Cost packet_v3;
  Cost packet_v4;
  Cost xdp;
  Cost xdp_tx;
  Cost xdp_redirect;
  Cost xsk_rx;

  // Calls
  Cost syscall;
  Cost recv;
  Cost cache_miss;
  Cost copy;
  Cost epoll;
  Cost spin;
  Cost ring_user;
  Cost zcrx;

  // Transmit
  Cost send;
  Cost udp_tx;
  Cost tcp_tx;
  Cost packet_tx;
  Cost xsk_tx;
  Cost pktgen;
  Cost zerocopy_pin;
  Cost zerocopy_notify;
  Cost netfilter;
  Cost qdisc_enqueue;
  Cost qdisc_dequeue;
  Cost gso;
  Cost driver_tx;
  Cost doorbell;
  Cost tx_clean;

  void resolve(Frequency clock);
};

void declare(Schema& schema, CostConfig& costs);

}  // namespace nicsim
