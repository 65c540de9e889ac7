// Containers, proxies, multicast and connection tracking.
#include <algorithm>

#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

/// VXLAN adds IP, UDP, its own 8 bytes and the inner Ethernet header. A VPN adds IP, UDP, and some
/// 32 bytes of its own.
int encapsulation_of(Network network) {
  return network == Network::vxlan ? 50 : network == Network::tun ? 60 : 0;
}

void check_kind(const AppConfig& app, const Config& config) {
  if (app.kind == AppKind::proxy && app.socket != SocketKind::tcp) {
    app.refuse("kind", "a proxy speaks TCP; set " + app.prefix + "socket = \"tcp\"");
  }
  if (app.kind == AppKind::proxy &&
      (config.peer.model == PeerModel::mirror || config.host.on_veth())) {
    app.refuse("kind", "a proxy's clients and backend are an ideal peer, and not a mirror");
  }
  if (app.multicast && (app.kind != AppKind::sink || app.socket != SocketKind::udp)) {
    app.refuse("multicast", "it is for a sink with UDP sockets");
  }
  if (app.multicast && app.reuseport) {
    app.refuse("multicast", "every socket gets every datagram, so reuseport would share nothing");
  }
}

void settle_network(AppConfig& app, HostConfig& host, Warnings& warnings) {
  if (app.network == Network::host || app.kind == AppKind::compute) return;
  if ((app.socket != SocketKind::udp && app.socket != SocketKind::tcp) ||
      app.kind == AppKind::forward) {
    app.refuse("network", "only a UDP or TCP app that forwards nothing can be in a container");
  }
  if (app.busy_polls()) {
    warnings.push_back(app.prefix + "busy_poll has no effect: a container's device has no NAPI");
  }
  app.busy_poll = 0s;
  app.prefer_busy_poll = false;
  NicConfig& nic = host.nics[app.nic_index];
  // dev_disable_lro, for a device that forwards. A tunnel's frames are not TCP.
  if (app.network != Network::macvlan && std::exchange(nic.lro, false) && nic.sets("lro")) {
    warnings.push_back(nic.prefix + "lro has no effect: " + app.name +
                       " is behind a bridge or tun");
  }
}

void size_frames(TrafficConfig& traffic, const Config& config) {
  const AppConfig& app = config.host.apps[traffic.app_index];
  const bool mirror = config.peer.model == PeerModel::mirror;
  const AppConfig& opposite = mirror ? config.mirror.apps[traffic.app_index] : app;
  if (encapsulation_of(app.network) != encapsulation_of(opposite.network)) {
    opposite.refuse("network", "a tunnel must be the same at both ends");
  }
  const NicConfig& nic = config.host.nics[traffic.nic_index];
  traffic.encapsulation = encapsulation_of(app.network);
  traffic.mtu_cut = traffic.encapsulation;
  for (const AppConfig* end : {&app, &opposite}) {
    if (traffic.encapsulation == 0 || end->tunnel_mtu == kAutoCount) continue;
    if (const int most = nic.mtu - traffic.encapsulation; end->tunnel_mtu > most) {
      end->refuse("tunnel_mtu", "at most " + std::to_string(most) + " fits " + nic.prefix + "mtu");
    }
    traffic.mtu_cut = std::max(traffic.mtu_cut, nic.mtu - end->tunnel_mtu);
  }
  if (app.network != Network::host && traffic.nic_index != app.nic_index) {
    traffic.refuse("nic", "the container of " + app.name + " is behind another NIC");
  }
  if (traffic.mtu_cut > 0 && traffic.pattern == Pattern::pcap) {
    traffic.refuse("pattern", "a capture's frames cannot go through a tunnel");
  }
}

/// A run is far shorter than an entry's life, so it starts with the table as the load would leave
/// it.
void settle_conntrack(HostConfig& host, const Config& config, Warnings& warnings) {
  KernelConfig& kernel = host.kernel;
  const bool bridged = std::ranges::any_of(host.apps, [](const AppConfig& app) {
    return app.network == Network::bridge && app.kind != AppKind::compute;
  });
  if (kernel.conntrack_is_auto) kernel.conntrack = bridged;
  if (!kernel.conntrack) return;
  double opened_per_s = 0;
  double lasting = 0;
  for (const TrafficConfig& traffic : config.traffic) {
    if (!traffic.tcp || traffic.requests_per_connection == 0) {
      lasting += traffic.flows;
    } else if (traffic.has_rate()) {
      opened_per_s += messages_per_s(traffic, config.host.nics[traffic.nic_index]) /
                      traffic.requests_per_connection;
    } else {
      warnings.push_back(kernel.prefix + "conntrack starts with an empty table, since " +
                         traffic.name + " has no rate; it lasts only below nf_conntrack_max / " +
                         "nf_conntrack_tcp_timeout_time_wait connections a second");
    }
  }
  kernel.conntrack_closed_before =
      std::min(opened_per_s * to_seconds(kernel.nf_conntrack_time_wait),
               std::max(kernel.nf_conntrack_max - lasting, 0.0));
}

}  // namespace

void settle_networks(Config& config) {
  for (const AppConfig& app : config.host.apps) check_kind(app, config);
  for (TrafficConfig& traffic : config.traffic) {
    if (traffic.app_index >= 0) size_frames(traffic, config);
  }
  Warnings repeats;
  for (HostConfig* host : {&config.host, &config.mirror}) {
    const bool studied = host == &config.host;
    if (!studied && config.peer.model != PeerModel::mirror) break;
    for (AppConfig& app : host->apps)
      settle_network(app, *host, studied ? config.warnings : repeats);
    settle_conntrack(*host, config, studied ? config.warnings : repeats);
  }
}

}  // namespace nicsim
