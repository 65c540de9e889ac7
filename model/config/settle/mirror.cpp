#include <algorithm>

#include "config/settle/steps.hpp"

namespace nicsim {

bool peer_sets(const Section& mirror, const Section& host, std::string_view key) {
  const auto own = mirror.given.find(key);
  const auto inherited = host.given.find(key);
  if (own == mirror.given.end()) return false;
  return inherited == host.given.end() || inherited->second.layer != own->second.layer;
}

namespace {

void mirror_nic(NicConfig& nic, const NicConfig& host) {
  for (const std::string_view key : {"speed", "mtu"}) {
    if (peer_sets(nic, host, key))
      nic.refuse(key, "both ends of a link must agree; set the host's");
  }
  nic.speed = host.speed;
  nic.mtu = host.mtu;
}

void mirror_app(AppConfig& app, const AppConfig& host, bool has_streams) {
  if (peer_sets(app, host, "kind")) app.refuse("kind", "it follows from the host's app.kind");
  app.nic_index = host.nic_index;
  app.kind = AppKind::source;
  if (host.kind == AppKind::echo) app.kind = AppKind::client;
  if (host.kind == AppKind::source) app.kind = AppKind::sink;

  // Work and stalls are those of the program under study, not of whatever talks to it.
  for (const auto& [key, work] : {std::pair{"work", &app.work},
                                  {"work_on_waking", &app.work_on_waking},
                                  {"work_per_byte", &app.work_per_byte},
                                  {"work_per_connection", &app.work_per_connection}}) {
    if (!peer_sets(app, host, key)) *work = {};
  }
  if (!peer_sets(app, host, "cpu_quota")) app.cpu_quota = {};
  app.multicast = false;
  if (!has_streams) app.io = Io::syscall;
  if (!peer_sets(app, host, "exact_reads")) app.exact_reads = false;
  if (!peer_sets(app, host, "stall")) app.stall.length = {};
  if (!has_streams) app.wait = Wait::block;
  if (!peer_sets(app, host, "socket") || !has_streams) {
    if (host.is_tcp()) app.socket = SocketKind::tcp;
    if (host.socket == SocketKind::pktgen || !has_streams) app.socket = SocketKind::udp;
  } else if (app.is_tcp() != host.is_tcp()) {
    app.refuse("socket", "both ends must use TCP, or neither");
  }
}

}  // namespace

void settle_mirror(Config& config) {
  HostConfig& mirror = config.mirror;
  const HostConfig& host = config.host;
  if (mirror.nics.size() != host.nics.size() || mirror.apps.size() != host.apps.size()) {
    config.peer.refuse("model", "a mirror has one NIC and one app for each of the host's");
  }
  for (const TrafficConfig& traffic : config.traffic) {
    if (traffic.app_index >= 0) continue;
    config.peer.refuse("model", "a mirror sends from an app opposite the host's, and the stream " +
                                    traffic.name + " has none; use ideal");
  }
  for (std::size_t i = 0; i < host.nics.size(); ++i) mirror_nic(mirror.nics[i], host.nics[i]);
  for (int i = 0; i < std::ssize(host.apps); ++i) {
    const bool used = std::ranges::count(config.traffic, i, &TrafficConfig::app_index) > 0;
    mirror_app(mirror.apps[i], host.apps[i], used);
  }
}

}  // namespace nicsim
