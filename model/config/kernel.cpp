#include "config/kernel.hpp"

#include "config/limits.hpp"

namespace nicsim {
namespace {

void declare_polling(Schema& s, KernelConfig& c) {
  s.choice(c.napi, {"softirq", "threaded", "threaded_busy_poll", "off"},
           {"napi", "softirq",
            "Who polls. off: the interrupt handler empties the ring into the backlog, as drivers "
            "did before NAPI.",
            "/sys/class/net/IF/threaded"});
  s.count(c.napi_weight, {1, 65536}, {"napi_weight", "64", "Packets a poll.", "NAPI_POLL_WEIGHT"});
  s.list(c.napi_cpus, limits::kCpu,
         {"napi_cpus", kAuto,
          "The CPU of each NAPI thread; a short list repeats. Auto: that of its interrupt.",
          "taskset"});
  s.count(c.napi_priority, {0, 99},
          {"napi_priority", "0", "Real-time priority of the NAPI threads. 0: fair scheduling.",
           "chrt -f"});
  s.count(c.netdev_budget, {1, limits::kMaxInt},
          {"netdev_budget", "300", "Packets in one run of the receive softirq, over all queues.",
           "net.core.netdev_budget"});
  if (!s.duration(c.netdev_budget_usecs, 1us, {1us, 10s},
                  {"netdev_budget_usecs", kAuto,
                   "The time limit of that run, rounded up to ticks. Auto: two ticks.",
                   "net.core.netdev_budget_usecs"})) {
    c.netdev_budget_usecs = 2 * c.jiffy();
  }
  s.count(c.netdev_max_backlog, {0, 10'000'000},
          {"netdev_max_backlog", "1000", "Limits each CPU's backlog, used by RPS and without NAPI.",
           "net.core.netdev_max_backlog"});
  s.count(c.dev_weight, {1, 65536},
          {"dev_weight", "64", "Packets a poll of the backlog, and a run of a qdisc.",
           "net.core.dev_weight"});
  s.count(c.gro_normal_batch, {1, 65536},
          {"gro_normal_batch", "8", "Packets gathered before they enter the stack, from Linux 5.4.",
           "net.core.gro_normal_batch"});
  s.count(c.napi_defer_hard_irqs, {0, limits::kMaxInt},
          {"napi_defer_hard_irqs", "0", "Empty timer polls before the interrupt is unmasked again.",
           "/sys/class/net/IF/napi_defer_hard_irqs"});
  s.duration(c.gro_flush_timeout, 1ns, {0s, 10s},
             {"gro_flush_timeout", "0", "The period of those polls.",
              "/sys/class/net/IF/gro_flush_timeout"});
  s.duration(c.irq_suspend_timeout, 1ns, {0s, 10s},
             {"irq_suspend_timeout", "0",
              "Keeps the interrupt masked this long while epoll keeps finding events.",
              "netdev netlink: irq-suspend-timeout"});
  s.list(c.rps_cpus, limits::kCpu,
         {"rps_cpus", "[]", "CPUs among which RPS spreads flows.", "queues/rx-N/rps_cpus"});
  s.list(c.flow_limit_cpus, limits::kCpu,
         {"flow_limit_cpus", "[]",
          "CPUs that drop a dominant flow's packets when the backlog they feed is half full. "
          "List those that take the interrupts.",
          "net.core.flow_limit_cpu_bitmap"});
  s.flag(c.rfs, {"rfs", "false", "Steer each TCP or connected UDP flow to its reader's CPU.",
                 "net.core.rps_sock_flow_entries"});
}

void declare_buffers(Schema& s, KernelConfig& c) {
  const bool large = c.version >= KernelVersion{6, 18};
  c.rmem_max = c.wmem_max = large ? 4 << 20 : 212992;
  s.bytes(c.rmem_default, limits::kBuffer,
          {"rmem_default", "212992", "The receive buffer of a UDP socket that asks for none.",
           "net.core.rmem_default"});
  s.bytes(c.rmem_max, limits::kBuffer,
          {"rmem_max", kAuto, "Caps SO_RCVBUF. Auto: 212992, and 4 MiB from Linux 6.18.",
           "net.core.rmem_max"});
  s.bytes(c.wmem_default, limits::kBuffer,
          {"wmem_default", "212992", "The send buffer of a datagram socket that asks for none.",
           "net.core.wmem_default"});
  s.bytes(c.wmem_max, limits::kBuffer,
          {"wmem_max", kAuto, "Caps SO_SNDBUF. Auto: as for rmem_max.", "net.core.wmem_max"});
  c.optmem_max = c.version >= KernelVersion{6, 8} ? 128 << 10 : 20480;
  s.bytes(c.optmem_max, limits::kBuffer,
          {"optmem_max", kAuto,
           "Limits a socket's unfinished MSG_ZEROCOPY sends, at 832 bytes each. Auto: 20480, and "
           "128 KiB from Linux 6.8.",
           "net.core.optmem_max"});
  s.flag(c.bql, {"bql", "true", "Byte queue limits on each transmit ring.",
                 "queues/tx-N/byte_queue_limits"});
}

void declare_tcp(Schema& s, KernelConfig& c) {
  s.choice(c.tcp_congestion_control, {"cubic", "reno", "bbr", "dctcp", "fixed"},
           {"tcp_congestion_control", "cubic",
            "The controller. fixed keeps the window at tcp_cwnd, whatever is lost.",
            "net.ipv4.tcp_congestion_control"});
  s.text(c.tcp_policy.name, {"tcp_policy", kNoPolicy,
                             "A controller of your own, by the name that it was loaded with."});
  s.count(c.tcp_cwnd, {2, 1'000'000},
          {"tcp_cwnd", "512",
           "A fixed congestion window, in segments. Setting it selects the controller fixed. If it "
           "is not set, that controller raises it to a quarter more than fills the path.",
           "ip route: cwnd lock"});
  s.sysctl_sizes(
      c.tcp_rmem, {4096, limits::kMaxInt},
      {"tcp_rmem", "6MiB",
       "The most that TCP's receive buffer grows to, from 128 KiB or the second of three "
       "values. It counts truesize, so the window is less.",
       "net.ipv4.tcp_rmem"});
  s.sysctl_sizes(
      c.tcp_wmem, {4096, limits::kMaxInt},
      {"tcp_wmem", "4MiB", "The most that TCP's send buffer grows to.", "net.ipv4.tcp_wmem"});
  s.count(c.tcp_ecn, {0, 2},
          {"tcp_ecn", "2", "0: no ECN. 1: ask for it. 2: agree if asked. DCTCP always asks.",
           "net.ipv4.tcp_ecn"});
  s.flag(c.tcp_slow_start_after_idle,
         {"tcp_slow_start_after_idle", "true", "A window that is not used for a timeout shrinks.",
          "net.ipv4.tcp_slow_start_after_idle"});
  s.flag(c.tcp_autocorking,
         {"tcp_autocorking", "true",
          "Small writes gather while an earlier packet has yet to leave the host.",
          "net.ipv4.tcp_autocorking"});
  c.somaxconn = c.version >= KernelVersion{5, 4} ? 4096 : 128;
  s.count(c.somaxconn, {0, limits::kMaxInt},
          {"somaxconn", kAuto, "Caps app.backlog. Auto: 4096, and 128 before Linux 5.4.",
           "net.core.somaxconn"});
  c.tcp_limit_output_bytes = c.version >= KernelVersion{6, 18} ? 4 << 20 : 1 << 20;
  s.duration(c.tcp_delack, 1ms, {1us, 1s},
             {"tcp_delack", "40ms", "How long an ACK waits for a second segment or a reply.",
              "TCP_DELACK_MIN"});
  s.bytes(c.tcp_limit_output_bytes, limits::kBuffer,
          {"tcp_limit_output_bytes", kAuto,
           "Caps what a connection has in the qdisc and the ring. Auto: 1 MiB, and 4 MiB from "
           "Linux 6.18.",
           "net.ipv4.tcp_limit_output_bytes"});
}

void declare_conntrack(Schema& s, KernelConfig& c) {
  c.conntrack_is_auto =
      !s.flag(c.conntrack, {"conntrack", kAuto,
                            "Connections are tracked. Auto: if an app is behind a bridge's NAT.",
                            "lsmod | grep nf_conntrack"});
  s.count(c.nf_conntrack_max, {1, limits::kMaxInt},
          {"nf_conntrack_max", "262144", "The entries of its table.",
           "net.netfilter.nf_conntrack_max"});
  s.duration(c.nf_conntrack_time_wait, 1s, {1ms, 24h},
             {"nf_conntrack_tcp_timeout_time_wait", "120s",
              "How long a closed connection keeps its entry.",
              "net.netfilter.nf_conntrack_tcp_timeout_time_wait"});
}

}  // namespace

void declare(Schema& s, KernelConfig& c) {
  s.version(c.version,
            {"version", "6.19",
             "Selects the rules that changed between releases, and the features.", "uname -r"});
  s.flag(c.backports,
         {"backports", "false", "A patched kernel: allow features newer than its version."});
  s.count(c.hz, {10, 10000}, {"hz", "250", "Ticks a second.", "CONFIG_HZ"});
  declare_polling(s, c);
  declare_buffers(s, c);
  declare_tcp(s, c);
  declare_conntrack(s, c);
}

}  // namespace nicsim
