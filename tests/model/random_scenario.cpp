#include "random_scenario.hpp"

#include <initializer_list>

#include <vector>

namespace nicsim::test {
namespace {

using Choices = std::initializer_list<std::string_view>;
using std::to_string;

class Writer {
 public:
  explicit Writer(int seed)
      : random_(seed, "scenario"), clocks_(seed, "clocks"), hosts_(seed, "hosts") {
    set("seed", to_string(seed));
    set("warmup", pick({"0us", "300us"}));
    set("duration", "3ms");
    set("profile", chance(0.3) ? "ideal" : "generic");
    veth_ = seed % 8 == 7;
    mirror_ = chance(0.2) || veth_;
    write_cpu();
    write_kernel();
    write_qdisc();
    table("[link]");
    set("speed", pick({"1Gbit/s", "10Gbit/s", "10Gbit/s", "100Gbit/s"}));
    maybe("buffer", {"20000"});
    if (!veth_ && chance(0.25)) {
      table("[path]");
      maybe("rate", {"500Mbit/s", "5Gbit/s"}, 0.6);
      maybe("buffer", {"3000", "100000"}, 0.5);
      maybe("gro", {"true"});
      maybe("loss", {"0.001", "0.03"}, 0.6);
    }
    table("[peer]");
    set("model", mirror_ ? "mirror" : "ideal");
    maybe("quickack", {"true"});
    maybe("work", {"2us"});
    maybe("work_cv", {"1"});
    for (int i = 0; i < nics_; ++i) write_nic(i);
    const int streams = 1 + below(3);
    for (int i = 0; i < streams; ++i) write_app_and_stream(i, streams == 1);
    if (!on_host("[[app]]\nname = 'hog'\nkind", {"compute"}, 0.1)) return;
    on_host("threads", {"1", "3"}, 0.5);
    on_host("nice", {"0", "10"}, 1);
    set("stall", "200us");
    set("stall_every", "900us");
  }

  std::string text;

 private:
  int below(int n) { return static_cast<int>(random_.below(n)); }
  bool chance(double p) { return random_.uniform() < p; }
  std::string pick(Choices choices) {
    return std::string(choices.begin()[random_.below(choices.size())]);
  }
  void table(const std::string& header) { text += header + "\n"; }
  void set(const std::string& key, const std::string& value) {
    text += key + " = '" + value + "'\n";
  }
  void maybe(const std::string& key, Choices choices, double p = 0.25) {
    if (chance(p)) set(key, pick(choices));
  }
  /// The same for what a busy host adds, from a stream of its own.
  bool on_host(const std::string& key, Choices choices, double p) {
    if (hosts_.uniform() >= p) return false;
    set(key, std::string(choices.begin()[hosts_.below(choices.size())]));
    return true;
  }
  std::string cpus(int count) {
    std::string list = to_string(below(cores_));
    for (int i = 1; i < count; ++i) list.append(",").append(to_string(below(cores_)));
    return list;
  }

  void write_cpu() {
    table("[cpu]");
    set("cores", to_string(cores_));
    maybe("max_cstate", {"C0", "C1"});
    if (cores_ > 1) maybe("smt", {"true"});
    if (cores_ == 4) maybe("numa_nodes", {"2"});
    maybe("stall", {"50us", "300us"}, 0.15);
    set("stall_every", "700us");
    write_clock();
    on_host("llc_map", {"[0, 1]"}, 0.2);
    if (cores_ > 1) on_host("isolated", {"1"}, 0.1);
    on_host("background_every", {"1ms"}, 0.2);
    if (on_host("steal", {"0.05"}, 0.1)) set("steal_length", "50us");
    table("[costs]");
    // Round costs without noise make events tie, which is where the two modes could part.
    maybe("noise", {"0"}, 0.5);
    for (const char* key : {"spin", "irq", "udp_rx", "driver_rx", "recv", "wakeup", "driver_tx",
                            "idle_entry", "cold_stack"}) {
      maybe(key, {"100ns", "200ns", "1us", "[[\"100ns\", 3], [\"900ns\", 1]]"}, 0.3);
    }
  }

  // These draw from a stream of their own, since they can never make a scenario invalid.
  void write_clock() {
    const auto one_of = [&](Choices choices) {
      return std::string(choices.begin()[clocks_.below(choices.size())]);
    };
    set("governor", one_of({"fixed", "fixed", "powersave", "ondemand", "schedutil"}));
    set("clock_ramp", one_of({"0us", "3us", "40us"}));
    set("shared_clock", one_of({"true", "false"}));
  }

  void write_kernel() {
    table("[kernel]");
    maybe("version", {"2.6", "3.10", "4.9", "5.15", "6.6"}, 0.5);
    set("backports", "true");
    maybe("hz", {"1000", "10000"}, 0.6);
    maybe("napi", {"threaded", "threaded_busy_poll", "off"}, 0.3);
    if (chance(0.2)) set("napi_cpus", cpus(2));
    maybe("napi_weight", {"1", "4", "16"});
    maybe("netdev_budget", {"8", "64"});
    if (chance(0.25)) {
      const std::string backlog = pick({"0", "10"});
      set("netdev_max_backlog", backlog);
      // A backlog of 0 is always half full, so the limit would shut out a lone flow for good.
      if (backlog != "0") set("flow_limit_cpus", "[0]");
    }
    maybe("dev_weight", {"1", "8"});
    maybe("napi_defer_hard_irqs", {"1", "2", "100"}, 0.4);
    maybe("gro_flush_timeout", {"10us", "200us"}, 0.4);
    maybe("irq_suspend_timeout", {"100us", "2ms"});
    if (chance(0.2)) set("rps_cpus", cpus(2));
    maybe("rfs", {"true"}, 0.15);
    maybe("optmem_max", {"2304", "8192"});
    maybe("bql", {"false"});
    maybe("tcp_cwnd", {"2", "10"}, 0.15);
    maybe("tcp_congestion_control", {"reno", "bbr", "dctcp", "fixed"}, 0.5);
    maybe("tcp_ecn", {"0", "1"});
    maybe("tcp_rmem", {"8192", "4096 16384 200000"}, 0.15);
    maybe("tcp_delack", {"200us"}, 0.5);
    on_host("conntrack", {"true"}, 0.2);
    on_host("nf_conntrack_tcp_timeout_time_wait", {"1ms"}, 1);
    on_host("nf_conntrack_max", {"60"}, 0.5);
  }

  void write_qdisc() {
    table("[qdisc]");
    const std::string kind =
        pick({"noqueue", "pfifo", "pfifo_fast", "mq", "fq_codel", "fq", "tbf", "htb"});
    set("kind", kind);
    maybe("mq", {"true", "false"});
    maybe("bypass", {"false"});
    if (kind == "tbf" || kind == "htb") set("rate", pick({"200mbit", "2gbit"}));
    if (kind == "tbf") set("burst", pick({"10000", "100000"}));
    if (kind == "tbf") set("limit", pick({"20000", "1000000"}));
    if (kind != "tbf") maybe("limit", {"3", "50"});
    if (kind == "fq") maybe("maxrate", {"300mbit"});
    if (kind == "fq_codel") maybe("ce_threshold", {"5us"});
    if (kind == "fq_codel") maybe("target", {"10us"}, 0.5);
    if (kind == "fq_codel") maybe("interval", {"100us"}, 0.5);
  }

  void write_nic(int index) {
    table("[[nic]]");
    set("name", "eth" + to_string(index));
    set("queues", to_string(queues_));
    if (veth_) {
      set("driver", "veth");
      maybe("xdp_mode", {"generic"});
      return;
    }
    if (chance(0.3)) set("irq_cpus", cpus(queues_));
    maybe("tx_descriptors", {"3"});
    const std::string driver = chance(0.2) ? pick({"ixgbe", "mlx5"}) : "generic";
    const bool generic = driver == "generic";
    set("driver", driver);
    maybe("rx_ring", {generic ? "16" : "128", "64"}, 0.4);
    maybe("tx_ring", {generic ? "32" : "128", "64"}, 0.4);
    maybe("rx_refill", {"0", "1", "8"});
    maybe("moderation", {"throttle", "cqe"}, 0.6);
    const std::string usecs = pick({"0", "2", "20", "100"});
    set("rx_usecs", usecs);
    if (usecs != "0" && driver != "ixgbe") maybe("rx_frames", {"1", "8"});
    if (driver != "ixgbe") maybe("tx_usecs", {"0", "30"});
    maybe("adaptive_rx", {"true"});
    maybe("adaptive_rule", {"i40e", "net_dim", "ice"}, 0.7);
    maybe("gso_max_size", {"8000", "185000"}, 0.2);
    for (const char* key : {"gro", "tso", "gso", "xps", "sg"}) maybe(key, {"false"}, 0.2);
    maybe("lro", {"true"}, 0.1);
    maybe("recycle", {"true"});
    maybe("xdp_mode", {"generic"}, 0.15);
    maybe("steering", {"flow", "app", "app"}, 0.6);
    maybe("flow_control", {"true"}, 0.15);
    maybe("rx_fifo", {"0", "4000"});
    maybe("pcie_speed", {"2Gbit/s", "30Gbit/s"}, 0.2);
    maybe("pcie_transaction", {"100ns"}, 0.2);
    maybe("ddio_cache", {"1000"}, 0.2);
    on_host("pps_allowance", {"100kpps"}, 0.05);
    on_host("bw_allowance", {"500Mbit/s"}, 0.05);
    if (on_host("vhost_time", {"100ns", "2us"}, 0.1)) set("vhost_wakeup", "3us");
  }

  void write_app(const std::string& name, const std::string& kind, const std::string& socket) {
    table("[[app]]");
    set("name", name);
    set("kind", kind);
    set("socket", socket);
    set("cpus", cpus(1 + below(queues_)));
    maybe("wait", {"epoll", "epoll", "spin"}, 0.5);
    maybe("work", {"200ns", "3us"}, 0.5);
    maybe("work_cv", {"1"});
    maybe("batch", {"4", "64"}, 0.5);
    maybe("priority", {"10"}, 0.1);
    maybe("reply", {"[10, 1000]"});
    maybe("so_rcvbuf", {"2000", "20000"});
    maybe("so_sndbuf", {"3000", "100000"});
    maybe("busy_poll", {"5us", "50us"}, 0.35);
    maybe("busy_poll_budget", {"1", "64"});
    for (const char* key :
         {"prefer_busy_poll", "reuseport", "msg_zerocopy", "msg_dontwait", "qdisc_bypass"}) {
      maybe(key, {"true"});
    }
    maybe("stall", {"200us"}, 0.15);
    set("stall_every", "900us");
    if (chance(0.3)) {
      set("bind_queue", "true");
    } else {
      maybe("fanout", {"hash", "lb", "cpu", "qm", "rnd", "rollover"}, 0.5);
    }
    set("block_size", pick({"4096", "65536"}));
    set("block_timeout", "1ms");
    maybe("buffer_size", {"65536"});
    maybe("ring_size", {"4", "64"});
    maybe("umem_frames", {"16", "128"});
    maybe("need_wakeup", {"false"});
    maybe("clone_skb", {"10"});
  }

  void write_pod(const std::string& kind, bool tcp) {
    on_host("threads", {"1", "2", "5"}, 0.4);
    on_host("nice", {"-5", "5"}, 0.15);
    if (on_host("cpu_quota", {"1ms"}, 0.15)) on_host("cpu_period", {"1ms", "2500us"}, 1);
    on_host("work_per_byte", {"0.5ns"}, 0.15);
    on_host("work_per_connection", {"20us"}, 0.15);
    if (kind == "proxy") on_host("backend_delay", {"30us"}, 0.7);
    if (kind == "proxy") on_host("backend_delay_cv", {"1"}, 0.5);
    if (kind == "sink" && !tcp) on_host("multicast", {"true"}, 0.15);
    if (on_host("io", {"io_uring", "io_uring_sqpoll"}, 0.25)) {
      on_host("multishot", {"true"}, 0.5);
      on_host("registered_buffers", {"true"}, 0.5);
      set("sq_thread_idle", "1ms");
    }
    if (tcp) on_host("exact_reads", {"true"}, 0.2);
    if (!tcp) on_host("udp_segment", {"true"}, 0.25);
    if (!tcp) on_host("udp_gro", {"true"}, 0.25);
    if (veth_ || kind == "forward") return;
    if (!on_host("network", {"bridge", "vxlan", "macvlan", "tun"}, 0.4)) return;
    on_host("tunnel_mtu", {"1200"}, 0.3);
    on_host("txqueuelen", {"20"}, 0.3);
    on_host("relay_work", {"1us"}, 0.5);
  }

  void write_app_and_stream(int index, bool alone) {
    const std::string name = std::string("s").append(to_string(index));
    std::string socket = pick({"udp", "udp", "udp", "tcp", "tcp", "tcp", "packet_v2", "packet_v3",
                               "packet_v4", "xdp_copy", "xdp_zerocopy", "io_uring_zcrx", "pktgen"});
    if (alone && socket != "tcp" && !veth_ && hosts_.uniform() < 0.2) socket = "dpdk";
    const bool tcp = socket == "tcp" || socket == "io_uring_zcrx";
    std::string kind = pick({"sink", "sink", "echo", "echo", "source", tcp ? "source" : "forward"});
    if (socket == "pktgen") kind = "source";
    if (socket == "io_uring_zcrx" && kind == "source") kind = "sink";
    if (veth_ && kind == "forward") kind = "echo";
    if (socket == "tcp" && kind == "echo" && !mirror_ && hosts_.uniform() < 0.4) kind = "proxy";
    write_app(name, kind, socket);
    if (socket == "udp" || socket == "tcp") write_pod(kind, tcp);
    if (tcp) {
      maybe("tcp_nodelay", {"false"}, 0.15);
      maybe("max_pacing_rate", {"300Mbit/s"}, 0.15);
      maybe("backlog", {"0", "2"}, 0.15);
    }

    table("[[traffic]]");
    set("name", name);
    set("nic", "eth" + to_string(below(nics_)));
    set("pattern", pick({"constant", "poisson", "burst", "closed_loop"}));
    set("rate", pick({"50kpps", "500kpps", "5Mpps", "line"}));
    set("count", pick({"100", "1000"}));
    set("flows", pick({"1", "3", "16"}));
    set("retry", "500us");
    on_host("zipf", {"1.2"}, 0.15);
    on_host("burst_cv", {"1"}, 0.3);
    on_host("ramp", {"1ms"}, 0.1);
    if (on_host("off_time", {"200us"}, 0.1)) set("on_time", "300us");
    if (tcp) maybe("requests_per_connection", {"1", "7"});
    maybe("outstanding", {"1", "8"});
    maybe("priority", {"6", "1"});
    const bool can_cut =
        tcp || socket == "udp" || (!mirror_ && (kind == "sink" || kind == "forward"));
    set("payload", pick({"18", "18", "[[1, 7], [500, 4], [1400, 1]]",
                         can_cut ? "[100, 5000]" : "900", tcp ? "[1448, 100000]" : "1400"}));
    if (mirror_ || tcp || socket == "pktgen" || socket == "dpdk") return;
    maybe("action", {"xdp_pass", "xdp_drop", "xdp_tx", "xdp_redirect", "filter_drop", "ip_forward"},
          0.3);
  }

  Random random_;
  Random clocks_;
  Random hosts_;
  int cores_ = 1 << below(3);
  int nics_ = 1 + below(2);
  int queues_ = 1 + below(3);
  bool mirror_ = false;
  bool veth_ = false;
};

}  // namespace

Settings random_change(Random& random, int cores) {
  const std::string cpu = to_string(random.below(cores));
  const std::vector<std::pair<std::string, std::vector<std::string>>> changes{
      {"cpu.clock", {"1.5GHz", "3GHz"}},
      {"cpu.max_cstate", {"C0", "C1", "C6"}},
      {"cpu.governor", {"fixed", "schedutil"}},
      {"nic.rx_usecs", {"0", "10", "60"}},
      {"nic.adaptive_rx", {"true", "false"}},
      {"nic.rx_ring", {"128", "256"}},
      {"nic.queues", {"1", "2", "4"}},
      {"nic.irq_cpus", {cpu}},
      {"nic.gro", {"true", "false"}},
      {"nic.tso", {"true", "false"}},
      {"kernel.napi", {"softirq", "threaded", "threaded_busy_poll"}},
      {"kernel.rps_cpus", {cpu, "[]"}},
      {"kernel.rfs", {"true", "false"}},
      {"kernel.netdev_budget", {"8", "300"}},
      {"kernel.napi_defer_hard_irqs", {"0", "2"}},
      {"kernel.gro_flush_timeout", {"0us", "30us"}},
      {"qdisc.kind", {"pfifo", "fq_codel", "fq"}},
      {"qdisc.limit", {"5000", "50000"}},
      {"app.cpus", {cpu}},
      {"app.wait", {"block", "epoll", "spin"}},
      {"app.batch", {"1", "16"}},
      {"app.work", {"0us", "2us"}},
      {"app.nice", {"0", "5"}},
      {"app.cpu_quota", {"0us", "1ms"}},
      {"app.busy_poll", {"0us", "20us"}},
      {"app.so_rcvbuf", {"5000", "200000"}},
      {"traffic.rate", {"100kpps", "2Mpps"}},
  };
  const auto& [key, values] = changes[random.below(changes.size())];
  Settings settings{{key, values[random.below(values.size())]}};
  if (key.starts_with("nic.")) settings.emplace_back("nic.reset_time", "100us");
  if (key == "nic.rx_usecs") settings.emplace_back("nic.rx_frames", "0");
  if (key == "app.cpu_quota") settings.emplace_back("app.cpu_period", "2500us");
  return settings;
}

std::string random_scenario(int seed) { return Writer(seed).text; }

}  // namespace nicsim::test
