#include "socket/tcp/sender.hpp"

#include "base/task.hpp"

namespace nicsim {
namespace {

/// Small queues and the size of a packet go by what the pacing rate sends in 1/1024 of a second.
constexpr double kPacingSlices = 1024;
/// MAX_TCP_HEADER and the shared info.
constexpr int kSegmentOverhead = 320 + kSharedInfo;

}  // namespace

TcpSender::TcpSender(TcpContext& context, const TcpOptions& options)
    : context_(context),
      options_(options),
      tcp_(options, context.records),
      window_end_(options.first_window) {
  if (options.own_clock) tick_phase_ = scaled(options.jiffy, context.random.uniform());
  restart(Time{}, kNoRtt);
}

void TcpSender::restart(Time now, Duration rtt) {
  static_cast<Congestion&>(tcp_) = Congestion(options_.path_rtt);
  tcp_.now = tcp_.last_sent_at = cwnd_needed_at_ = now;
  if (rtt != kNoRtt) tcp_.rtt.add(rtt, rtt, tcp_.snd_una, tcp_.snd_nxt);
  tcp_.paced = options_.fq_paces || options_.max_pacing_rate != kUnlimitedRate;
  tcp_.pace_by_window();
  control_ = make_congestion_control(tcp_, context_.random);
  segments_sent_ = backoff_ = 0;
  undo_ = {};
  sndbuf_ = options_.sndbuf.initial;
  expand_sndbuf();
}

void TcpSender::reconfigure() {
  const auto [least, most] = options_.sndbuf;
  sndbuf_ = least == most ? most : std::min(sndbuf_, most);
  size_goal_ = options_.fixed() ? std::min(size_goal_, options_.size_goal) : options_.size_goal;
  if (options_.fixed()) return;  // That controller paces by its own rule.
  tcp_.paced = tcp_.paced || options_.fq_paces || options_.max_pacing_rate != kUnlimitedRate;
  tcp_.pacing_rate = std::min(tcp_.pacing_rate, options_.max_pacing_rate);
}

// tcp_sndbuf_expand
void TcpSender::expand_sndbuf() {
  const std::int64_t each = std::bit_ceil<unsigned>(options_.mss + kSegmentOverhead) + 256;
  const std::int64_t wanted =
      each * control_->traits.sndbuf_windows * std::max(tcp_.cwnd, kInitialCwnd);
  sndbuf_ = std::clamp(wanted, sndbuf_, options_.sndbuf.most);
}

// sk_wmem_queued
std::int64_t TcpSender::queued_truesize() const {
  const int packets =
      tcp_.board.records() + segments_in(write_seq_ - tcp_.snd_nxt, options_.size_goal);
  return write_seq_ - tcp_.snd_una + (std::int64_t{packets} * tcp_truesize(0));
}

bool TcpSender::has_room() {
  writer_waits_ = queued_truesize() >= sndbuf_;
  return !writer_waits_;
}

// tcp_check_space: the buffer grows with the window, and a writer wakes when a third is free.
bool TcpSender::wakes_writer() {
  if (!writer_waits_) return false;
  if (tcp_.board.in_flight() < tcp_.cwnd) expand_sndbuf();
  writer_waits_ = 3 * queued_truesize() > 2 * sndbuf_;
  return !writer_waits_;
}

void TcpSender::write(Time now, int bytes) {
  tcp_.now = now;
  const Scoreboard& board = tcp_.board;
  // tcp_rate_check_app_limited
  if (unsent() < options_.mss && below_tcp_ == 0 && board.in_flight() < tcp_.cwnd &&
      board.next_to_resend() == nullptr) {
    tcp_.app_limited_until = std::max<std::int64_t>(tcp_.delivered + board.in_flight(), 1);
  }
  if (board.empty() && now - tcp_.last_sent_at > kRtoMin) restart_after_idle();
  write_seq_ += bytes;

  // tcp_should_autocork: a packet that is not full waits for the one before it to leave.
  if (below_tcp_ > tcp_truesize(0) + unsent() && unsent() < options_.size_goal && !board.empty() &&
      options_.kernel->tcp_autocorking) {
    throttled_ = true;
    held_by_ = TcpLimit::small_queues;
  } else {
    pending_ = true;
  }
}

void TcpSender::hold_from(std::int64_t seq) {
  held_from_ = seq;
  pending_ = pending_ || unsent() > 0;
}

// tcp_current_ssthresh
int TcpSender::usable_ssthresh() const {
  return reducing() ? tcp_.ssthresh : std::max(tcp_.ssthresh, (tcp_.cwnd / 2) + (tcp_.cwnd / 4));
}

// tcp_cwnd_restart: the window halves for each timeout that the connection was idle.
void TcpSender::restart_after_idle() {
  const std::int64_t timeouts = (tcp_.now - tcp_.last_sent_at) / rto();
  if (timeouts == 0 || control_->traits.takes_over || !options_.kernel->tcp_slow_start_after_idle)
    return;
  tcp_.ssthresh = usable_ssthresh();
  const int halved = tcp_.cwnd >> std::min<std::int64_t>(timeouts, 30);
  tcp_.cwnd = std::max(halved, std::min(tcp_.cwnd, kInitialCwnd));
  cwnd_needed_at_ = tcp_.now;
  cwnd_used_ = 0;
}

std::optional<Transmission> TcpSender::next(Time now) {
  if (!pending_) return std::nullopt;
  tcp_.now = now;
  const bool only_new = !probe_now_ && tcp_.board.next_to_resend() == nullptr;
  std::optional<Transmission> out = likely(only_new) ? next_new() : next_in_recovery();
  if (!out || (unsent() == 0 && tcp_.board.next_to_resend() == nullptr)) end_burst();
  return out;
}

std::optional<Transmission> TcpSender::next_in_recovery() {
  if (std::exchange(probe_now_, false)) {
    if (const auto probe = loss_probe()) return probe;
  }
  return tcp_.board.next_to_resend() == nullptr ? next_new() : next_repeat();
}

std::nullopt_t TcpSender::held_by(TcpLimit limit) {
  held_by_ = limit;
  return std::nullopt;
}

// tcp_pacing_check
bool TcpSender::waits_for_pacing() {
  if (!tcp_.paced || options_.fq_paces || tcp_.next_departure <= tcp_.now) return false;
  pacing_due_ = tcp_.next_departure;
  return true;
}

// tcp_small_queue_check: two packets, or about a millisecond at the pacing rate.
bool TcpSender::small_queue_is_full(int bytes, int factor) {
  const KernelConfig& kernel = *options_.kernel;
  if (below_tcp_ == 0 || !kernel.has_tcp_small_queues()) return false;
  double limit = std::max(2.0 * tcp_truesize(bytes), tcp_.pacing_rate / kPacingSlices);
  if (!tcp_.paced) limit = std::min<double>(limit, kernel.tcp_limit_output_bytes);
  if (static_cast<double>(below_tcp_) <= factor * limit || tcp_.board.records() <= 1) return false;
  context_.counters[Counter::tcp_tsq_throttled] += static_cast<int>(!throttled_);
  return throttled_ = true;
}

// skb_still_in_host_queue, for queues that keep a connection's order.
bool TcpSender::still_in_host(const Sent& sent) const {
  return options_.has_host && sent.ordinal > packets_freed_;
}

// tcp_tso_autosize: a millisecond at the pacing rate, and more where the round trip is short.
int TcpSender::tso_segments() const {
  const KernelConfig& kernel = *options_.kernel;
  double bytes = size_goal_;
  if (kernel.sizes_tso_by_rate()) {
    const std::int64_t halvings = std::min<std::int64_t>(tcp_.rtt.least() / 512us, 30);
    const int nearby = kernel.sizes_tso_by_rtt() ? options_.size_goal >> halvings : 0;
    const double least = control_->min_tso_segs() * options_.mss;
    bytes = std::min(bytes, std::max((tcp_.pacing_rate / kPacingSlices) + nearby, least));
  }
  return static_cast<int>(bytes) / options_.mss;
}

// tcp_nagle_check: only one short segment may be unacknowledged.
bool TcpSender::nagle_holds_a_part() const {
  return !options_.nodelay && short_segment_end_ > tcp_.snd_una && write_seq_ < held_from_;
}

// tcp_tso_should_defer: with an ACK about to come, wait for room for a larger packet.
bool TcpSender::defers(std::int64_t room, int most_segments) const {
  if (tcp_.state >= CaState::recovery || tcp_.board.empty()) return false;
  if (tcp_.now - tcp_.next_departure > 1ms) return false;
  const std::int64_t window = std::min(peer_window(), std::int64_t{tcp_.cwnd} * options_.mss);
  if (room >= std::min(std::int64_t{most_segments} * options_.mss, window / 3)) return false;
  const Duration rtt = tcp_.rtt.smoothed();
  return tcp_.board.head().at + rtt - tcp_.now <= std::min<Duration>(rtt / 2, 1ms);
}

// tcp_write_xmit
std::optional<Transmission> TcpSender::next_new() {
  const std::int64_t waiting = unsent();
  if (waiting <= 0) return held_by(TcpLimit::app);
  if (waits_for_pacing()) return held_by(TcpLimit::pacing);
  const int mss = options_.mss;
  const std::int64_t in_cwnd = std::int64_t{tcp_.cwnd - tcp_.board.in_flight()} * mss;
  if (in_cwnd <= 0) return held_by(TcpLimit::cwnd);
  const std::int64_t in_rwnd = window_end_ - tcp_.snd_nxt;
  // tcp_bound_to_half_wnd makes segments smaller for a receiver with a tiny buffer.
  const auto least = std::min<std::int64_t>({waiting, mss, largest_window_ / 2});
  if (in_rwnd <= 0 || in_rwnd < least) return held_by(TcpLimit::rwnd);

  std::int64_t bytes = std::min(waiting, in_rwnd);
  if (waiting > mss) {
    const int most = tso_segments();
    if (most > 1 && defers(std::min(in_cwnd, in_rwnd), most)) {
      return held_by(in_cwnd < in_rwnd ? TcpLimit::cwnd : TcpLimit::rwnd);
    }
    // tcp_cwnd_test keeps two packets in flight, so that the loss of one is noticed.
    bytes = std::min({bytes, in_cwnd, std::int64_t{std::clamp(tcp_.cwnd / 2, 1, most)} * mss});
  }
  if (nagle_holds_a_part()) bytes -= bytes % mss;
  if (bytes == 0) return held_by(TcpLimit::nagle);
  if (small_queue_is_full(static_cast<int>(bytes), 1)) return held_by(TcpLimit::small_queues);
  held_by_ = TcpLimit::app;
  return send_new(static_cast<int>(bytes));
}

// tcp_xmit_retransmit_queue
std::optional<Transmission> TcpSender::next_repeat() {
  const Sent& lost = *tcp_.board.next_to_resend();
  // The first repeat after a timeout waits for nothing but its own original.
  const bool urgent = tcp_.state == CaState::loss && tcp_.board.in_flight() == 0;
  if (!urgent && waits_for_pacing()) return held_by(TcpLimit::pacing);
  const int segments = std::min(tcp_.cwnd - tcp_.board.in_flight(), tso_segments());
  if (segments <= 0) return held_by(TcpLimit::cwnd);
  if (still_in_host(lost) || small_queue_is_full(static_cast<int>(lost.end - lost.seq), 2)) {
    throttled_ = true;
    return held_by(TcpLimit::small_queues);
  }
  const Transmission out = repeat(lost.seq, segments);
  if (reducing()) episode_.sent += out.segments;
  if (undo_.first_repeat == 0) undo_.first_repeat = tcp_timestamp(out.at);
  undo_.unconfirmed = std::max(undo_.unconfirmed, 0) + out.segments;
  if (out.seq == tcp_.snd_una && timer_ != TimerKind::reorder) set_timer(TimerKind::timeout, rto());
  return out;
}

// tcp_send_loss_probe: a new segment if there is one, and otherwise the last one again. With
// nothing in flight it is tcp_write_wakeup, which uses what little window there is.
std::optional<Transmission> TcpSender::loss_probe() {
  const bool tail_loss = !tcp_.board.empty();
  const auto bytes = static_cast<int>(
      std::min<std::int64_t>({unsent(), options_.mss, window_end_ - tcp_.snd_nxt}));
  if (!tail_loss) {
    window_probe_ = bytes <= 0;
    return window_probe_ ? std::nullopt : std::optional(send_new(bytes));
  }
  const Sent& tail = tcp_.board.tail();
  if (bytes <= 0 && (tail.sacked || still_in_host(tail))) return std::nullopt;
  ++context_.counters[Counter::tcp_loss_probes];
  loss_probe_repeated_ = bytes <= 0;
  const Transmission out =
      bytes > 0 ? send_new(bytes)
                : repeat(tail.seq + (std::int64_t{tail.segments - 1} * options_.mss), 1);
  loss_probe_end_ = tcp_.snd_nxt;
  burst_segments_ = 0;
  set_timer(TimerKind::timeout, rto());
  return out;
}

Transmission TcpSender::send_new(int bytes) {
  const bool was_idle = tcp_.board.empty();
  if (tcp_.board.in_flight() == 0) control_->tx_start();
  Sent& sent = tcp_.board.append(tcp_.snd_nxt, tcp_.snd_nxt + bytes);
  tcp_.snd_nxt = sent.end;
  if (bytes < sent.segments * options_.mss) short_segment_end_ = sent.end;
  burst_segments_ += sent.segments;
  if (reducing()) episode_.sent += sent.segments;
  if (timer_ == TimerKind::window_probe) {
    timer_ = TimerKind::none;
    backoff_ = 0;
  }
  Transmission out = transmit(sent, was_idle);
  out.cwr = std::exchange(cwr_due_, false);
  return out;
}

Transmission TcpSender::repeat(std::int64_t seq, int segments) {
  Transmission out = transmit(tcp_.board.resend(seq, segments), false);
  out.repeat = true;
  repeated_ += out.segments;
  context_.counters[Counter::tcp_retrans_segs] += out.segments;
  return out;
}

// __tcp_transmit_skb, with tcp_update_skb_after_send and tcp_rate_skb_sent.
Transmission TcpSender::transmit(Sent& sent, bool was_idle) {
  const auto bytes = static_cast<int>(sent.end - sent.seq);
  const Duration late = std::max<Duration>(tcp_.now - tcp_.next_departure, 0s);
  tcp_.next_departure += late;
  sent.at = options_.fq_paces ? tcp_.next_departure : tcp_.now;
  segments_sent_ += sent.segments;
  // The first window is not paced, and a late timer is made up for by up to half of the gap.
  if (tcp_.paced && segments_sent_ >= kInitialCwnd) {
    const Duration gap = scaled(1s, std::min(bytes / tcp_.pacing_rate, to_seconds(kRtoMax)));
    tcp_.next_departure += gap - std::min(gap / 2, late);
  }
  tcp_.last_sent_at = tcp_.now;
  if (was_idle) first_sent_at_ = tcp_.delivered_at = sent.at;
  sent.mark.delivered = tcp_.delivered;
  sent.mark.delivered_at = tcp_.delivered_at;
  sent.mark.first_sent_at = first_sent_at_;
  sent.mark.app_limited = tcp_.app_limited_until != 0;
  sent.ordinal = ++packets_sent_;
  if (options_.has_host) below_tcp_ += tcp_truesize(bytes);
  return {.seq = sent.seq, .bytes = bytes, .segments = sent.segments, .at = sent.at};
}

void TcpSender::end_burst() {
  pending_ = false;
  const bool filled = held_by_ == TcpLimit::cwnd || tcp_.board.in_flight() >= tcp_.cwnd;
  const bool sent = std::exchange(burst_segments_, 0) > 0;
  if (sent || filled) note_cwnd_use(filled);
  if (sent) {
    const bool running = timer_ == TimerKind::timeout || timer_ == TimerKind::reorder;
    if (!set_loss_probe(until_head_times_out()) && !running) set_timeout();
  } else if (tcp_.board.empty() && unsent() > 0 && timer_ == TimerKind::none &&
             pacing_due_ == kNever) {
    set_timer(TimerKind::window_probe, rto());
  }
}

// tcp_cwnd_validate: a window that an app leaves unused for a timeout shrinks towards its use.
void TcpSender::note_cwnd_use(bool filled) {
  const int out = tcp_.board.packets_out();
  if (filled || tcp_.snd_una >= usage_round_end_ ||
      (!tcp_.filled_cwnd && out > tcp_.most_packets_out)) {
    tcp_.filled_cwnd = filled;
    tcp_.most_packets_out = out;
    usage_round_end_ = tcp_.snd_nxt;
  }
  cwnd_used_ = std::max(cwnd_used_, out);
  if (!tcp_.cwnd_limited()) {
    if (tcp_.now - cwnd_needed_at_ < rto()) return;
    const int used = std::max(cwnd_used_, kInitialCwnd);
    if (used < tcp_.cwnd && tcp_.state == CaState::open && !writer_waits_ &&
        !control_->traits.takes_over && options_.kernel->tcp_slow_start_after_idle) {
      tcp_.ssthresh = usable_ssthresh();
      tcp_.cwnd = (tcp_.cwnd + used) / 2;
    }
  }
  cwnd_used_ = 0;
  cwnd_needed_at_ = tcp_.now;
}

void TcpSender::on_freed(int truesize) {
  below_tcp_ -= truesize;
  ++packets_freed_;
  pending_ = std::exchange(throttled_, false) || pending_;
}

// __tcp_transmit_skb: the data stays where it was, and the window comes down as for a mark.
void TcpSender::on_refused(Time now, const Packet& packet) {
  tcp_.now = now;
  enter_cwr();
  // A fixed window would offer a packet that is too large for the qdisc for ever.
  if (options_.fixed() && below_tcp_ <= packet.truesize) {
    size_goal_ = std::max(packet.segments / 2, 1) * options_.mss;
  }
  if (tcp_.board.take_back(packet.seq)) {
    tcp_.snd_nxt = packet.seq;
    if (reducing()) episode_.sent = std::max<std::int64_t>(episode_.sent - packet.segments, 0);
  }
  held_by_ = TcpLimit::small_queues;
  burst_segments_ = 0;
  if (timer_ != TimerKind::reorder) set_timeout();
  end_burst();
}

TcpLimit TcpSender::limit(Time now) const {
  const Scoreboard& board = tcp_.board;
  const Duration overdue = 2 * tcp_.rtt.smoothed() + 100us;
  if (!board.empty() && below_tcp_ == 0 && now - tcp_.last_sent_at > overdue &&
      now - tcp_.delivered_at > overdue &&
      (tcp_.state != CaState::open || board.packets_out() > 1)) {
    return TcpLimit::timeout;
  }
  const bool idle = unsent() == 0 && board.next_to_resend() == nullptr;
  const bool paced_by_fq = options_.fq_paces && tcp_.next_departure - now > 100us;
  if (idle && !writer_waits_)
    return write_seq_ > tcp_.snd_nxt ? TcpLimit::handshake : TcpLimit::app;
  if (paced_by_fq && (idle || held_by_ == TcpLimit::small_queues)) return TcpLimit::pacing;
  return idle ? TcpLimit::sndbuf : held_by_;
}

}  // namespace nicsim
