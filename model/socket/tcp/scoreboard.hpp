// The retransmission queue: what has been sent and not acknowledged, and which of it has been
// SACKed, lost or sent again. Follows tcp_sacktag_one, tcp_clean_rtx_queue and tcp_mark_skb_lost in
// Linux 6.12. A receiver here never takes back a SACK.
#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include "base/duration.hpp"
#include "base/fifo.hpp"

namespace nicsim {

/// How much had been delivered when a packet left, from which its ACK gives a rate.
struct RateMark {
  std::int64_t delivered = 0;
  Time delivered_at{};
  Time first_sent_at{};
  bool app_limited = false;
};

/// Segments that left together, and have had the same fate.
struct Sent {
  using Mode = boost::intrusive::link_mode<boost::intrusive::normal_link>;
  using TreeHook = boost::intrusive::set_member_hook<Mode, boost::intrusive::optimize_size<true>>;
  using ListHook = boost::intrusive::list_member_hook<Mode>;

  Sent* next = nullptr;  ///< In its pool.
  TreeHook by_seq;
  TreeHook to_resend;
  ListHook by_time;

  std::int64_t seq = 0;
  std::int64_t end = 0;
  Time at{};
  std::int64_t ordinal = 0;  ///< Counts the connection's packets.
  RateMark mark;
  int segments = 0;
  bool sacked = false;
  bool lost = false;
  bool resent = false;  ///< And that copy is not known to be lost.
  bool ever_resent = false;

  /// In the order of leaving, which times could not tell where they are equal.
  using Place = std::pair<std::int64_t, std::int64_t>;
  [[nodiscard]] Place place() const { return {ordinal, end}; }
  [[nodiscard]] bool awaits_resend() const { return lost && !resent; }
};

class Scoreboard {
 public:
  Scoreboard(Pool<Sent>& pool, int mss) : pool_(pool), mss_(mss) {}

  // In segments.
  [[nodiscard]] int packets_out() const { return packets_out_; }
  [[nodiscard]] int sacked_out() const { return sacked_out_; }
  [[nodiscard]] int lost_out() const { return lost_out_; }
  [[nodiscard]] int retrans_out() const { return retrans_out_; }
  [[nodiscard]] int in_flight() const {
    return packets_out_ - sacked_out_ - lost_out_ + retrans_out_;
  }
  /// Since the start.
  [[nodiscard]] std::int64_t lost() const { return lost_; }

  [[nodiscard]] bool empty() const { return queue_.empty(); }
  [[nodiscard]] int records() const { return static_cast<int>(queue_.size()); }
  [[nodiscard]] const Sent& head() const { return *queue_.begin(); }
  [[nodiscard]] const Sent& tail() const { return *queue_.rbegin(); }
  /// The first that is lost and has not been sent again, or null.
  [[nodiscard]] const Sent* next_to_resend() const {
    return to_resend_.empty() ? nullptr : &*to_resend_.begin();
  }

  /// New data has left.
  Sent& append(std::int64_t seq, std::int64_t end);
  /// From `seq` on, up to so many segments of one record have left again.
  Sent& resend(std::int64_t seq, int segments);
  /// The record that starts at `seq` did not leave after all. Returns whether it was new data,
  /// which is then forgotten.
  bool take_back(std::int64_t seq);

  // These two call `delivered` with each record that was not known to have arrived.

  /// Returns the segments that have left the queue.
  int acknowledge(std::int64_t ack, auto delivered) {
    const int before = packets_out_;
    while (!empty() && head().seq < ack) {
      Sent& sent = *queue_.begin();
      if (sent.end > ack) split(sent, ack);
      if (!sent.sacked) delivered(sent);
      forget(sent);
    }
    return before - packets_out_;
  }

  void sack(std::int64_t from, std::int64_t to, auto delivered) {
    for (auto each = holding(from); each != queue_.end() && each->seq < to; ++each) {
      if (each->sacked) continue;
      if (each->seq < from) each = queue_.iterator_to(split(*each, from));
      if (each->end > to) split(*each, to);
      delivered(*each);
      each = mark_sacked(*each);
    }
  }

  /// Marks records as lost in the order in which they left, while `is_lost` says so.
  void mark_lost_while(auto is_lost) {
    while (!in_flight_.empty() && is_lost(in_flight_.front())) mark_lost(in_flight_.front());
  }
  /// Of those in flight, the last to have left that passes the test, if all before it do. Or null.
  [[nodiscard]] const Sent* last_in_flight_while(auto test) const {
    const Sent* last = nullptr;
    for (auto each = in_flight_.begin(); each != in_flight_.end() && test(*each); ++each) {
      last = &*each;
    }
    return last;
  }
  void mark_head_lost() { mark_lost(*queue_.begin()); }
  /// The losses were only delays.
  void unmark_lost();

 private:
  struct SeqOf {
    using type = std::int64_t;
    type operator()(const Sent& sent) const { return sent.seq; }
  };
  template <Sent::TreeHook Sent::* kHook>
  using Tree =
      boost::intrusive::set<Sent, boost::intrusive::member_hook<Sent, Sent::TreeHook, kHook>,
                            boost::intrusive::key_of_value<SeqOf>>;
  using Queue = Tree<&Sent::by_seq>;

  /// The record that holds this byte, or the first if it has been acknowledged.
  Queue::iterator holding(std::int64_t seq);
  /// Returns the later part.
  Sent& split(Sent& sent, std::int64_t at);
  /// Returns the run of SACKed segments that it has joined.
  Queue::iterator mark_sacked(Sent& sent);
  void mark_lost(Sent& sent);
  void forget(Sent& sent);
  /// A record's flags change only between these two.
  void withdraw(Sent& sent);
  void enter(Sent& sent);
  void count(const Sent& sent, int segments);

  Pool<Sent>& pool_;
  int mss_;
  int packets_out_ = 0;
  int sacked_out_ = 0;
  int lost_out_ = 0;
  int retrans_out_ = 0;
  std::int64_t lost_ = 0;
  Queue queue_;
  // A record that is not SACKed is in one of these.
  Tree<&Sent::to_resend> to_resend_;
  boost::intrusive::list<Sent, boost::intrusive::member_hook<Sent, Sent::ListHook, &Sent::by_time>>
      in_flight_;
};

}  // namespace nicsim
