#include "app/app.hpp"

#include "socket/multicast.hpp"
#include "socket/polled_ports.hpp"
#include "socket/tcp/sock.hpp"
#include "socket/udp_socket.hpp"
#include "socket/xsk_socket.hpp"

namespace nicsim {

App::App(Netns& netns, int index, const OnSent& on_sent)
    : netns_(netns), machine_(netns.machine), config_(netns.config.apps[index]), index_(index) {
  // A source reads nothing, and needs only something to wait on.
  if (config_.socket == SocketKind::udp || (config_.kind == AppKind::source && !config_.is_tcp() &&
                                            config_.socket != SocketKind::dpdk)) {
    open_udp_sockets();
  } else if (config_.is_packet()) {
    open_packet_sockets();
  } else if (config_.is_xsk()) {
    open_xsk_sockets();
  }
  for (int i = 0; i < threads(); ++i) {
    const Caller caller{netns, config_, index, i};
    Thread& thread = *threads_.emplace_back(make_thread(caller));
    if (config_.is_tcp()) open_tcp_sockets(thread);
    if (config_.socket == SocketKind::dpdk)
      sockets_.push_back(std::make_unique<PolledPorts>(caller));
    workers_.push_back(make_worker(caller, thread, on_sent));
  }
}

std::unique_ptr<Worker> App::make_worker(const Caller& caller, Thread& thread,
                                         const OnSent& on_sent) {
  Socket& socket = socket_of(caller.thread_index);
  if (config_.io != Io::io_uring_sqpoll)
    return std::make_unique<Worker>(caller, thread, socket, on_sent);
  SqPoll& ring =
      *rings_.emplace_back(std::make_unique<SqPoll>(caller, socket, make_sender(caller)));
  auto worker = std::make_unique<Worker>(caller, thread, ring, on_sent);
  worker->send_with(ring.submitter());
  return worker;
}

void App::reconfigure() {
  for (const auto& socket : sockets_) socket->reconfigure();
  for (const auto& ring : rings_) ring->reconfigure();
  for (int i = 0; i < threads(); ++i) {
    configure_thread(*threads_[i], config_, i);
    worker(i).reconfigure();
  }
}

void App::open_udp_sockets() {
  const bool sends_first = config_.kind == AppKind::source || config_.kind == AppKind::client;
  for (int i = 0; i < (config_.reuseport || config_.multicast || sends_first ? threads() : 1);
       ++i) {
    sockets_.push_back(std::make_unique<UdpSocket>(machine_.around(config_.cpus, i), config_));
  }
  if (config_.multicast) group_ = std::make_unique<MulticastGroup>(machine_, sockets_);
}

void App::open_tcp_sockets(const Thread& thread) {
  const int most = netns_.config.kernel.somaxconn;
  if (listeners_.empty() || config_.reuseport) {
    listeners_.push_back({.backlog = config_.backlog < 0 ? most : std::min(config_.backlog, most)});
  }
  auto sockets = std::make_unique<TcpSockets>(netns_, config_, thread, listeners_.back());
  if (config_.socket == SocketKind::io_uring_zcrx) {
    sockets->provide_buffers(
        netns_.device(config_.nic_index).queue(static_cast<int>(sockets_.size())));
  }
  sockets_.push_back(std::move(sockets));
}

void App::open_packet_sockets() {
  const bool one_each = config_.bind_queue || config_.fanout != Fanout::none;
  std::vector<PacketSocket*> members;
  for (int i = 0; i < (one_each ? threads() : 1); ++i) {
    auto socket = make_packet_socket(machine_, config_);
    members.push_back(socket.get());
    sockets_.push_back(std::move(socket));
  }
  NetDevice& device = netns_.device(config_.nic_index);
  const Random random = netns_.random("app." + config_.name + ".fanout");
  if (!config_.bind_queue) {
    device.add_tap(
        taps_.emplace_back(index_, members, config_.fanout, PacketTap::kAnyQueue, random));
    return;
  }
  for (int i = 0; i < threads(); ++i) {
    device.add_tap(taps_.emplace_back(index_, std::vector{members[i]}, Fanout::none, i, random));
  }
}

void App::open_xsk_sockets() {
  for (int i = 0; i < threads(); ++i) {
    QueueDriver& queue = netns_.device(config_.nic_index).queue(i);
    sockets_.push_back(
        std::make_unique<XskSocket>(machine_.around(config_.cpus, i), config_, index_, queue));
  }
}

Worker& App::adopt(Flow& flow, Hop& hop, const TcpOptions* tcp) {
  const bool hashed =
      config_.reuseport && config_.kind != AppKind::source && config_.kind != AppKind::client;
  hop.thread = flow.to_backend
                   ? netns_.hop_of(*flow.partner).thread
                   : static_cast<std::int16_t>(hashed ? reuseport_choice(flow, threads())
                                                      : flows_++ % threads());
  Worker& owner = worker(hop.thread);
  if (config_.is_tcp()) dynamic_cast<TcpSockets&>(socket_of(hop.thread)).connect(flow, hop, *tcp);
  if (config_.is_ip()) hop.socket = &socket_of(hop.thread);
  if (group_) hop.socket = group_.get();
  return owner;
}

}  // namespace nicsim
