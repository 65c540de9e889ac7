// What a congestion controller sees of its connection, and the hooks through which TCP calls it:
// Linux's tcp_congestion_ops.
#pragma once

#include <memory>

#include "base/random.hpp"
#include "socket/tcp/options.hpp"
#include "socket/tcp/rtt.hpp"
#include "socket/tcp/scoreboard.hpp"

namespace nicsim {

inline constexpr int kInitialCwnd = 10;
/// In segments. As ssthresh, it means that there is none yet.
inline constexpr int kLargestCwnd = 1 << 28;
inline constexpr Duration kNoRtt{-1};

enum class CaState : std::uint8_t { open, disorder, cwr, recovery, loss };

/// The part of a sender that starts afresh with each connection.
struct Congestion {
  explicit Congestion(Duration rtt_guess) : rtt(rtt_guess) {}

  // A controller sets these. Windows are in segments, and rates in bytes a second.
  int cwnd = kInitialCwnd;
  int ssthresh = kLargestCwnd;
  int cwnd_credit = 0;  ///< Segments acknowledged towards the next increase.
  double pacing_rate = 0;
  /// Samples understate the path until so many segments are delivered. Zero if they do not.
  std::int64_t app_limited_until = 0;

  CaState state = CaState::open;
  int prior_cwnd = 0;  ///< Before the last reduction.
  RttEstimator rtt;
  bool paced = false;
  Time last_sent_at{};
  Time next_departure{};
  std::int64_t delivered = 0;
  std::int64_t delivered_ce = 0;
  Time delivered_at{};
  bool filled_cwnd = false;  ///< In this round trip.
  int most_packets_out = 0;

  [[nodiscard]] bool in_slow_start() const { return cwnd < ssthresh; }
  /// tcp_is_cwnd_limited: a window that is not used does not grow.
  [[nodiscard]] bool cwnd_limited() const {
    return filled_cwnd || (in_slow_start() && cwnd < 2 * most_packets_out);
  }
  /// tcp_slow_start. Returns the segments that are left for congestion avoidance.
  int slow_start(int acked);
  /// tcp_cong_avoid_ai: one more segment for every `per_segment` that are acknowledged.
  void add_slowly(int per_segment, int acked);
};

struct SendState : Congestion {
  SendState(const TcpOptions& options, Pool<Sent>& pool)
      : Congestion(options.path_rtt), options(options), board(pool, options.mss) {}

  const TcpOptions& options;
  Scoreboard board;
  Time now{};
  std::int64_t snd_una = 0;
  std::int64_t snd_nxt = 0;

  /// tcp_update_pacing_rate
  void pace_by_window();
};

/// What one ACK has told. Counts are in segments.
struct AckSample {
  int acked = 0;  ///< Or SACKed.
  int losses = 0;
  int prior_in_flight = 0;
  Duration rtt = kNoRtt;
  bool maybe_delayed = false;

  /// Since the newest of those segments left. Negative if that gives no rate.
  std::int64_t delivered = -1;
  std::int64_t prior_delivered = 0;
  Duration interval{};
  bool app_limited = false;

  [[nodiscard]] bool has_rate() const { return delivered >= 0; }
  [[nodiscard]] double segments_per_s() const {
    return static_cast<double>(delivered) / to_seconds(interval);
  }
};

/// As it stands, it is Reno.
class CongestionControl {
 public:
  struct Traits {
    /// It sets the window and the pacing rate itself, in recovery too, through cong_control().
    bool takes_over = false;
    int sndbuf_windows = 2;
  };

  explicit CongestionControl(SendState& tcp, Traits traits) : traits(traits), tcp_(tcp) {}
  explicit CongestionControl(SendState& tcp) : CongestionControl(tcp, Traits{}) {}
  CongestionControl(const CongestionControl&) = delete;
  CongestionControl& operator=(const CongestionControl&) = delete;
  virtual ~CongestionControl() = default;

  const Traits traits;

  /// The window to come down to, after a loss or a mark.
  virtual int ssthresh() { return std::max(tcp_.cwnd / 2, 2); }
  /// An ACK outside recovery allows the window to grow.
  virtual void cong_avoid(const AckSample& ack);
  virtual void cong_control(const AckSample& /*ack*/) {}
  /// Every ACK, before losses are looked for. It has no rate yet.
  virtual void pkts_acked(const AckSample& /*ack*/) {}
  /// Before the state changes.
  virtual void set_state(CaState /*state*/) {}
  /// A packet leaves with none in flight.
  virtual void tx_start() {}
  /// A reduction was a mistake.
  virtual int undo_cwnd() { return std::max(tcp_.cwnd, tcp_.prior_cwnd); }
  [[nodiscard]] virtual int min_tso_segs() const { return 2; }
  /// After each ACK, unless it takes over.
  virtual void set_pacing_rate() { tcp_.pace_by_window(); }

 protected:
  SendState& tcp_;
};

/// The one that the options' kernel names.
std::unique_ptr<CongestionControl> make_congestion_control(SendState& tcp, Random& random);

std::unique_ptr<CongestionControl> make_cubic(SendState& tcp);
std::unique_ptr<CongestionControl> make_bbr(SendState& tcp, Random& random);
std::unique_ptr<CongestionControl> make_user_congestion(SendState& tcp, std::uint64_t seed);

}  // namespace nicsim
