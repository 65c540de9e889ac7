#include "socket/tcp/receiver.hpp"

#include "packet/framing.hpp"
#include "socket/tcp/rtt.hpp"

namespace nicsim {
namespace {

constexpr int kMostQuickAcks = 16;
constexpr int kDefaultMss = 536;
/// The first so many ACKs about a hole go at once, and then one stands for up to so many more.
constexpr int kPromptDuplicateAcks = 3;
constexpr int kMostCompressedAcks = 44;
constexpr Time kLongAgo{-1h};

}  // namespace

TcpReceiver::TcpReceiver(TcpContext& context, const TcpOptions& options)
    : context_(context), options_(options), window_(options) {
  restart(Time{});
  window_end_ = window_.select(mss_);
  // A connection that is already open has already had its first replies.
  interactive_ = options.round_trip && options.requests_per_connection == 0;
}

void TcpReceiver::restart(Time now) {
  window_.restart(now, copied_);
  mss_ = kDefaultMss;
  received_at_ = kLongAgo;
  interactive_ = false;
}

void TcpReceiver::receive(Time now, Packet* packet, Duration rtt, TcpArrivals& out) {
  if (packet->seq + packet->payload <= rcv_nxt_) [[unlikely]] {
    if (packet->payload > 0) {
      duplicate_ = {packet->seq, packet->seq + packet->payload};
      ack_quickly(kMostQuickAcks, true);
      ack_now_ = true;
    }
    // A repeat may overtake the packet that has the messages.
    packet->payload = packet->truesize = 0;
    (packet->messages == nullptr ? out.spent : out.readable).push(packet);
    return;
  }
  if (options_.fixed()) packet->truesize = 2 * packet->payload;
  measure_mss(*packet);
  if (options_.ecn) note_marks(*packet);
  if (window_.hold(*packet, options_.mss)) quick_acks_ |= 1;
  if (packet->seq > rcv_nxt_) [[unlikely]] {
    out.out_of_order = true;
    take_early(packet);
  } else {
    // tcp_event_data_recv: a sender that starts, or starts again, needs ACKs to open its window.
    if (now - received_at_ > kRtoMin + rtt && !options_.fixed()) ack_quickly(kMostQuickAcks, false);
    received_at_ = now;
    take_in_order(packet, out);
    window_.measure_rtt(now, *packet, rcv_nxt_, window_end_ - acked_);
    if (!early_.empty()) [[unlikely]]
      fill_from_early(out);
  }
  plan_ack(now, rtt);
}

// tcp_measure_rcv_mss
void TcpReceiver::measure_mss(const Packet& packet) {
  const int size = packet.segments > 1 ? std::min(options_.mss, packet.payload) : packet.payload;
  const int before = std::exchange(last_short_, 0);
  if (size >= mss_) {
    if (size > mss_) window_.measure_overhead(packet);
    mss_ = size;
    if (packet.push) pushes_ = std::max(pushes_, 1);
  } else if (size >= kDefaultMss && size == before) {
    mss_ = size;
  } else {
    last_short_ = size;
    ++pushes_;
  }
}

// __tcp_ecn_check_ce. DCTCP echoes each mark exactly; others echo until the sender has slowed down.
void TcpReceiver::note_marks(const Packet& packet) {
  const bool marked = packet.ecn == Ecn::ce;
  ack_now_ = ack_now_ || packet.cwr;
  if (options_.kernel->needs_ecn()) {
    if (marked == ece_) return;
    if (delayed_due_ != kNever && unmarked_end_ < 0) unmarked_end_ = rcv_nxt_;
    ece_ = marked;
    ack_now_ = true;
    return;
  }
  ece_ = ece_ && !packet.cwr;
  if (packet.ecn == Ecn::not_ect || (marked && !ece_)) ack_quickly(2, true);
  ece_ = ece_ || marked;
}

// tcp_incr_quickack
void TcpReceiver::ack_quickly(int most, bool stop_waiting_for_replies) {
  const std::int64_t fit = (window_end_ - acked_) / (2LL * mss_);
  quick_acks_ =
      std::max(quick_acks_, static_cast<int>(std::min<std::int64_t>(fit > 0 ? fit : 2, most)));
  interactive_ = interactive_ && !stop_waiting_for_replies;
}

void TcpReceiver::take_in_order(Packet* packet, TcpArrivals& out) {
  const std::int64_t end = packet->seq + packet->payload;
  if (packet->seq < rcv_nxt_) [[unlikely]] {
    duplicate_ = {packet->seq, std::min(end, rcv_nxt_)};
    if (end <= rcv_nxt_) {
      add_messages(*out.readable.back(), std::exchange(packet->messages, nullptr));
      window_.release(packet->truesize);
      out.spent.push(packet);
      return;
    }
    packet->payload = static_cast<int>(end - rcv_nxt_);
  }
  rcv_nxt_ = end;
  out.readable.push(packet);
}

// tcp_data_queue_ofo and tcp_sack_new_ofo_skb
void TcpReceiver::take_early(Packet* packet) {
  context_.counters[Counter::tcp_ofo_queue] += packet->segments;
  early_.emplace_hint(early_.end(), packet->seq, packet);
  std::int64_t from = packet->seq;
  std::int64_t to = from + packet->payload;
  auto island = islands_.upper_bound(from);
  if (island != islands_.begin() && std::prev(island)->second >= from) --island;
  if (island != islands_.end() && island->first <= from && island->second >= to) {
    duplicate_ = {from, to};
  }
  for (; island != islands_.end() && island->first <= to; island = islands_.erase(island)) {
    from = std::min(from, island->first);
    to = std::max(to, island->second);
  }
  islands_.emplace_hint(island, from, to);

  const auto within = [&](std::int64_t seq) { return from <= seq && seq < to; };
  auto* place = std::find_if(newest_.begin(), newest_.end() - 1, within);
  // An ACK that is held back would have no room for a third new block.
  if (place == newest_.end() - 1 && compressed_acks_ > 0) ack_now_ = true;
  std::rotate(newest_.begin(), place, place + 1);
  newest_.front() = packet->seq;
}

// tcp_ofo_queue
void TcpReceiver::fill_from_early(TcpArrivals& out) {
  for (; !early_.empty() && early_.begin()->first <= rcv_nxt_; early_.erase(early_.begin())) {
    take_in_order(early_.begin()->second, out);
  }
  islands_.erase(islands_.begin(), islands_.upper_bound(rcv_nxt_));
  ack_now_ = ack_now_ || early_.empty();
}

// __tcp_ack_snd_check. An ACK that would announce a smaller window waits for the reader.
void TcpReceiver::plan_ack(Time now, Duration rtt) {
  if (quick_acks_ > 0 && !interactive_) ack_now_ = true;
  if (!ack_now_ && rcv_nxt_ - acked_ > mss_)
    ack_now_ = options_.fixed() || window_.select(mss_) >= window_end_ - acked_;
  if (ack_now_) return;
  if (early_.empty()) {
    delayed_due_ = std::min(delayed_due_, now + options_.kernel->tcp_delack);
    return;
  }
  if (std::exchange(hole_, rcv_nxt_) != rcv_nxt_) duplicate_acks_ = 0;
  if (compressed_acks_ >= kMostCompressedAcks || duplicate_acks_ < kPromptDuplicateAcks) {
    ++duplicate_acks_;
    ack_now_ = true;
  } else if (compressed_acks_++ == 0) {
    // A twentieth of a round trip, and the timer's slack.
    compressed_due_ = now + std::min<Duration>(rtt / 20, 1ms) + 100us;
  }
}

// __tcp_cleanup_rbuf: a reader that has caught up acknowledges the end of a write at once, unless a
// reply will. And a window that had half closed is announced again once it has doubled.
void TcpReceiver::consume(Time now, int bytes, std::int64_t truesize) {
  copied_ += bytes;
  window_.release(truesize);
  window_.autotune(now, copied_, rcv_nxt_ - copied_);
  const bool awaited = pushes_ > static_cast<int>(interactive_) && window_.holds_nothing();
  if (awaited || rcv_nxt_ - acked_ > mss_) {
    ack_now_ = true;
  } else if (2 * offered() <= window_.clamp()) {
    const std::int64_t window = window_.select(mss_);
    ack_now_ = ack_now_ || (window > 0 && window >= 2 * offered());
  }
}

void TcpReceiver::acknowledge(Packet& packet) {
  packet.tsecr = echo_;
  if (unmarked_end_ >= 0) [[unlikely]] {
    packet.ack = std::exchange(unmarked_end_, -1);
    packet.window_end = window_end_;
    packet.ece = !ece_;
    return;
  }
  // tcp_select_window never takes back what it has offered.
  const bool was_open = window_end_ > acked_;
  window_end_ = std::max(window_end_, rcv_nxt_ + window_.select(mss_));
  context_.counters[Counter::tcp_to_zero_window] += static_cast<int>(was_open && offered() == 0);
  if (quick_acks_ > 0) {
    const bool news = ack_now_ || rcv_nxt_ > acked_;
    const bool full = options_.limits_window && window_.is_half_full();
    quick_acks_ = full ? 0 : quick_acks_ - static_cast<int>(news);
  }
  packet.ack = acked_ = rcv_nxt_;
  packet.window_end = window_end_;
  packet.ece = ece_;
  if (packet.payload == 0 && has_sacks()) [[unlikely]]
    write_sacks(packet);
  ack_now_ = false;
  pushes_ = 0;
  delayed_due_ = kNever;
}

void TcpReceiver::write_sacks(Packet& packet) {
  const auto add = [&](std::int64_t from, std::int64_t to) {
    const SackBlock block{static_cast<std::int32_t>(from - rcv_nxt_),
                          static_cast<std::int32_t>(to - rcv_nxt_)};
    const auto* first = packet.sacks.begin() + static_cast<int>(packet.dsack);
    const auto* end = packet.sacks.cbegin() + packet.sack_count;
    if (end != packet.sacks.end() && std::find(first, end, block) == end) {
      packet.sacks.at(packet.sack_count++) = block;
    }
  };
  if (const auto [from, to] = std::exchange(duplicate_, {}); to > 0) {
    add(from, to);
    packet.dsack = true;
  }
  for (const std::int64_t seq : newest_) {
    const auto after = islands_.upper_bound(seq);
    if (after != islands_.begin()) add(std::prev(after)->first, std::prev(after)->second);
  }
  if (packet.sack_count > 0) packet.length += 4 + (8 * packet.sack_count);
  compressed_acks_ = 0;
  compressed_due_ = kNever;
}

// tcp_delack_timer_handler: no reply came in time, so the next ACKs do not wait for one.
void TcpReceiver::on_timer(Time now) {
  if (compressed_due_ <= now) {
    compressed_due_ = kNever;
    compressed_acks_ = 0;
    ack_now_ = true;
  }
  if (delayed_due_ > now) return;
  delayed_due_ = kNever;
  ++context_.counters[Counter::tcp_delayed_acks];
  interactive_ = false;
  ack_now_ = true;
}

}  // namespace nicsim
