#include "socket/tcp/options.hpp"

#include "config/frames.hpp"
#include "kernel/socket.hpp"

namespace nicsim {
namespace {

constexpr int kDefaultRcvbuf = 131072;
constexpr int kDefaultSndbuf = 16384;
/// sk_setup_caps leaves room for the headers.
constexpr int kRoomForHeaders = 321;

/// `locked` is the size that a socket option has set, or zero.
TcpBuffer buffer_of(const KernelConfig& kernel, const SysctlSizes& sizes, int usual,
                    std::int64_t locked) {
  if (locked > 0) return {locked, locked};
  if (kernel.has_fixed_cwnd()) return {sizes.most, sizes.most};
  const int initial = sizes.initial > 0 ? sizes.initial : std::min(usual, sizes.most);
  return {initial, std::max(initial, sizes.most)};
}

TcpOptions options_in(const HostConfig& host, const Config& config, const TrafficConfig& traffic) {
  const KernelConfig& kernel = host.kernel;
  const AppConfig& app = host.apps[traffic.app_index];
  const NicConfig& nic = host.nics[traffic.nic_index];
  const int mss = mss_for(nic.mtu - traffic.mtu_cut);
  const int segments = nic.tso || nic.gso ? (nic.gso_max_size - kRoomForHeaders) / mss : 1;
  TcpBuffer sndbuf = buffer_of(kernel, kernel.tcp_wmem, kDefaultSndbuf, locked_sndbuf(kernel, app));
  // io_uring queues a send that has no room, while the thread goes on to free the ring's buffers.
  if (app.socket == SocketKind::io_uring_zcrx) sndbuf = {kLargestWindow, kLargestWindow};
  const double max_pacing_rate = app.max_pacing_rate.bits_per_s / 8;
  return {
      .kernel = &kernel,
      .jiffy = kernel.jiffy(),
      .mss = mss,
      .size_goal = mss * std::max(segments, 1),
      .sndbuf = sndbuf,
      .rcvbuf = buffer_of(kernel, kernel.tcp_rmem, kDefaultRcvbuf, locked_rcvbuf(kernel, app)),
      .max_pacing_rate = max_pacing_rate > 0 ? max_pacing_rate : kUnlimitedRate,
      .path_rtt = 2 * config.link.delay,
      .requests_per_connection = traffic.requests_per_connection,
      .nodelay = app.tcp_nodelay,
      .fq_paces = host.qdisc.kind == QdiscKind::fq,
      // A real client reads while it writes. Ours has one thread for both, so a window that could
      // close would deadlock it with a server that is writing too.
      .limits_window = app.kind != AppKind::client,
      .round_trip = traffic.replied,
  };
}

// An ideal peer has the host's TCP settings, and hardware that is never the limit.
void make_ideal(TcpOptions& options, const NicConfig& nic) {
  options.size_goal = options.mss * std::max((nic.gso_max_size - kRoomForHeaders) / options.mss, 1);
  options.fq_paces = options.has_host = options.limits_window = false;
}

std::int64_t first_window_of(const TcpOptions& receiver) {
  return receiver.limits_window ? receiver.rcvbuf.initial / 2 : kLargestWindow;
}

}  // namespace

TcpEnds tcp_ends(const Config& config, const TrafficConfig& traffic) {
  const bool ideal = config.peer.model == PeerModel::ideal;
  TcpEnds ends{options_in(config.host, config, traffic),
               options_in(ideal ? config.host : config.mirror, config, traffic)};
  if (ideal) make_ideal(ends.peer, config.host.nics[traffic.nic_index]);
  ends.peer.own_clock = ideal && config.path.exists;

  ends.host.first_window = first_window_of(ends.peer);
  ends.peer.first_window = first_window_of(ends.host);

  TcpOptions& client = traffic.host_sends ? ends.host : ends.peer;
  TcpOptions& server = traffic.host_sends ? ends.peer : ends.host;
  client.connects = true;
  // tcp_ecn_send_syn and tcp_ecn_create_request
  client.ecn = server.ecn = (client.kernel->tcp_ecn == 1 || client.kernel->needs_ecn()) &&
                            (server.kernel->tcp_ecn != 0 || server.kernel->needs_ecn());
  return ends;
}

}  // namespace nicsim
