#include "config/control.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "config/config.hpp"

namespace nicsim {
namespace {

struct LiveKeys {
  std::string_view table;
  std::string_view keys;  ///< With spaces between.
  bool Effects::* effect = nullptr;
};

constexpr auto kLiveKeys = std::to_array<LiveKeys>({
    {"cpu", "clock min_clock governor max_cstate"},
    {"nic",
     "rx_usecs rx_frames tx_usecs tx_frames adaptive_rx adaptive_tx rx_ring tx_ring gro lro tso "
     "gso gso_max_size gro_max_size xps flow_control reset_time"},
    {"nic", "queues irq_cpus steering rss_key rss_table udp_hash tcp_hash", &Effects::steering},
    {"nic", "txqueuelen", &Effects::qdisc},
    {"kernel",
     "napi napi_cpus napi_priority netdev_budget netdev_budget_usecs netdev_max_backlog dev_weight "
     "gro_normal_batch napi_defer_hard_irqs gro_flush_timeout irq_suspend_timeout flow_limit_cpus "
     "optmem_max nf_conntrack_max tcp_rmem tcp_wmem tcp_slow_start_after_idle tcp_autocorking "
     "tcp_limit_output_bytes"},
    {"kernel", "rps_cpus rfs", &Effects::steering},
    {"qdisc",
     "kind mq limit quantum rate ceil burst latency target interval flows memory_limit ecn "
     "ce_threshold drop_batch flow_limit initial_quantum maxrate refill_delay timer_slack",
     &Effects::qdisc},
    {"htb_class", "rate ceil burst cburst prio quantum limit", &Effects::qdisc},
    {"app",
     "priority nice cpu_quota cpu_period wait batch max_events work work_after work_on_waking "
     "work_cv work_per_byte work_per_connection backend_delay backend_delay_cv reply stall "
     "stall_every so_rcvbuf so_sndbuf busy_poll prefer_busy_poll busy_poll_budget tcp_nodelay "
     "max_pacing_rate udp_segment"},
    {"app", "cpus", &Effects::steering},
    {"traffic", "rate ramp stop burst frame payload", &Effects::traffic},
    {"traffic", "queue", &Effects::steering},
    {"path", "rate buffer loss ecn_threshold"},
});

constexpr std::string_view kOfNewSockets =
    "rmem_default wmem_default rmem_max wmem_max somaxconn tcp_congestion_control tcp_ecn";

bool lists(std::string_view keys, const std::string& key) {
  return (' ' + std::string(keys) + ' ').find(' ' + key + ' ') != std::string::npos;
}

void check_host(const HostConfig& before, const HostConfig& after, const auto& require) {
  const auto without_napi = [](const HostConfig& host) {
    return host.kernel.napi == NapiMode::off;
  };
  require(without_napi(before) == without_napi(after), "kernel.napi cannot change to or from off");
  for (std::size_t i = 0; i < after.nics.size(); ++i) {
    const NicConfig& nic = after.nics[i];
    require(nic.mtu == before.nics[i].mtu,
            "that frame needs another MTU; give " + nic.prefix + "mtu from the start");
    require(nic.polled_by < 0 || nic.queues == before.nics[i].queues,
            "a port that an app polls keeps its queues");
    require(nic.driver != Driver::veth || !nic.resets_from(before.nics[i]),
            "a veth pair keeps its queues and its rings");
  }
  for (std::size_t i = 0; i < after.apps.size(); ++i) {
    const AppConfig& app = after.apps[i];
    require(app.cpus.size() == before.apps[i].cpus.size(),
            app.prefix + "cpus must list a CPU for each of the " +
                std::to_string(before.apps[i].cpus.size()) +
                " pinned threads; with app.threads it may list any number");
  }
  require((before.qdisc.kind == QdiscKind::policy) == (after.qdisc.kind == QdiscKind::policy),
          "a qdisc of your own cannot be replaced");
}

}  // namespace

void declare(Schema& s, ControlConfig& c) {
  s.text(c.policy.name,
         {"policy", kNoPolicy,
          "A controller of your own, which sees a sample in each period and may change settings."});
  s.duration(c.period, 1s, {1us, 24h},
             {"period", "1ms", "The time between calls to the controller."});
}

void Effects::add(const std::string& key, const std::string& source) {
  const std::string own = key.starts_with("peer.") ? key.substr(key.find('.') + 1) : key;
  const std::string table = own.substr(0, own.find('.'));
  const std::string last = own.substr(own.rfind('.') + 1);
  std::string others;
  for (const LiveKeys& live : kLiveKeys) {
    if (live.table != table) continue;
    if (lists(live.keys, last)) {
      if (live.effect != nullptr) this->*live.effect = true;
      return;
    }
    others += (others.empty() ? "" : " ") + std::string(live.keys);
  }
  std::string why = "cannot change during a run.";
  if (table == "kernel" && lists(kOfNewSockets, last)) {
    why +=
        " Linux would leave the open sockets as they are. For a buffer, set app.so_rcvbuf or "
        "app.so_sndbuf.";
  } else if (!others.empty()) {
    why += " Of [" + table + "], these can: " + boost::replace_all_copy(others, " ", ", ") + '.';
  }
  throw InputError(source + ": " + key + ": " + why);
}

void check_change(const Config& before, const Config& after, const std::string& source) {
  const auto require = [&](bool holds, const std::string& why) {
    if (!holds) throw InputError(source + ": during a run, " + why);
  };
  check_host(before.host, after.host, require);
  if (before.peer.model == PeerModel::mirror) check_host(before.mirror, after.mirror, require);
  require(before.path.exists == after.path.exists,
          "a path cannot come or go; give path.rate from the start");
  for (std::size_t i = 0; i < after.traffic.size(); ++i) {
    const TrafficConfig& traffic = after.traffic[i];
    const bool same_stop = traffic.stop == before.traffic[i].stop;
    require(same_stop || traffic.has_rate() ||
                (traffic.pattern == Pattern::closed_loop && traffic.stop < before.traffic[i].stop),
            traffic.prefix + "stop can move only with a rate, or forward in a closed loop");
  }
}

}  // namespace nicsim
