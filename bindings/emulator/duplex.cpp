#include "duplex.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "flows.hpp"
#include "packet/packet.hpp"

namespace nicsim::emulator {
namespace {

constexpr std::string_view kToHost = "to_host";
constexpr std::string_view kToPeer = "to_peer";
/// A program that takes longer to answer has probably slept, or will not answer.
constexpr Duration kAwaitReply = 1ms;

int find_stream(const Config& config, const std::string& name) {
  if (config.traffic.empty()) config.run.refuse("traffic", "real frames need a stream to follow");
  std::vector<std::string> names;
  for (const TrafficConfig& traffic : config.traffic) {
    if (name.empty() || scenario::same_name(traffic.name, name)) {
      return static_cast<int>(names.size());
    }
    names.push_back(traffic.name);
  }
  throw InputError("--stream: nothing is called \"" + scenario::excerpt(name) + "\"; allowed are " +
                   scenario::listed(names));
}

Scenario injected(const Scenario& scenario, const std::string& prefix) {
  return scenario.with(prefix + "pattern", std::string("injected"))
      .with(prefix + "outstanding", std::string("auto"));
}

/// Settled and judged as it will run: real frames replace the stream's pattern, rate and sizes.
Config with_real_frames(Scenario scenario, const TrafficConfig& stream) {
  scenario = injected(scenario, stream.prefix);
  if (!stream.sets("flows")) {
    scenario = scenario.with(stream.prefix + "flows", std::int64_t{kMaxConversations});
  }
  Config config = scenario.config();
  for (const char* key : {"rate", "burst", "file", "speedup"}) {
    const std::string replaced = stream.prefix + key + " has no effect";
    std::erase_if(config.warnings, [&](const auto& text) { return text.starts_with(replaced); });
  }
  return config;
}

void refuse_unfit(const Config& config, const TrafficConfig& real) {
  if (config.path.exists) {
    config.path.refuse(config.path.given.begin()->first,
                       "the emulator has no path; shape its devices with tc");
  }
  if (config.host.on_veth()) {
    config.host.nics.front().refuse(
        "driver", "veth puts both ends on the modelled host, and the emulator's peer is real");
  }
  if (real.app_index < 0 && real.action != Action::ip_forward &&
      real.action != Action::xdp_redirect) {
    real.refuse("action",
                "this stream reaches no app and is not forwarded, so no frame would get through; "
                "choose another with --stream");
  }
  if (real.app_index >= 0) {
    const AppConfig& app = config.host.apps[real.app_index];
    if (app.kind == AppKind::proxy) app.refuse("kind", "the emulator has no backend; use echo");
    if (app.multicast) app.refuse("multicast", "the emulator has one reader for each frame");
    if (real.mtu_cut > 0) app.refuse("network", "real frames would not fit this tunnel");
  }
  for (const TrafficConfig& other : config.traffic) {
    if (&other == &real || (other.name != kToHost && other.name != kToPeer)) continue;
    other.refuse("name", "the emulator needs this name for a stream of its own");
  }
}

int add_app(Config& config, AppConfig app) {
  app.name += "-emulated";
  config.host.apps.push_back(std::move(app));
  return static_cast<int>(config.host.apps.size()) - 1;
}

/// The real ends run TCP themselves, so the model must not add segments and ACKs of its own.
void replace_tcp(Config& config, TrafficConfig& real) {
  if (std::ranges::count(config.traffic, real.app_index, &TrafficConfig::app_index) > 1) {
    real.app_index = add_app(config, config.host.apps[real.app_index]);
  }
  AppConfig& app = config.host.apps[real.app_index];
  KernelConfig& kernel = config.host.kernel;
  app.socket = SocketKind::udp;
  // Linux doubles what is asked for.
  app.so_rcvbuf = kernel.tcp_rmem.most / 2;
  app.so_sndbuf = kernel.tcp_wmem.most / 2;
  kernel.rmem_max = std::max(kernel.rmem_max, app.so_rcvbuf);
  kernel.wmem_max = std::max(kernel.wmem_max, app.so_sndbuf);
  real.tcp = false;
  config.warnings.push_back(app.prefix +
                            "socket: each real frame crosses the model as a datagram, with TCP's "
                            "buffers but UDP's costs, and without GRO or TSO");
}

/// The way back through a host that forwards.
TrafficConfig reversed(const Config& config, TrafficConfig back) {
  if (back.nic_index == back.out_nic_index) return back;
  std::swap(back.nic_index, back.out_nic_index);
  back.queue = kAutoCount;
  // A packet or XDP socket, like an XDP program, is attached to one port.
  const bool on_both_ports = back.app_index >= 0
                                 ? config.host.apps[back.app_index].socket == SocketKind::udp
                                 : !back.needs_xdp() || config.host.nics[back.nic_index].xdp;
  if (!on_both_ports) back.app_index = -1;
  if (!on_both_ports || back.action == Action::xdp_pass) {
    back.action = back.app_index >= 0 ? Action::deliver : Action::ip_forward;
  }
  return back;
}

void end_at_app(Config& config, TrafficConfig& in, TrafficConfig& out) {
  AppConfig& app = config.host.apps[in.app_index];
  in.host_sends = in.transmitted = in.replied = out.replied = false;
  out.host_sends = out.transmitted = true;
  if (app.socket != SocketKind::udp) {
    out.max_payload = max_datagram_for(config.host.nics[out.nic_index].mtu);
  }
  if (app.kind == AppKind::echo) app.await_reply = kAwaitReply;
  if (app.kind != AppKind::source || app.socket == SocketKind::udp) return;
  // Such a source reads nothing.
  AppConfig reader = app;
  reader.kind = AppKind::sink;
  reader.socket = SocketKind::udp;
  reader.wait = Wait::block;
  reader.work = {};
  in.app_index = add_app(config, std::move(reader));
}

Route install(Config& config, int index, TrafficConfig traffic, std::string_view name) {
  traffic.name = name;
  traffic.prefix = "traffic." + traffic.name + ".";
  Route route{traffic.name, index, traffic.flows, traffic.max_payload,
              traffic.transmitted ? config.link.delay : Duration{}};
  config.traffic[index] = std::move(traffic);
  return route;
}

}  // namespace

Duplex make_duplex(const Scenario& scenario, const std::string& name) {
  // Only to find the stream, so no rate may be refused yet.
  const Config written = injected(scenario, "traffic.").config();
  const int index = find_stream(written, name);
  Config config = with_real_frames(scenario, written.traffic[index]);
  TrafficConfig& real = config.traffic[index];
  refuse_unfit(config, real);
  if (std::exchange(config.peer.model, PeerModel::ideal) == PeerModel::mirror) {
    config.warnings.emplace_back("peer.model: the peer is real, so no mirror is simulated");
  }
  if (real.tcp) replace_tcp(config, real);
  real.max_payload = kMaxDatagram;

  TrafficConfig in = real;
  TrafficConfig out = real;
  if (real.app_index < 0 || config.host.apps[real.app_index].kind == AppKind::forward) {
    out = reversed(config, real);
  } else {
    end_at_app(config, in, out);
  }

  Duplex duplex;
  duplex.mtu = std::min(config.host.nics[in.nic_index].mtu, config.host.nics[out.nic_index].mtu);
  // The scenario's own direction keeps its place, and so its flows' queues and threads.
  const bool sends = real.host_sends;
  const int added = static_cast<int>(config.traffic.size());
  config.traffic.emplace_back();
  duplex.to_host = install(config, sends ? added : index, std::move(in), kToHost);
  duplex.to_peer = install(config, sends ? index : added, std::move(out), kToPeer);
  duplex.config = std::move(config);
  return duplex;
}

}  // namespace nicsim::emulator
