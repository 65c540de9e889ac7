#pragma once

#include <vector>

#include "config/nic.hpp"

namespace nicsim {

enum class NapiMode { softirq, threaded, threaded_busy_poll, off };

enum class CongestionKind { cubic, reno, bbr, dctcp, fixed };

struct KernelConfig : Section {
  KernelVersion version;
  bool backports = false;
  int hz = 250;

  NapiMode napi{};
  int napi_weight = 0;
  std::vector<int> napi_cpus;
  int napi_priority = 0;
  int netdev_budget = 0;
  Duration netdev_budget_usecs{};
  int netdev_max_backlog = 0;
  int dev_weight = 0;
  int gro_normal_batch = 0;
  int napi_defer_hard_irqs = 0;
  Duration gro_flush_timeout{};
  Duration irq_suspend_timeout{};
  std::vector<int> rps_cpus;
  std::vector<int> flow_limit_cpus;
  bool rfs = false;

  bool conntrack = false;
  bool conntrack_is_auto = false;
  int nf_conntrack_max = 0;
  Duration nf_conntrack_time_wait{};
  double conntrack_closed_before = 0;  ///< Filled in by settle(): entries at time zero.

  int rmem_default = 0;
  int rmem_max = 0;
  int wmem_default = 0;
  int wmem_max = 0;
  int optmem_max = 0;
  bool bql = true;

  SysctlSizes tcp_rmem;
  SysctlSizes tcp_wmem;
  CongestionKind tcp_congestion_control{};
  PolicyChoice<CongestionPolicy> tcp_policy;
  int tcp_cwnd = 0;
  int tcp_ecn = 0;
  bool tcp_slow_start_after_idle = true;
  bool tcp_autocorking = true;
  int somaxconn = 0;
  Duration tcp_delack{};
  int tcp_limit_output_bytes = 0;

  [[nodiscard]] Duration jiffy() const { return Duration{1s} / hz; }
  [[nodiscard]] bool uses(CongestionKind kind) const {
    return tcp_congestion_control == kind && !tcp_policy.chosen();
  }
  [[nodiscard]] bool has_fixed_cwnd() const { return uses(CongestionKind::fixed); }
  /// TCP_CONG_NEEDS_ECN
  [[nodiscard]] bool needs_ecn() const { return uses(CongestionKind::dctcp); }

  // What changed between releases.
  [[nodiscard]] bool repolls_within_call() const { return version < KernelVersion{3, 19}; }
  [[nodiscard]] bool leaves_softirqs_to_ksoftirqd() const {
    return version >= KernelVersion{4, 9} && version < KernelVersion{6, 5};
  }
  [[nodiscard]] bool batches_gro_output() const { return version >= KernelVersion{5, 4}; }
  [[nodiscard]] bool udp_returns_memory_lazily() const { return version >= KernelVersion{4, 10}; }
  [[nodiscard]] bool uses_eevdf() const { return version >= KernelVersion{6, 6}; }
  [[nodiscard]] bool delays_dequeue() const { return version >= KernelVersion{6, 12}; }
  [[nodiscard]] bool udp_counts_the_arrival() const { return version >= KernelVersion{6, 18}; }
  [[nodiscard]] bool retires_blocks_by_hrtimer() const { return version >= KernelVersion{6, 18}; }
  [[nodiscard]] bool veth_stops_its_queue() const { return version >= KernelVersion{6, 16}; }
  [[nodiscard]] bool has_tcp_small_queues() const { return version >= KernelVersion{3, 6}; }
  [[nodiscard]] bool sizes_tso_by_rate() const {
    return version >= KernelVersion{3, 12} && !has_fixed_cwnd();
  }
  [[nodiscard]] bool sizes_tso_by_rtt() const { return version >= KernelVersion{5, 18}; }
  [[nodiscard]] bool xsk_reports_full_ring() const { return version >= KernelVersion{5, 19}; }
  [[nodiscard]] bool repeats_syn_linearly() const { return version >= KernelVersion{6, 5}; }
  [[nodiscard]] bool measures_tcp_overhead() const {
    return version >= KernelVersion{6, 6} && !has_fixed_cwnd();
  }
  [[nodiscard]] bool dequeues_in_bulk() const { return version >= KernelVersion{3, 18}; }
  [[nodiscard]] bool shared_qdiscs_dequeue_in_bulk() const {
    return version >= KernelVersion{4, 8};
  }
  [[nodiscard]] bool bql_interrupts_bulk() const { return version < KernelVersion{4, 20}; }
  [[nodiscard]] bool has_lockless_pfifo_fast() const { return version >= KernelVersion{4, 16}; }
};

void declare(Schema& schema, KernelConfig& kernel);

}  // namespace nicsim
