// The sending half of a connection. sender.cpp decides what may leave, after tcp_output.c in Linux
// 6.12, and recovery.cpp learns from ACKs and timers, after tcp_input.c and tcp_recovery.c. Omits
// F-RTO, whose work the timestamps do here, and the merging of small retransmissions.
#pragma once

#include <optional>

#include "socket/tcp/congestion.hpp"
#include "socket/tcp/context.hpp"

namespace nicsim {

/// Why a connection does not send more.
enum class TcpLimit : std::uint8_t {
  app,
  cwnd,
  rwnd,
  sndbuf,
  pacing,
  small_queues,
  nagle,
  timeout,
  handshake
};
inline constexpr std::size_t kTcpLimits = static_cast<std::size_t>(TcpLimit::handshake) + 1;

/// Data that is to leave as one packet.
struct Transmission {
  std::int64_t seq = 0;
  int bytes = 0;
  int segments = 0;
  Time at{};  ///< Later than now, if fq is to pace it.
  bool repeat = false;
  bool cwr = false;
};

/// What a packet is charged to its socket.
constexpr int tcp_truesize(int payload) { return payload + allocated_truesize(0); }

class TcpSender {
 public:
  TcpSender(TcpContext& context, const TcpOptions& options);

  [[nodiscard]] const SendState& state() const { return tcp_; }
  [[nodiscard]] std::int64_t write_seq() const { return write_seq_; }
  [[nodiscard]] std::int64_t peer_window() const { return window_end_ - tcp_.snd_una; }
  /// Segments so far.
  [[nodiscard]] std::int64_t repeated() const { return repeated_; }
  [[nodiscard]] TcpLimit limit(Time now) const;

  /// A new connection begins at the present sequence number. `rtt` is its handshake's, or kNoRtt.
  void restart(Time now, Duration rtt);
  /// Its options have changed.
  void reconfigure();

  // From the app.

  /// If not, the writer must wait until wakes_writer().
  bool has_room();
  [[nodiscard]] bool wakes_writer();
  void write(Time now, int bytes);
  /// Nothing from here on leaves until this is called again.
  void hold_from(std::int64_t seq);

  // To the device.

  /// False if next() is sure to have nothing.
  [[nodiscard]] bool wants_to_send() const { return pending_; }
  /// Call it until it has nothing.
  [[gnu::flatten]] std::optional<Transmission> next(Time now);
  /// Whether to ask the other end for its window.
  bool take_window_probe() { return std::exchange(window_probe_, false); }
  /// A packet has left the qdisc and the ring.
  void on_freed(int truesize);
  /// The qdisc has turned away this packet, which next() has just given.
  void on_refused(Time now, const Packet& packet);

  // From the network and the clock.

  [[gnu::flatten]] void on_ack(Time now, const Packet& packet);
  [[nodiscard]] Time timer_due() const { return timer_due_; }
  [[nodiscard]] Time pacing_due() const { return pacing_due_; }
  void on_timer(Time now);

 private:
  enum class TimerKind : std::uint8_t { none, timeout, loss_probe, reorder, window_probe };
  struct AckNews;

  [[nodiscard]] std::int64_t unsent() const {
    return std::min(write_seq_, held_from_) - tcp_.snd_nxt;
  }
  [[nodiscard]] std::int64_t queued_truesize() const;
  [[nodiscard]] bool reducing() const {
    return tcp_.state == CaState::cwr || tcp_.state == CaState::recovery;
  }
  [[nodiscard]] int usable_ssthresh() const;
  void expand_sndbuf();
  void restart_after_idle();

  // sender.cpp
  [[gnu::noinline]] std::optional<Transmission> next_repeat();
  [[gnu::noinline]] std::optional<Transmission> next_in_recovery();
  std::optional<Transmission> next_new();
  [[gnu::noinline]] std::optional<Transmission> loss_probe();
  std::nullopt_t held_by(TcpLimit limit);
  bool waits_for_pacing();
  bool small_queue_is_full(int bytes, int factor);
  [[nodiscard]] bool still_in_host(const Sent& sent) const;
  [[nodiscard]] int tso_segments() const;
  [[nodiscard]] bool nagle_holds_a_part() const;
  [[nodiscard]] bool defers(std::int64_t room, int most_segments) const;
  Transmission send_new(int bytes);
  Transmission repeat(std::int64_t seq, int segments);
  Transmission transmit(Sent& sent, bool was_idle);
  void end_burst();
  void note_cwnd_use(bool filled);

  // recovery.cpp
  void on_delivered(const Sent& sent, AckNews& news);
  [[gnu::noinline]] void take_sacks(const Packet& packet, AckNews& news);
  void sample_rtt(const Packet& packet, AckNews& news);
  void sample_rate(AckNews& news);
  [[gnu::noinline]] void judge_loss_probe(const AckNews& news);
  [[gnu::noinline]] void react(AckNews& news);
  /// These two return whether the ACK is dealt with.
  bool react_in_recovery(const AckNews& news);
  bool react_in_loss(AckNews& news);
  void find_losses(AckNews& news);
  /// Returns how long the rest have until they count as lost.
  Duration mark_overtaken();
  void set_state(CaState state);
  void settle_state(bool ece);
  void begin_reduction();
  void reduce(int delivered, bool safe_to_grow);
  void end_reduction();
  void enter_cwr();
  void enter_recovery(bool ece);
  void enter_loss();
  void remember_for_undo();
  [[nodiscard]] bool was_only_delayed() const;
  [[nodiscard]] bool may_undo() const;
  void undo(bool unmark);
  void on_reorder_timer();
  void on_timeout();
  void set_timer(TimerKind kind, Duration wait);
  bool set_loss_probe(Duration until_timeout);
  void set_timeout();
  [[nodiscard]] Duration rto() const;
  [[nodiscard]] Duration until_head_times_out() const;

  TcpContext& context_;
  const TcpOptions& options_;
  SendState tcp_;
  std::unique_ptr<CongestionControl> control_;

  std::int64_t write_seq_ = 0;
  std::int64_t held_from_ = INT64_MAX;
  std::int64_t window_end_;
  std::int64_t largest_window_ = window_end_;
  std::int64_t short_segment_end_ = 0;
  std::int64_t sndbuf_ = 0;
  bool writer_waits_ = false;

  int size_goal_ = options_.size_goal;
  bool pending_ = false;
  TcpLimit held_by_ = TcpLimit::app;
  int burst_segments_ = 0;  ///< New ones, since next() last had nothing.
  std::int64_t segments_sent_ = 0;
  std::int64_t repeated_ = 0;
  Time first_sent_at_{};
  std::int64_t usage_round_end_ = 0;
  int cwnd_used_ = 0;
  Time cwnd_needed_at_{};

  std::int64_t below_tcp_ = 0;  ///< Truesize in the qdisc and the ring.
  std::int64_t packets_sent_ = 0;
  std::int64_t packets_freed_ = 0;
  bool throttled_ = false;

  TimerKind timer_ = TimerKind::none;
  Time timer_due_ = kNever;
  Time pacing_due_ = kNever;
  Duration tick_phase_{};
  int backoff_ = 0;
  bool probe_now_ = false;
  bool window_probe_ = false;

  /// The last to have left of the packets that are known to have arrived.
  struct {
    Sent::Place place;
    Duration rtt{};
    bool advanced = false;
  } rack_;
  std::int64_t highest_sack_ = 0;
  bool seen_reordering_ = false;

  /// One reduction of the window.
  struct {
    std::int64_t end = 0;  ///< It is over once this is acknowledged.
    std::int64_t delivered = 0;
    std::int64_t sent = 0;
    int timeouts = 0;  ///< In a row.
  } episode_;
  bool cwr_due_ = false;
  std::int64_t loss_probe_end_ = 0;  ///< Zero if no probe is out.
  bool loss_probe_repeated_ = false;

  /// What it takes to tell that a reduction was a mistake.
  struct {
    bool possible = false;
    std::int64_t from = 0;
    int unconfirmed = 0;  ///< Repeats that no D-SACK has shown needless; -1 before the first.
    int ssthresh = 0;
    std::uint32_t first_repeat = 0;  ///< Its timestamp.
  } undo_;
  std::uint32_t echoed_ = 0;  ///< The timestamp in the last ACK.
};

}  // namespace nicsim
