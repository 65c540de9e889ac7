#include "app/app.hpp"

#include "socket/tcp_sock.hpp"
#include "socket/udp_socket.hpp"
#include "socket/xsk_socket.hpp"

namespace nicsim {

App::App(Stack& stack, int index, const std::function<void(const Message&)>& on_sent)
    : stack_(stack), machine_(stack.machine), config_(machine_.config.apps[index]), index_(index) {
  if (config_.is_tcp()) {
    open_tcp_sockets();
  } else if (config_.kind == AppKind::source || config_.socket == SocketKind::udp) {
    open_udp_sockets();  // A source reads nothing, and needs only something to wait on.
  } else if (config_.is_packet()) {
    open_packet_sockets();
  } else {
    open_xsk_sockets();
  }
  for (int i = 0; i < threads(); ++i) {
    workers_.push_back(
        std::make_unique<Worker>(stack, index, i, *sockets_[i % sockets_.size()], on_sent));
  }
}

void App::open_udp_sockets() {
  const bool sends_first = config_.kind == AppKind::source || config_.kind == AppKind::client;
  for (int i = 0; i < (config_.reuseport || sends_first ? threads() : 1); ++i) {
    sockets_.push_back(std::make_unique<UdpSocket>(machine_, config_));
  }
}

void App::open_tcp_sockets() {
  NetDevice& device = stack_.device(config_.nic_index);
  for (const int cpu : config_.cpus) {
    auto sockets = std::make_unique<TcpSockets>(stack_, config_, machine_.cpu(cpu));
    if (config_.socket == SocketKind::io_uring_zcrx) {
      sockets->provide_buffers(device.nic.rx.queue(static_cast<int>(sockets_.size())));
    }
    sockets_.push_back(std::move(sockets));
  }
}

void App::open_packet_sockets() {
  const bool one_each = config_.bind_queue || config_.fanout != Fanout::none;
  std::vector<PacketSocket*> members;
  for (int i = 0; i < (one_each ? threads() : 1); ++i) {
    auto socket = make_packet_socket(machine_, config_);
    members.push_back(socket.get());
    sockets_.push_back(std::move(socket));
  }
  std::vector<Tap>& taps = stack_.device(config_.nic_index).taps;
  const Random random = machine_.random("app." + config_.name + ".fanout");
  if (!config_.bind_queue) {
    taps.emplace_back(index_, members, config_.fanout, Tap::kAnyQueue, random);
    return;
  }
  for (int i = 0; i < threads(); ++i) {
    taps.emplace_back(index_, std::vector{members[i]}, Fanout::none, i, random);
  }
}

void App::open_xsk_sockets() {
  for (int i = 0; i < threads(); ++i) {
    Napi& napi = stack_.device(config_.nic_index).napi(i);
    auto socket = std::make_unique<XskSocket>(machine_, config_, napi);
    napi.driver.xdp.bind(*socket, index_);
    sockets_.push_back(std::move(socket));
  }
}

Worker& App::adopt(Flow& flow) {
  FlowEnd& end = flow.ends[machine_.side];
  const bool hashed =
      config_.reuseport && config_.kind != AppKind::source && config_.kind != AppKind::client;
  end.thread =
      static_cast<std::int16_t>(hashed ? reuseport_choice(flow, threads()) : flows_ % threads());
  ++flows_;
  Worker& owner = worker(end.thread);
  if (config_.is_tcp()) end.tcp = &dynamic_cast<TcpSockets&>(owner.socket()).connect(flow);
  if (config_.is_tcp() || config_.socket == SocketKind::udp) end.socket = &owner.socket();
  return owner;
}

}  // namespace nicsim
