// What ACKs and timers tell a sender: SACK, RACK, the tail loss probe, proportional rate reduction,
// the timeout, and the undoing of each.
#include "socket/tcp/sender.hpp"

namespace nicsim {
namespace {

/// With so many segments SACKed, and no reordering seen, RACK waits no longer.
constexpr int kDupThreshold = 3;
/// TCP_TIMEOUT_MIN_US
constexpr Duration kTimerMargin = 2ms;
constexpr int kMostBackoff = 16;

}  // namespace

struct TcpSender::AckNews {
  AckSample sample;
  bool advanced = false;
  bool ece = false;
  bool sacked = false;
  bool dsack = false;
  bool dsack_of_probe = false;
  bool covers_a_repeat = false;
  bool lost_a_repeat = false;
  bool resets_timer = false;
  std::int64_t prior_highest_sack = 0;

  // Of the segments that left only once, and so give a round trip.
  Time oldest = kNever;
  Time newest{};

  // Of the last segment to have left.
  bool marked = false;
  RateMark mark;
  Time marked_at{};
};

// tcp_ack
void TcpSender::on_ack(Time now, const Packet& packet) {
  if (packet.ack < tcp_.snd_una) return;
  tcp_.now = now;
  Scoreboard& board = tcp_.board;
  if (packet.window_end > window_end_) {
    window_end_ = packet.window_end;
    largest_window_ = std::max(largest_window_, window_end_ - packet.ack);
  }
  pending_ = pending_ || unsent() > 0;
  const bool advanced = packet.ack > tcp_.snd_una;
  if (!advanced && packet.sack_count == 0 && !packet.ece && loss_probe_end_ == 0) return;

  AckNews news{.sample = {.prior_in_flight = board.in_flight()},
               .advanced = advanced,
               .ece = packet.ece,
               .resets_timer = advanced,
               .prior_highest_sack = highest_sack_};
  const std::int64_t lost_before = board.lost();
  const bool lone_short_segment =
      board.packets_out() == 1 && packet.ack - tcp_.snd_una < options_.mss;
  echoed_ = packet.tsecr;
  tcp_.snd_una = packet.ack;
  if (advanced) episode_.timeouts = 0;
  board.acknowledge(packet.ack, [&](const Sent& sent) { on_delivered(sent, news); });
  if (packet.sack_count > 0) [[unlikely]]
    take_sacks(packet, news);
  tcp_.delivered += news.sample.acked;
  if (news.ece) {
    tcp_.delivered_ce += news.sample.acked;
    context_.counters[Counter::tcp_delivered_ce] += news.sample.acked;
  }
  news.sample.maybe_delayed = advanced && lone_short_segment;
  sample_rtt(packet, news);
  control_->pkts_acked(news.sample);

  if (loss_probe_end_ != 0) judge_loss_probe(news);
  if (tcp_.state != CaState::open || packet.sack_count > 0 || news.ece) [[unlikely]]
    react(news);
  if (news.resets_timer && !set_loss_probe(rto())) set_timer(TimerKind::timeout, rto());

  news.sample.losses = static_cast<int>(board.lost() - lost_before);
  sample_rate(news);
  if (control_->traits.takes_over) {
    control_->cong_control(news.sample);
  } else {
    if (reducing()) {
      reduce(news.sample.acked, advanced && news.sample.losses == 0);
    } else if (advanced) {
      control_->cong_avoid(news.sample);
    }
    control_->set_pacing_rate();
  }
  pending_ = pending_ || board.next_to_resend() != nullptr;
}

void TcpSender::on_delivered(const Sent& sent, AckNews& news) {
  news.sample.acked += sent.segments;
  const Duration rtt = tcp_.now - sent.at;
  if (sent.ever_resent) {
    news.covers_a_repeat = news.covers_a_repeat || sent.end <= tcp_.snd_una;
  } else {
    news.oldest = std::min(news.oldest, sent.at);
    news.newest = std::max(news.newest, sent.at);
    seen_reordering_ = seen_reordering_ || sent.end < news.prior_highest_sack;
  }
  // tcp_rack_advance, unless it was the first copy that arrived.
  if (!sent.ever_resent ||
      (rtt >= tcp_.rtt.least() && (sent.end > tcp_.snd_una || echoed_ >= tcp_timestamp(sent.at)))) {
    rack_.advanced = true;
    rack_.rtt = rtt;
    rack_.place = std::max(rack_.place, sent.place());
  }
  // tcp_rate_skb_delivered
  if (!std::exchange(news.marked, true) || sent.at >= news.marked_at) {
    news.mark = sent.mark;
    news.marked_at = sent.at;
  }
}

// tcp_sacktag_write_queue
void TcpSender::take_sacks(const Packet& packet, AckNews& news) {
  for (int i = 0; i < packet.sack_count; ++i) {
    const std::int64_t from = packet.ack + packet.sacks.at(i).from;
    const std::int64_t to = packet.ack + packet.sacks.at(i).to;
    if (i == 0 && packet.dsack) {
      news.dsack = true;
      news.dsack_of_probe = to == loss_probe_end_;
      if (undo_.unconfirmed > 0 && to > undo_.from) {
        undo_.unconfirmed = std::max(undo_.unconfirmed - segments_in(to - from, options_.mss), 0);
      }
      continue;
    }
    tcp_.board.sack(from, to, [&](const Sent& sent) {
      news.sacked = true;
      on_delivered(sent, news);
    });
    highest_sack_ = std::max(highest_sack_, to);
  }
}

// tcp_ack_update_rtt. Where only repeats are acknowledged, the timestamp tells which copy it was.
void TcpSender::sample_rtt(const Packet& packet, AckNews& news) {
  Duration oldest = kNoRtt;
  if (news.oldest != kNever && (news.sacked || !news.covers_a_repeat)) {
    oldest = tcp_.now - (news.covers_a_repeat ? news.newest : news.oldest);
    news.sample.rtt = std::max(tcp_.now - news.newest, kLeastRtt);
  } else if (news.advanced && packet.tsecr != 0) {
    const std::int64_t ticks = std::int64_t{tcp_timestamp(tcp_.now)} - packet.tsecr;
    oldest = news.sample.rtt = std::max<Duration>(ticks * 1ms, 1ms);
  } else {
    return;
  }
  oldest = std::max(oldest, kLeastRtt);
  tcp_.rtt.add(oldest, news.sample.rtt, tcp_.snd_una, tcp_.snd_nxt);
  backoff_ = 0;
  // A SACK of something that left before the head was last sent shows that ACKs still come.
  if (news.sacked && oldest > tcp_.now - tcp_.board.head().at) news.resets_timer = true;
}

// tcp_rate_gen: over the longer of the time that sending took and that acknowledging took.
void TcpSender::sample_rate(AckNews& news) {
  if (tcp_.delivered > tcp_.app_limited_until) tcp_.app_limited_until = 0;
  if (!news.marked) return;
  tcp_.delivered_at = tcp_.now;
  first_sent_at_ = news.marked_at;
  AckSample& sample = news.sample;
  sample.prior_delivered = news.mark.delivered;
  sample.app_limited = news.mark.app_limited;
  sample.interval = std::max(
      {news.marked_at - news.mark.first_sent_at, tcp_.now - news.mark.delivered_at, kLeastRtt});
  if (sample.interval >= tcp_.rtt.least()) sample.delivered = tcp_.delivered - news.mark.delivered;
}

// tcp_process_tlp_ack: a repeated tail that was not needless has repaired a loss.
void TcpSender::judge_loss_probe(const AckNews& news) {
  if (tcp_.snd_una < loss_probe_end_) return;
  if (!loss_probe_repeated_ || news.dsack_of_probe) {
    loss_probe_end_ = 0;
  } else if (tcp_.snd_una > loss_probe_end_) {
    begin_reduction();
    set_state(CaState::cwr);
    end_reduction();
    set_state(CaState::open);
  }
}

// tcp_fastretrans_alert
void TcpSender::react(AckNews& news) {
  if (news.ece) undo_.ssthresh = 0;
  if (tcp_.state == CaState::open) undo_.first_repeat = 0;
  // A reduction for a mark lasts until its CWR flag has been seen.
  if (tcp_.state == CaState::cwr && tcp_.snd_una > episode_.end) {
    end_reduction();
    set_state(CaState::open);
  } else if (tcp_.state == CaState::recovery) {
    if (react_in_recovery(news)) return;
  } else if (tcp_.state == CaState::loss && react_in_loss(news)) {
    return;
  }
  if (undo_.possible && undo_.unconfirmed == 0 && tcp_.state != CaState::loss) {
    undo(false);
    if (tcp_.state == CaState::recovery) settle_state(news.ece);
  }
  find_losses(news);
  if (tcp_.state == CaState::recovery) return;
  if (tcp_.board.lost_out() > 0) {
    enter_recovery(news.ece);
  } else {
    settle_state(news.ece);
  }
}

bool TcpSender::react_in_recovery(const AckNews& news) {
  if (tcp_.snd_una >= episode_.end) {
    if (may_undo()) undo(false);
    set_state(CaState::open);
    if (undo_.possible) end_reduction();
  } else if (news.advanced && undo_.possible && was_only_delayed()) {
    // tcp_try_undo_partial
    seen_reordering_ = true;
    if (tcp_.board.retrans_out() > 0) return true;
    undo(true);
    settle_state(false);
  }
  return false;
}

// tcp_process_loss
bool TcpSender::react_in_loss(AckNews& news) {
  const bool spurious = news.advanced && may_undo();
  if (spurious) undo(true);
  if (spurious || tcp_.snd_una >= episode_.end) set_state(CaState::open);
  find_losses(news);
  return tcp_.state == CaState::loss && !news.lost_a_repeat;
}

// tcp_rack_mark_lost
void TcpSender::find_losses(AckNews& news) {
  if (!std::exchange(rack_.advanced, false)) return;
  const int repeats = tcp_.board.retrans_out();
  if (const Duration wait = mark_overtaken(); wait > 0s) {
    set_timer(TimerKind::reorder, std::min(wait + kTimerMargin, rto()));
    news.resets_timer = false;
  }
  news.lost_a_repeat = tcp_.board.retrans_out() < repeats;
}

// tcp_rack_detect_loss: a packet is lost once a later one has arrived, and it is overdue by more
// than reordering would explain.
Duration TcpSender::mark_overtaken() {
  const bool sure = tcp_.state >= CaState::recovery || tcp_.board.sacked_out() >= kDupThreshold;
  const Duration reordering =
      sure && !seen_reordering_ ? Duration{} : std::min(tcp_.rtt.least() / 4, tcp_.rtt.smoothed());
  const auto overtaken = [&](const Sent& sent) { return sent.place() < rack_.place; };
  const auto left = [&](const Sent& sent) { return sent.at + rack_.rtt + reordering - tcp_.now; };
  tcp_.board.mark_lost_while([&](const Sent& sent) { return overtaken(sent) && left(sent) <= 0s; });
  const Sent* last = tcp_.board.last_in_flight_while(overtaken);
  return last == nullptr ? Duration{} : left(*last);
}

void TcpSender::set_state(CaState state) {
  control_->set_state(state);
  tcp_.state = state;
}

// tcp_try_to_open
void TcpSender::settle_state(bool ece) {
  const Scoreboard& board = tcp_.board;
  const bool repeats = board.retrans_out() > 0 || (!board.empty() && board.head().ever_resent);
  if (!repeats) undo_.first_repeat = 0;
  if (ece) enter_cwr();
  if (tcp_.state == CaState::cwr) return;
  const bool disorder = repeats || board.sacked_out() > 0 || board.lost_out() > 0;
  set_state(disorder ? CaState::disorder : CaState::open);
}

// tcp_init_cwnd_reduction
void TcpSender::begin_reduction() {
  episode_.end = tcp_.snd_nxt;
  episode_.delivered = episode_.sent = loss_probe_end_ = 0;
  tcp_.cwnd_credit = 0;
  tcp_.prior_cwnd = tcp_.cwnd;
  tcp_.ssthresh = control_->ssthresh();
  cwr_due_ = options_.ecn;
}

// tcp_cwnd_reduction: it sends in proportion to what is delivered, so as to end at ssthresh.
void TcpSender::reduce(int delivered, bool safe_to_grow) {
  if (delivered <= 0) return;
  episode_.delivered += delivered;
  const int in_flight = tcp_.board.in_flight();
  std::int64_t allowed = 0;
  if (in_flight > tcp_.ssthresh) {
    const std::int64_t share = tcp_.ssthresh * episode_.delivered;
    allowed = ((share + tcp_.prior_cwnd - 1) / tcp_.prior_cwnd) - episode_.sent;
  } else {
    allowed = std::max<std::int64_t>(episode_.delivered - episode_.sent, delivered) +
              static_cast<int>(safe_to_grow);
    allowed = std::min<std::int64_t>(allowed, tcp_.ssthresh - in_flight);
  }
  allowed = std::max<std::int64_t>(allowed, episode_.sent == 0 ? 1 : 0);
  tcp_.cwnd = std::max(in_flight + static_cast<int>(allowed), 1);
}

void TcpSender::end_reduction() {
  if (control_->traits.takes_over) return;
  tcp_.cwnd = tcp_.ssthresh;
  cwnd_needed_at_ = tcp_.now;
}

void TcpSender::enter_cwr() {
  undo_.ssthresh = 0;
  if (tcp_.state >= CaState::cwr) return;
  undo_.possible = false;
  begin_reduction();
  set_state(CaState::cwr);
}

void TcpSender::enter_recovery(bool ece) {
  const Scoreboard& board = tcp_.board;
  if (board.retrans_out() == 0 && !board.head().ever_resent) undo_.first_repeat = 0;
  undo_.ssthresh = reducing() || ece ? 0 : usable_ssthresh();
  remember_for_undo();
  if (!reducing()) begin_reduction();
  set_state(CaState::recovery);
}

// tcp_enter_loss. What left within the last round trip is given its chance.
void TcpSender::enter_loss() {
  tcp_.board.mark_head_lost();
  tcp_.board.mark_lost_while([&](const Sent& sent) { return sent.at + rack_.rtt <= tcp_.now; });
  if (tcp_.state <= CaState::disorder || tcp_.snd_una >= episode_.end ||
      (tcp_.state == CaState::loss && episode_.timeouts == 0)) {
    if (tcp_.state == CaState::open) undo_.first_repeat = 0;
    undo_.ssthresh = usable_ssthresh();
    remember_for_undo();
    begin_reduction();
  }
  tcp_.cwnd = tcp_.board.in_flight() + 1;
  tcp_.cwnd_credit = 0;
  cwnd_needed_at_ = tcp_.now;
  set_state(CaState::loss);
  episode_.end = tcp_.snd_nxt;
  loss_probe_end_ = 0;
}

// tcp_init_undo
void TcpSender::remember_for_undo() {
  undo_.possible = true;
  undo_.from = tcp_.snd_una;
  const int repeats =
      tcp_.board.retrans_out() + static_cast<int>(loss_probe_end_ != 0 && loss_probe_repeated_);
  undo_.unconfirmed = repeats > 0 ? repeats : -1;
}

// tcp_packet_delayed: the ACK echoes a time from before the first repeat.
bool TcpSender::was_only_delayed() const {
  return undo_.first_repeat == 0 || (echoed_ != 0 && echoed_ < undo_.first_repeat);
}

bool TcpSender::may_undo() const {
  return undo_.possible && (undo_.unconfirmed == 0 || was_only_delayed());
}

// tcp_undo_cwnd_reduction
void TcpSender::undo(bool unmark) {
  if (unmark) tcp_.board.unmark_lost();
  if (undo_.ssthresh != 0) {
    tcp_.cwnd = control_->undo_cwnd();
    tcp_.ssthresh = std::max(tcp_.ssthresh, undo_.ssthresh);
  }
  undo_.possible = false;
  cwnd_needed_at_ = tcp_.now;
  rack_.advanced = true;
}

Duration TcpSender::rto() const {
  const Duration base = tcp_.rtt.timeout();
  return backoff_ == 0 ? base : std::min(base * (std::int64_t{1} << backoff_), kRtoMax);
}

// tcp_rto_delta_us
Duration TcpSender::until_head_times_out() const {
  return tcp_.board.empty() ? rto() : tcp_.board.head().at + rto() - tcp_.now;
}

// tcp_reset_xmit_timer. Only a window probe is wanted with nothing in flight.
void TcpSender::set_timer(TimerKind kind, Duration wait) {
  const bool wanted = kind == TimerKind::window_probe || !tcp_.board.empty();
  timer_ = wanted ? kind : TimerKind::none;
  timer_due_ = kNever;
  if (!wanted) return;
  const Time from = std::max(tcp_.now, tcp_.next_departure) + tick_phase_;
  timer_due_ = timer_expiry(from, wait, options_.jiffy) - tick_phase_;
}

// tcp_schedule_loss_probe. A lone segment may be waiting for a delayed ACK.
bool TcpSender::set_loss_probe(Duration until_timeout) {
  if (tcp_.board.empty() || (tcp_.state != CaState::open && tcp_.state != CaState::cwr))
    return false;
  Duration wait =
      (2 * tcp_.rtt.smoothed()) + (tcp_.board.packets_out() == 1 ? kRtoMin : kTimerMargin);
  if (until_timeout > 0s) wait = std::min(wait, until_timeout);
  set_timer(TimerKind::loss_probe, wait);
  return true;
}

// tcp_rearm_rto, where another timer has stood in for it.
void TcpSender::set_timeout() {
  set_timer(TimerKind::timeout, std::max(until_head_times_out(), kLeastRtt));
}

void TcpSender::on_timer(Time now) {
  tcp_.now = now;
  pending_ = true;
  if (pacing_due_ <= now) pacing_due_ = kNever;
  if (timer_due_ > now) return;
  const TimerKind kind = std::exchange(timer_, TimerKind::none);
  timer_due_ = kNever;
  if (kind == TimerKind::window_probe) {
    probe_now_ = true;
    backoff_ = std::min(backoff_ + 1, kMostBackoff);
  } else if (kind == TimerKind::loss_probe) {
    probe_now_ = loss_probe_end_ == 0;
    set_timeout();
  } else if (kind == TimerKind::reorder) {
    on_reorder_timer();
  } else if (kind == TimerKind::timeout) {
    on_timeout();
  }
}

// tcp_rack_reo_timeout
void TcpSender::on_reorder_timer() {
  const std::int64_t lost_before = tcp_.board.lost();
  mark_overtaken();
  if (tcp_.board.lost() > lost_before && tcp_.state != CaState::recovery) {
    enter_recovery(false);
    if (!control_->traits.takes_over) reduce(1, false);
  }
  set_timeout();
}

// tcp_retransmit_timer. Linux gives up after a quarter of an hour, and this goes on.
void TcpSender::on_timeout() {
  ++context_.counters[Counter::tcp_timeouts];
  enter_loss();
  ++episode_.timeouts;
  backoff_ = std::min(backoff_ + 1, kMostBackoff);
  set_timer(TimerKind::timeout, rto());
}

}  // namespace nicsim
