// Warnings for settings that a user made and that can have no effect.
#include <algorithm>
#include <cmath>

#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

class Advice {
 public:
  explicit Advice(Config& config) : config_(config), host_(config.host) {}

  void give() {
    on_kernel();
    for (int i = 0; i < std::ssize(host_.nics); ++i) on_nic(host_.nics[i], i);
    for (int i = 0; i < std::ssize(host_.apps); ++i) on_app(host_.apps[i], i);
    for (const TrafficConfig& traffic : config_.traffic) on_traffic(traffic);
    idle(!config_.run.automatic, config_.run, {"precision"}, "duration is not auto");
    const CpuConfig& cpu = host_.cpu;
    idle(!cpu.smt, cpu, {"smt_slowdown", "smt_stride"}, "cpu.smt is off");
    idle(cpu.governor <= Governor::performance && cpu.clock_ramp == 0s, cpu, {"min_clock"},
         "the clock is constant; see cpu.governor");
    idle(cpu.max_cstate != CState::c0 &&
             std::ranges::all_of(cpu.cstates, [](auto& state) { return state.residency == 0s; }),
         cpu, {"max_cstate"}, "the profile has no idle states; give cpu.c6.residency and exit");
    idle(cpu.steal == 0, cpu, {"steal_length"}, "cpu.steal is 0");
    idle(config_.peer.model == PeerModel::mirror, config_.peer, {"quickack", "work", "threads"},
         "it is for an ideal peer; see [peer.app]");
    if (config_.peer.model != PeerModel::mirror && !config_.mirror.nics.empty()) {
      warn("the peer's host settings have no effect: peer.model is not mirror");
    }
  }

 private:
  void warn(const std::string& text) { config_.warnings.push_back(text); }

  void idle(bool is_idle, const Section& section, std::initializer_list<std::string_view> keys,
            const std::string& why) {
    for (const std::string_view key : keys) {
      if (is_idle && section.sets(key))
        warn(section.prefix + std::string(key) + " has no effect: " + why);
    }
  }

  template <class Test>
  [[nodiscard]] bool any_app(Test test) const {
    return std::ranges::any_of(host_.apps, test);
  }

  template <class Test>
  [[nodiscard]] bool any_stream(Test test) const {
    return std::ranges::any_of(config_.traffic, test);
  }

  void on_kernel() {
    const KernelConfig& k = host_.kernel;
    const bool off = k.napi == NapiMode::off;
    const bool threaded = !off && k.napi != NapiMode::softirq;
    const bool backlog = off || !k.rps_cpus.empty() || k.rfs || any_app([](auto& app) {
                           return app.network == Network::bridge || app.network == Network::vxlan;
                         });
    idle(!k.conntrack && k.nf_conntrack_max != 262144, k, {"nf_conntrack_max"},
         "kernel.conntrack is off");
    const bool tcp = any_stream([](auto& stream) { return stream.tcp; });
    const bool sends = any_stream([](auto& stream) { return stream.transmitted || stream.tcp; });
    // An imported host states every sysctl, and one at Linux's default was nobody's choice.
    const int usual_max = k.version >= KernelVersion{6, 18} ? 4 << 20 : 212992;
    const std::string no_backlog = "a NAPI driver uses no backlog without RPS";
    idle(!backlog && k.netdev_max_backlog != 1000, k, {"netdev_max_backlog"}, no_backlog);
    idle(!backlog && !k.flow_limit_cpus.empty(), k, {"flow_limit_cpus"}, no_backlog);
    idle(!backlog && !sends && k.dev_weight != 64, k, {"dev_weight"},
         "it is the weight of the backlog and of qdiscs; see kernel.napi_weight");
    const std::string no_softirq = "threaded NAPI does not run in the receive softirq";
    idle(threaded && !backlog && k.netdev_budget != 300, k, {"netdev_budget"}, no_softirq);
    idle(threaded && !backlog && k.netdev_budget_usecs != 2ms &&
             k.netdev_budget_usecs != 2 * k.jiffy(),
         k, {"netdev_budget_usecs"}, no_softirq);
    idle(!threaded, k, {"napi_cpus", "napi_priority"}, "kernel.napi is not threaded");
    idle(k.napi_defer_hard_irqs > 0 && (off || k.gro_flush_timeout == 0s), k,
         {"napi_defer_hard_irqs"}, "it needs NAPI and kernel.gro_flush_timeout");
    idle(k.gro_flush_timeout > 0s && k.napi_defer_hard_irqs == 0 && !tcp &&
             !any_app(&AppConfig::udp_gro),
         k, {"gro_flush_timeout"},
         "without kernel.napi_defer_hard_irqs it only holds TCP segments for GRO");
    idle(k.irq_suspend_timeout > 0s &&
             !any_app([](auto& app) { return app.wait == Wait::epoll && app.prefer_busy_poll; }),
         k, {"irq_suspend_timeout"}, "it needs an app with wait = \"epoll\" and prefer_busy_poll");
    idle(!tcp, k, {"tcp_cwnd", "tcp_policy"}, "no stream uses TCP");
    idle(k.rfs && !tcp && !any_app([](auto& app) { return app.connected; }), k, {"rfs"},
         "it follows connected sockets; see app.connected");
    const bool default_buffer =
        any_app([](auto& app) { return app.socket == SocketKind::udp && app.so_rcvbuf <= 0; });
    idle(k.rmem_default != 212992 && !default_buffer, k, {"rmem_default"},
         "it applies to UDP sockets that do not set so_rcvbuf");
    idle(k.rmem_max != usual_max && !any_app([&](auto& app) { return app.so_rcvbuf > 0; }), k,
         {"rmem_max"}, "it only caps app.so_rcvbuf, which no app sets");
    idle(k.wmem_max != usual_max && !any_app([&](auto& app) { return app.so_sndbuf > 0; }), k,
         {"wmem_max"}, "it only caps app.so_sndbuf, which no app sets");
  }

  void on_nic(const NicConfig& nic, int index) {
    idle(nic.polled_by >= 0, nic,
         {"rx_usecs", "rx_frames", "tx_usecs", "tx_frames", "adaptive_rx", "policy", "irq_cpus",
          "gro", "lro"},
         "an app polls it from user space");
    idle(nic.policy.chosen() && nic.adaptive_rx, nic, {"adaptive_rx"}, "a policy takes its place");
    const Driver& driver = nic.driver;
    const std::string locked =
        driver.usecs.locked_while_adaptive ? ", and Linux would refuse to change it" : "";
    idle(!nic.policy.chosen() && nic.adaptive_rx && !driver.is_mode(nic.rx_usecs), nic,
         {"rx_usecs", "rx_frames"}, "adaptive_rx is on" + locked);
    idle(nic.adaptive_tx && !driver.usecs.shared, nic, {"tx_usecs"}, "adaptive_tx is on" + locked);
    idle(nic.irqbalance && nic.sets("irq_cpus"), nic, {"irqbalance"}, "irq_cpus pins them");
    idle(nic.vhost_time == 0s, nic, {"vhost_wakeup"}, "vhost_time is 0");
    idle(nic.queues == 1, nic, {"rss_key", "rss_table", "udp_hash", "tcp_hash"},
         "it has one queue");
    const int used = std::ranges::max(nic.rss_table) + 1;
    if (nic.steering == Steering::rss && used < driver.rss_queues(nic.queues)) {
      warn(nic.prefix + "rss_table reaches only the first " + std::to_string(used) + " of " +
           std::to_string(nic.queues) +
           " queues; set it to auto to spread it, as ethtool -L would");
    }
    const bool tcp =
        any_stream([&](auto& stream) { return stream.tcp && stream.nic_index == index; });
    idle(nic.lro && !tcp && nic.lro_delay == 0s, nic, {"lro"}, "only TCP is merged");
    idle(nic.lro_held_off, nic, {"lro"},
         "it needs adaptive_rx, or rx_usecs above " +
             std::to_string(nic.driver.features.lro_needs_over / 1us));
    idle(!nic.xdp, nic, {"xdp_mode"}, "no stream or socket needs an XDP program");

    for (const bool outwards : {false, true}) {
      double share = 0;
      for (const TrafficConfig& stream : config_.traffic) {
        if (stream.has_rate() && stream.nic_index == index && stream.host_sends == outwards) {
          share += line_share(stream, nic);
        }
      }
      if (share <= 1.0001) continue;
      warn("traffic.rate asks for " + std::to_string(std::lround(100 * share)) + "% of what " +
           nic.name + "'s link can carry");
    }
  }

  void on_threads(const AppConfig& app) {
    idle(app.priority > 0, app, {"nice", "cpu_quota"}, "it is for fair threads, and not real-time");
    idle(app.cpu_quota == 0s, app, {"cpu_period"}, "there is no cpu_quota");
    idle(app.network != Network::vxlan && app.network != Network::tun, app, {"tunnel_mtu"},
         "the app is behind no tunnel; see nic.mtu");
    idle(app.network != Network::tun, app,
         {"txqueuelen", "relay_work", "relay_work_per_byte", "relay_cpus"},
         "it is for network = \"tun\"");
  }

  void on_calls(const AppConfig& app) {
    const bool uring = app.io != Io::syscall;
    const bool udp = app.socket == SocketKind::udp;
    const bool has_peer = config_.peer.model == PeerModel::mirror;
    idle(!uring && app.multishot, app, {"multishot"}, "it is for io_uring");
    idle(app.registered_buffers && !(uring && app.msg_zerocopy), app, {"registered_buffers"},
         "it is for io_uring with msg_zerocopy");
    idle(app.io != Io::io_uring_sqpoll, app, {"sqpoll_cpus", "sq_thread_idle"},
         "it is for io_uring_sqpoll");
    idle(app.exact_reads && !app.is_tcp(), app, {"exact_reads"}, "it is for TCP");
    idle(app.udp_segment && !has_peer && (!udp || app.batch == 1 || app.kind == AppKind::sink), app,
         {"udp_segment"}, "it needs an app that sends on UDP, with a batch above 1");
    idle(app.udp_gro && (!udp || !host_.nics[app.nic_index].gro || app.network != Network::host ||
                         app.multicast),
         app, {"udp_gro"}, "it needs nic.gro, and a unicast UDP socket on the host's own network");
    idle(app.socket == SocketKind::dpdk, app, {"wait", "busy_poll"}, "dpdk always polls");
  }

  void on_app(const AppConfig& app, int index) {
    const KernelConfig& k = host_.kernel;
    int flows = 0;
    for (const TrafficConfig& stream : config_.traffic) {
      if (stream.app_index == index)
        flows += stream.pattern == Pattern::pcap ? 1 << 20 : stream.flows;
    }
    on_threads(app);
    on_calls(app);
    idle(app.kind == AppKind::compute, app, {"socket", "work", "network"}, "the app only computes");
    idle(flows == 0 && !app.is_packet() && app.kind != AppKind::compute, app,
         {"kind", "socket", "work"}, "no stream reaches this app");
    const bool by_flow = app.kind == AppKind::source || app.is_tcp() || app.reuseport ||
                         app.binds_queues() || app.fanout == Fanout::hash;
    if (by_flow && flows > 0 && flows < std::ssize(app.cpus)) {
      warn(app.prefix + (app.allowed.empty() ? "cpus has" : "threads gives") +
           " more threads than flows, and a flow belongs to one thread");
    }
    const bool ip = app.is_ip();
    idle(!ip && app.so_rcvbuf > 0, app, {"so_rcvbuf"}, "a mapped ring has a size of its own");
    idle(!ip && app.reuseport, app, {"reuseport"}, "it is for UDP and TCP; see fanout");
    idle(app.msg_zerocopy && (!ip || app.kind == AppKind::sink), app, {"msg_zerocopy"},
         "it applies to sends on UDP and TCP");
    idle(app.msg_dontwait && app.socket != SocketKind::udp && !(app.is_tcp() && app.msg_zerocopy),
         app, {"msg_dontwait"}, "it is modelled for UDP, and for TCP with msg_zerocopy");
    idle(!app.is_tcp(), app, {"tcp_nodelay", "max_pacing_rate", "backlog"},
         "it is modelled for TCP alone");
    const bool accepts = any_stream([&](auto& stream) {
      return stream.app_index == index && stream.requests_per_connection > 0 &&
             (!stream.host_sends || config_.peer.model == PeerModel::mirror);
    });
    idle(app.is_tcp() && !accepts, app, {"backlog"},
         "the app accepts no connections; see traffic.requests_per_connection");
    if (accepts && app.backlog > k.somaxconn) {
      warn(app.prefix + "backlog is capped at kernel.somaxconn, " + std::to_string(k.somaxconn));
    }
    idle(!app.is_packet(), app, {"buffer_size", "snaplen", "fanout", "qdisc_bypass"},
         "it is for packet sockets");
    idle(app.socket != SocketKind::packet_v3, app, {"block_size", "block_timeout"},
         "it is for packet_v3");
    idle(ip && app.bind_queue, app, {"bind_queue"}, "it is for packet sockets");
    idle(!app.is_xsk() && app.socket != SocketKind::packet_v4 && app.io != Io::io_uring_sqpoll, app,
         {"ring_size"}, "it is for AF_XDP, packet_v4 and io_uring_sqpoll");
    idle(!app.is_xsk() && app.socket != SocketKind::io_uring_zcrx, app, {"umem_frames"},
         "it is for AF_XDP and io_uring_zcrx");
    idle(app.socket != SocketKind::xdp_zerocopy, app, {"need_wakeup"}, "it is for xdp_zerocopy");
    idle(!app.busy_polls(), app, {"busy_poll_budget"}, "the app does not busy poll");
    idle(!app.replies(), app, {"reply", "work_after"}, "only an echo or a proxy replies");
    idle(app.kind != AppKind::proxy, app, {"backend_delay", "backend_delay_cv"},
         "only a proxy has a backend");
    const bool connects = any_stream([&](auto& stream) {
      return stream.app_index == index && stream.tcp && stream.requests_per_connection > 0;
    });
    idle(!connects, app, {"work_per_connection"},
         "its connections stay open; see traffic.requests_per_connection");
    idle(app.socket != SocketKind::udp, app, {"connected"}, "it is for UDP");
    if (app.connected && app.socket == SocketKind::udp && flows > std::ssize(app.cpus)) {
      warn(app.prefix +
           "connected: each flow would have a socket of its own, but here they share the buffers "
           "of their threads' sockets");
    }
    idle(k.napi == NapiMode::off, app, {"busy_poll", "prefer_busy_poll"}, "it needs NAPI");
    idle(k.napi != NapiMode::off && app.prefer_busy_poll && !app.busy_polls(), app,
         {"prefer_busy_poll"}, "it needs busy_poll, or wait = \"epoll\"");
    if (ip && app.so_rcvbuf > k.rmem_max) {
      warn(app.prefix + "so_rcvbuf is capped at kernel.rmem_max, " + std::to_string(k.rmem_max));
    }
    if (app.so_sndbuf > k.wmem_max) {
      warn(app.prefix + "so_sndbuf is capped at kernel.wmem_max, " + std::to_string(k.wmem_max));
    }
  }

  void on_traffic(const TrafficConfig& traffic) {
    const bool pcap = traffic.pattern == Pattern::pcap;
    idle(!traffic.has_rate(), traffic, {"rate", "ramp", "off_time", "zipf"},
         "this pattern has no rate");
    idle(traffic.off_time == 0s, traffic, {"on_time", "on_off_cv"}, "off_time is 0");
    if (traffic.stop <= traffic.start)
      warn(traffic.prefix + "stop is not after start, so it sends nothing");
    idle(traffic.pattern != Pattern::burst, traffic, {"burst", "burst_cv"},
         "the pattern is not burst");
    idle(!traffic.tcp && traffic.requests_per_connection > 0, traffic, {"requests_per_connection"},
         "only TCP has connections");
    if (config_.path.exists && traffic.host_sends && !traffic.tcp) {
      warn("path has no effect on " + traffic.name +
           ": a source's datagram is delivered once it has left the host");
    }
    idle(traffic.tcp, traffic, {"retry"}, "TCP has timers of its own");
    idle(!pcap, traffic, {"file"}, "the pattern is not pcap");
    idle(!pcap && !traffic.arrivals, traffic, {"speedup"}, "the pattern is not pcap or array");
    if (traffic.arrivals) on_arrivals(traffic, *traffic.arrivals);
    idle(pcap, traffic, {"frame", "payload", "flows"}, "the capture has its own");
  }

  void on_arrivals(const TrafficConfig& traffic, const Arrivals& arrivals) {
    idle(!arrivals.payloads.empty(), traffic, {"frame", "payload"}, "the arrivals have their own");
    idle(!arrivals.flows.empty(), traffic, {"flows"}, "the arrivals have their own");
    const auto due_s = [&](Duration time) {
      return to_seconds(traffic.start) + (to_seconds(time) / traffic.speedup);
    };
    const RunConfig& run = config_.run;
    const auto late =
        arrivals.times.end() -
        std::ranges::upper_bound(arrivals.times, to_seconds(run.warmup + run.duration), {}, due_s);
    if (late > 0 && traffic.count == 0) {
      warn(std::to_string(late) + " of " + traffic.name + "'s " +
           std::to_string(arrivals.times.size()) +
           " arrivals fall after the run's end; raise duration");
    }
  }

  Config& config_;
  const HostConfig& host_;
};

}  // namespace

void warn_of_idle_settings(Config& config) { Advice(config).give(); }

}  // namespace nicsim
