#include "nicsim/embedded_host.hpp"

#include "base/text.hpp"
#include "config/limits.hpp"
#include "nicsim/scenario.hpp"
#include "report/report.hpp"
#include "run/embedded/outside_stack.hpp"

namespace nicsim {
namespace {

using limits::kLatest;
constexpr int kMostBytes = OutsideStack::kMostBytes;

void require(bool condition, const char* otherwise) {
  if (!condition) throw InputError(otherwise);
}

void fit_ports(Config& config, std::span<const EmbeddedHost::Port> ports) {
  std::vector<NicConfig>& nics = config.host.nics;
  require(!ports.empty(), "an embedded host needs at least one port");
  if (config.host.on_veth()) nics[0].refuse("driver", "an embedded host's ports cannot be veth");
  if (nics.size() > 1 && nics.size() != ports.size()) {
    config.run.refuse("nic", "the host has " + std::to_string(ports.size()) +
                                 " ports; give one NIC for each, or one for all");
  }
  while (nics.size() < ports.size()) {
    nics.push_back(nics[0]);
    nics.back().name += std::to_string(nics.size() - 1);
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    require(ports[i].speed.bits_per_s >= 1 && ports[i].mtu >= 68 && ports[i].mtu <= 65535,
            "a port needs a speed, and an MTU from 68 to 65535");
    nics[i].speed = ports[i].speed;
    nics[i].mtu = ports[i].mtu;
  }
}

/// An app keeps its threads and its ways, but the outside opens its sockets and says what it does.
void fit_app(AppConfig& app) {
  if (app.is_packet() && app.kind == AppKind::sink) return;  // It taps, as tcpdump does.
  if (app.kind == AppKind::compute) return;
  if (app.network != Network::host) app.refuse("network", "an embedded host has no containers");
  if (app.multicast) app.refuse("multicast", "an embedded host's sockets are the outside's");
  if (app.socket != SocketKind::udp && app.socket != SocketKind::tcp) {
    app.refuse("socket", "an embedded host has UDP and TCP sockets, and packet sockets that tap");
  }
  if (app.msg_zerocopy) app.refuse("msg_zerocopy", "an embedded host's sends are copied");
  if (app.io != Io::syscall) app.refuse("io", "an embedded host's apps make system calls");
  for (const auto& [key, set] : {std::pair{"udp_segment", app.udp_segment},
                                 {"udp_gro", app.udp_gro},
                                 {"exact_reads", app.exact_reads}}) {
    if (set) app.refuse(key, "an embedded host's sockets are the outside's");
  }
  app.socket = SocketKind::udp;
  if (app.kind != AppKind::source) app.kind = AppKind::sink;
}

std::vector<TrafficConfig> first_stream_of_each_app(const Config& config) {
  std::vector<TrafficConfig> rules(config.host.apps.size());
  for (int app = 0; app < std::ssize(rules); ++app) {
    const auto first = std::ranges::find(config.traffic, app, &TrafficConfig::app_index);
    if (first != config.traffic.end()) rules[app] = *first;
  }
  return rules;
}

TrafficConfig make_stream(const std::string& name, bool sent) {
  TrafficConfig traffic;
  traffic.name = name;
  traffic.pattern = Pattern::injected;
  traffic.sources = 1;
  traffic.count = 1;  // The outside decides how many, so few are no reason to doubt the run.
  traffic.transmitted = sent;
  return traffic;
}

Config embed(Config config, std::span<const EmbeddedHost::Port> ports) {
  fit_ports(config, ports);
  for (AppConfig& app : config.host.apps) fit_app(app);
  config.embedded = true;
  config.traffic = {make_stream("rx", false), make_stream("tx", true)};
  config.peer.model = PeerModel::ideal;
  config.link.delay = {};
  config.warnings.clear();  // They judge the settings by traffic that is not simulated.
  if (std::ranges::any_of(config.host.nics, &NicConfig::flow_control)) {
    config.warnings.emplace_back(
        "nic.flow_control: pause frames do not leave an embedded host, so no switch or sender "
        "stops; the host itself holds what its link partner would");
  }
  return config;
}

}  // namespace

class EmbeddedHost::Impl {
 public:
  Impl(const Config& config, std::span<const Port> ports, Outside& outside, Mode mode)
      : world(embed(config, ports), mode, {}),
        stack(world, first_stream_of_each_app(config), outside) {
    for (int i = 0; i < std::ssize(ports); ++i) world.link(i).to_host.forbid_lazy_arrivals();
  }

  void check_time(Time at, Time earlier_call = {}) const {
    require(at >= std::max(earlier_call, world.engine.now()) && at <= kLatest,
            "the time must lie between now() and 30 days, and not before that of an earlier call");
  }
  // These two come after a call's other checks, since they note the time.
  Time accept_arrival(Time at) {
    check_time(at, latest_arrival_);
    return latest_arrival_ = at;
  }
  Time accept_call(Time at) {
    if (advancing) return world.engine.now();
    check_time(at, latest_call_);
    return latest_call_ = at;
  }

  [[nodiscard]] NicTransmitter& transmitter(int port) {
    require(port >= 0 && port < std::ssize(world.config.host.nics), "there is no such port");
    return world.host().root().nic(port)->tx;
  }

  void check(const Frame& frame, bool sent) const {
    const std::vector<NicConfig>& nics = world.config.host.nics;
    require(frame.port >= 0 && frame.port < std::ssize(nics), "there is no such port");
    require(frame.payload >= 0 && frame.length > frame.payload,
            "a frame must be longer than its payload, which cannot be negative");
    require(frame.length <= (sent ? nics[frame.port].mtu : 65535) + kEthernetHeader,
            "the frame is too long for its port");
    require(frame.priority >= 0 && frame.priority <= 15, "a priority must be from 0 to 15");
  }

  [[nodiscard]] bool is_tcp(SocketId socket) const {
    require(socket >= 0 && socket < stack.sockets(), "there is no such socket");
    return stack.is_tcp(socket);
  }

  World world;
  OutsideStack stack;
  bool advancing = false;

 private:
  Time latest_arrival_{};
  Time latest_call_{};
};

EmbeddedHost::EmbeddedHost(const Scenario& scenario, std::span<const Port> ports, Outside& outside,
                           Mode mode)
    : impl_(std::make_unique<Impl>(scenario.config(), ports, outside, mode)) {
  impl_->world.config.require_unsteered();
  impl_->world.config.run.require_fixed_duration();
}
EmbeddedHost::EmbeddedHost(EmbeddedHost&&) noexcept = default;
EmbeddedHost& EmbeddedHost::operator=(EmbeddedHost&&) noexcept = default;
EmbeddedHost::~EmbeddedHost() = default;

Time EmbeddedHost::now() const { return impl_->world.engine.now(); }

Time EmbeddedHost::next_deadline() const {
  const Time time = impl_->stack.next_callback();
  return time > kLatest ? kNever : time;
}

void EmbeddedHost::advance_to(Time time) {
  require(!impl_->advancing, "advance_to: not allowed from a callback, or after one has thrown");
  require(time >= now() && time <= kLatest,
          "advance_to: the time must lie between now() and 30 days");
  impl_->advancing = true;
  impl_->world.advance_to(time);
  impl_->advancing = false;
}

Result EmbeddedHost::result() const {
  Measurement measurement = impl_->world.measure();
  return report(measurement, {});
}

std::span<const std::string> EmbeddedHost::warnings() const { return impl_->world.config.warnings; }

EmbeddedHost::SocketId EmbeddedHost::open(Protocol protocol, std::string_view app) {
  require(protocol != Protocol::other, "open: a socket is UDP or TCP");
  const std::vector<AppConfig>& apps = impl_->world.config.host.apps;
  const auto found = std::ranges::find_if(apps, [&](const AppConfig& each) {
    return each.socket == SocketKind::udp && each.kind != AppKind::compute &&
           (app.empty() || scenario::same_name(each.name, app));
  });
  if (found == apps.end()) {
    const std::string called = app.empty() ? "" : " called \"" + scenario::excerpt(app) + "\"";
    impl_->world.config.run.refuse("app", "no app" + called + " has UDP or TCP sockets");
  }
  return impl_->stack.open(protocol == Protocol::tcp, static_cast<int>(found - apps.begin()));
}

void EmbeddedHost::bind(SocketId socket, std::uint16_t port, bool ipv6) {
  require(!impl_->is_tcp(socket), "bind: the socket must be UDP");
  impl_->stack.bind(socket, port, ipv6);
}

void EmbeddedHost::deliver(SocketId socket, int bytes, Token data) {
  require(impl_->stack.in_protocol(), "deliver: allowed only from on_protocol");
  require(bytes >= 0 && bytes <= (impl_->is_tcp(socket) ? kMostBytes : 65535),
          "deliver: a datagram has up to 65535 bytes, and a stream takes up to 1 GiB at once");
  impl_->stack.deliver(socket, bytes, data);
}

bool EmbeddedHost::more_merged() const { return impl_->stack.more_merged(); }

void EmbeddedHost::arrive(Time at, const Frame& frame) {
  impl_->check(frame, false);
  impl_->stack.arrive(impl_->accept_arrival(at), frame);
}

void EmbeddedHost::transmitted(Time at, int port) {
  NicTransmitter& transmitter = impl_->transmitter(port);
  require(transmitter.awaits_wire(), "transmitted: the port has no frame on the wire");
  impl_->check_time(at);
  transmitter.frame_left(at);
}

void EmbeddedHost::send(Time at, const Frame& frame) {
  impl_->check(frame, true);
  impl_->stack.send(impl_->accept_call(at), frame);
}

void EmbeddedHost::send_datagram(Time at, SocketId socket, const Frame& frame) {
  impl_->check(frame, true);
  require(!impl_->is_tcp(socket), "send_datagram: the socket must be UDP");
  impl_->stack.send_datagram(impl_->accept_call(at), socket, frame);
}

void EmbeddedHost::write(Time at, SocketId socket, int bytes, Token data) {
  require(impl_->is_tcp(socket), "write: the socket must be TCP");
  require(bytes >= 0 && bytes <= kMostBytes, "write: a stream takes up to 1 GiB at once");
  impl_->stack.write(impl_->accept_call(at), socket, bytes, data);
}

}  // namespace nicsim
