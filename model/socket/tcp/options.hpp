// What one end of a stream's connections is told, by its sysctls, socket options and device.
#pragma once

#include <limits>

#include "config/config.hpp"

namespace nicsim {

inline constexpr double kUnlimitedRate = std::numeric_limits<double>::infinity();
/// The most that window scaling can express.
inline constexpr std::int64_t kLargestWindow = 1LL << 30;

/// A socket buffer, in bytes of truesize. Autotuning takes it from the one size to the other.
struct TcpBuffer {
  std::int64_t initial = 0;
  std::int64_t most = 0;
};

struct TcpOptions {
  const KernelConfig* kernel = nullptr;
  Duration jiffy = 4ms;
  int mss = 0;
  int size_goal = 0;  ///< The most payload in one packet.
  TcpBuffer sndbuf;
  TcpBuffer rcvbuf;
  double max_pacing_rate = kUnlimitedRate;  ///< In bytes a second.
  /// What the cables alone take, which stands for the handshake of a connection that is open.
  Duration path_rtt{};
  std::int64_t first_window = 0;  ///< The other end's, which that handshake has told.
  int requests_per_connection = 0;

  bool nodelay = true;
  bool ecn = false;           ///< Both ends have agreed to it.
  bool fq_paces = false;      ///< So TCP's own timer need not.
  bool has_host = true;       ///< An ideal peer has no queues below TCP.
  bool own_clock = false;     ///< Its ticks are out of step with those of other connections.
  bool limits_window = true;  ///< Otherwise it takes whatever comes.
  bool connects = false;      ///< It sends the SYN and the first message.
  bool round_trip = false;    ///< Each request has a reply.

  /// With a fixed window nothing grows or is sized by the rate.
  [[nodiscard]] bool fixed() const { return kernel->has_fixed_cwnd(); }
};

struct TcpEnds {
  TcpOptions host;
  TcpOptions peer;
};

TcpEnds tcp_ends(const Config& config, const TrafficConfig& traffic);

}  // namespace nicsim
