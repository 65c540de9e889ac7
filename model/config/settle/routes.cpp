#include <algorithm>

#include "base/text.hpp"
#include "config/frames.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

constexpr double kMaxOverLineRate = 100;
constexpr double kFewestWhileOn = 1e-3;

template <class Table>
int find_named(const std::vector<Table>& tables, std::string_view name) {
  const auto found = std::ranges::find_if(
      tables, [&](const Table& table) { return scenario::same_name(table.name, name); });
  return found == tables.end() ? -1 : static_cast<int>(found - tables.begin());
}

/// The table that `key` of `from` names, or `otherwise` if it names none.
template <class Table>
int resolve(const std::vector<Table>& tables, const Section& from, std::string_view key,
            const std::string& name, int otherwise) {
  if (name.empty()) return otherwise;
  if (const int index = find_named(tables, name); index >= 0) return index;
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const Table& table : tables) names.push_back(table.name);
  from.refuse(key, "nothing is called \"" + scenario::excerpt(name) + "\"; allowed are " +
                       (names.empty() ? "none" : scenario::listed(names)) + "." +
                       scenario::did_you_mean(scenario::nearest(name, names)));
}

void link_stream(TrafficConfig& traffic, const HostConfig& host) {
  const AppConfig* app = nullptr;
  const bool for_app = traffic.action == Action::deliver || traffic.action == Action::xdp_pass;
  const auto first = std::ranges::find_if(
      host.apps, [](const AppConfig& each) { return each.kind != AppKind::compute; });
  if (for_app && (first != host.apps.end() || !traffic.app.empty())) {
    const int namesake = find_named(host.apps, traffic.name);
    traffic.app_index =
        resolve(host.apps, traffic, "app", traffic.app,
                namesake >= 0 ? namesake : static_cast<int>(first - host.apps.begin()));
    app = &host.apps[traffic.app_index];
    if (app->kind == AppKind::compute)
      traffic.refuse("app", app->name + " only computes, and has no socket");
    traffic.tcp = app->is_tcp();
    traffic.host_sends = app->kind == AppKind::source;
    traffic.replied = app->replies();
  }

  int nic = std::max(find_named(host.nics, traffic.name), 0);
  if (app != nullptr) nic = resolve(host.nics, *app, "nic", app->nic, nic);
  nic = traffic.nic_index = resolve(host.nics, traffic, "nic", traffic.nic, nic);

  const bool relayed = app != nullptr && app->kind == AppKind::forward;
  const bool routed =
      relayed || traffic.action == Action::xdp_redirect || traffic.action == Action::ip_forward;
  int out = (nic + 1) % static_cast<int>(host.nics.size());
  if (relayed) out = resolve(host.nics, *app, "out_nic", app->out_nic, out);
  out = resolve(host.nics, traffic, "out_nic", traffic.out_nic, out);
  traffic.out_nic_index = routed ? out : nic;
  traffic.transmitted =
      routed || traffic.host_sends || traffic.replied || traffic.action == Action::xdp_tx;
}

/// Whether `frame` gives the size, and not `payload`. If both do, the later wins.
bool sized_by_frame(const TrafficConfig& traffic) {
  const auto payload = traffic.given.find("payload");
  const auto frame = traffic.given.find("frame");
  if (payload == traffic.given.end()) return true;
  if (frame == traffic.given.end()) return false;
  if (frame->second.layer == payload->second.layer) {
    traffic.refuse("payload", "give either frame or payload, since each sets the other");
  }
  return frame->second.layer > payload->second.layer;
}

void settle_mtu(NicConfig& nic, int index, const std::vector<TrafficConfig>& streams) {
  const bool automatic = nic.mtu == kAutoCount;
  if (automatic) nic.mtu = 1500;
  for (const TrafficConfig& traffic : streams) {
    if (traffic.nic_index != index && traffic.out_nic_index != index) continue;
    const int needed = traffic.frame.largest() - kEthernetHeader - kFcs;
    if (!sized_by_frame(traffic) || needed <= nic.mtu) continue;
    if (!automatic) {
      traffic.refuse("frame", "at most " + std::to_string(nic.mtu + kEthernetHeader + kFcs) +
                                  " bytes fit " + nic.prefix + "mtu; raise that, or give payload");
    }
    nic.mtu = needed;
  }
}

void check_payload(const Section& section, std::string_view key, const SizeMix& sizes,
                   const TrafficConfig& traffic) {
  for (const auto& entry : sizes.entries) {
    if (traffic.tcp && entry.bytes == 0) section.refuse(key, "a TCP message needs at least 1 byte");
    if (entry.bytes <= traffic.max_payload) continue;
    section.refuse(key, "at most " + std::to_string(traffic.max_payload) + " bytes fit " +
                            (traffic.max_payload == kMaxDatagram
                                 ? "a UDP datagram"
                                 : "one frame, and this socket cannot fragment"));
  }
}

void settle_sizes(TrafficConfig& traffic, const Config& config) {
  if (sized_by_frame(traffic)) {
    traffic.payload = traffic.frame;
    for (auto& entry : traffic.payload.entries) {
      entry.bytes = std::max(entry.bytes - kFcs - (traffic.tcp ? kTcpHeaders : kUdpHeaders), 1);
    }
  }
  traffic.max_payload = traffic.tcp ? 1 << 30 : kMaxDatagram;
  if (const int index = traffic.app_index; index >= 0) {
    const AppConfig& app = config.host.apps[index];
    const bool mirror_sends = config.peer.model == PeerModel::mirror && !traffic.host_sends &&
                              index < std::ssize(config.mirror.apps);
    if (((traffic.host_sends || traffic.replied) && !app.is_ip()) ||
        (mirror_sends && !config.mirror.apps[index].is_ip())) {
      traffic.max_payload = max_datagram_for(config.host.nics[traffic.nic_index].mtu);
    }
    if (traffic.replied) check_payload(app, "reply", app.reply, traffic);
  }
  check_payload(traffic, "payload", traffic.payload, traffic);
  check_payload(traffic, "pattern", traffic.array_payloads, traffic);
}

void settle_pattern(TrafficConfig& traffic, const NicConfig& nic) {
  if (traffic.sources == kAutoCount) traffic.sources = traffic.flows;
  if (traffic.pattern == Pattern::closed_loop) {
    if (traffic.outstanding == kAutoCount) traffic.outstanding = 1;
  } else if (traffic.pattern == Pattern::pcap) {
    if (traffic.capture.empty()) traffic.refuse("pattern", "pcap needs " + traffic.prefix + "file");
    if (traffic.tcp) {
      traffic.refuse("pattern",
                     "a capture is replayed as datagrams, so its app cannot have a TCP socket");
    }
  } else if (traffic.has_rate() && line_share(traffic, nic) > kMaxOverLineRate) {
    traffic.refuse("rate", "this is over 100 times what the link can carry; check the unit");
  }
  if (traffic.has_rate() && traffic.off_time > 0s &&
      messages_per_s(traffic, nic) * to_seconds(traffic.on_time) < kFewestWhileOn) {
    traffic.refuse("on_time", "at this rate, under one such time in 1,000 would have a message");
  }
  if (traffic.queue >= nic.queues) {
    traffic.refuse("queue",
                   "must be below " + nic.prefix + "queues, " + std::to_string(nic.queues));
  }
  // A flow has one connection at a time, so its later messages wait for their turn.
  if (traffic.tcp && traffic.requests_per_connection > 0 && traffic.outstanding == kAutoCount) {
    traffic.outstanding = std::min(traffic.requests_per_connection, 65536);
  }
}

void link_app(AppConfig& app, int index, const Config& config) {
  const auto first = std::ranges::find(config.traffic, index, &TrafficConfig::app_index);
  app.nic_index = resolve(config.host.nics, app, "nic", app.nic,
                          first == config.traffic.end() ? 0 : first->nic_index);
  const bool bound = app.is_packet() || app.is_xsk() || app.socket == SocketKind::io_uring_zcrx;
  for (const TrafficConfig& traffic : config.traffic) {
    if (traffic.app_index != index) continue;
    if (bound && traffic.nic_index != app.nic_index) {
      traffic.refuse("nic", "the socket of " + app.name + " is bound to " +
                                config.host.nics[app.nic_index].name +
                                "; give this stream an app of its own");
    }
    if (app.is_xsk() && traffic.action == Action::xdp_pass) {
      traffic.refuse("action", "xdp_pass goes to the stack, which cannot reach an AF_XDP socket");
    }
  }
}

}  // namespace

void settle_routes(Config& config) {
  HostConfig& host = config.host;
  if (host.nics.empty()) config.run.refuse("nic", "a host needs at least one NIC");
  for (TrafficConfig& traffic : config.traffic) link_stream(traffic, host);
  for (int i = 0; NicConfig& nic : host.nics) {
    if (nic.speed.bits_per_s == 0) nic.speed = line_rate(nic, config.link);
    settle_mtu(nic, i++, config.traffic);
  }
  for (int i = 0; AppConfig& app : host.apps) link_app(app, i++, config);
  for (TrafficConfig& traffic : config.traffic) {
    settle_sizes(traffic, config);
    NicConfig& nic = host.nics[traffic.nic_index];
    settle_pattern(traffic, nic);
    nic.xdp = nic.xdp || traffic.needs_xdp();
  }
}

}  // namespace nicsim
