#include "socket/tcp/scoreboard.hpp"

#include "config/frames.hpp"

namespace nicsim {

void Scoreboard::count(const Sent& sent, int segments) {
  packets_out_ += segments;
  if (sent.sacked) sacked_out_ += segments;
  if (sent.lost) lost_out_ += segments;
  if (sent.resent) retrans_out_ += segments;
}

void Scoreboard::withdraw(Sent& sent) {
  count(sent, -sent.segments);
  if (sent.awaits_resend()) {
    to_resend_.erase(to_resend_.iterator_to(sent));
  } else if (!sent.sacked) {
    in_flight_.erase(in_flight_.iterator_to(sent));
  }
}

void Scoreboard::enter(Sent& sent) {
  count(sent, sent.segments);
  if (sent.awaits_resend()) {
    to_resend_.insert(sent);
  } else if (!sent.sacked) {
    in_flight_.push_back(sent);
  }
}

void Scoreboard::forget(Sent& sent) {
  withdraw(sent);
  queue_.erase(queue_.iterator_to(sent));
  pool_.give_back(&sent);
}

Sent& Scoreboard::append(std::int64_t seq, std::int64_t end) {
  Sent& sent = *pool_.take();
  sent.seq = seq;
  sent.end = end;
  sent.segments = segments_in(end - seq, mss_);
  sent.sacked = sent.lost = sent.resent = sent.ever_resent = false;
  queue_.push_back(sent);
  enter(sent);
  return sent;
}

Scoreboard::Queue::iterator Scoreboard::holding(std::int64_t seq) {
  const auto after = queue_.upper_bound(seq);
  return after == queue_.begin() || std::prev(after)->end <= seq ? after : std::prev(after);
}

Sent& Scoreboard::split(Sent& sent, std::int64_t at) {
  Sent& rest = *pool_.take();
  rest = sent;
  sent.end = rest.seq = at;
  const int before = sent.segments;
  sent.segments = segments_in(at - sent.seq, mss_);
  rest.segments = segments_in(rest.end - at, mss_);
  count(sent, sent.segments + rest.segments - before);
  queue_.insert_before(std::next(queue_.iterator_to(sent)), rest);
  if (sent.awaits_resend()) {
    to_resend_.insert_before(std::next(to_resend_.iterator_to(sent)), rest);
  } else if (!sent.sacked) {
    in_flight_.insert(std::next(in_flight_.iterator_to(sent)), rest);
  }
  return rest;
}

Sent& Scoreboard::resend(std::int64_t seq, int segments) {
  Sent* sent = &*holding(seq);
  if (sent->seq < seq) sent = &split(*sent, seq);
  if (sent->segments > segments) split(*sent, seq + (std::int64_t{segments} * mss_));
  withdraw(*sent);
  // A probe repeats what is not known to be lost, and Linux does not count it as in flight twice.
  sent->resent = sent->lost;
  sent->ever_resent = true;
  enter(*sent);
  return *sent;
}

bool Scoreboard::take_back(std::int64_t seq) {
  const auto sent = queue_.find(seq);
  if (sent == queue_.end() || sent->sacked) return false;
  if (!sent->ever_resent && &*sent == &tail()) {
    forget(*sent);
    return true;
  }
  if (sent->resent) {
    withdraw(*sent);
    sent->resent = false;
    enter(*sent);
  }
  return false;
}

// tcp_shift_skb_data: a run is one record, so a block that is reported again costs one step.
Scoreboard::Queue::iterator Scoreboard::mark_sacked(Sent& sent) {
  withdraw(sent);
  sent.sacked = true;
  sent.lost = sent.resent = false;
  enter(sent);
  auto run = queue_.iterator_to(sent);
  if (run != queue_.begin() && std::prev(run)->sacked) --run;
  for (auto next = std::next(run); next != queue_.end() && next->sacked;) {
    run->end = next->end;
    run->segments += next->segments;
    next = queue_.erase_and_dispose(next, [this](Sent* joined) { pool_.give_back(joined); });
  }
  return run;
}

void Scoreboard::mark_lost(Sent& sent) {
  if (sent.sacked || sent.awaits_resend()) return;
  lost_ += sent.segments;
  withdraw(sent);
  sent.lost = true;
  sent.resent = false;
  enter(sent);
}

void Scoreboard::unmark_lost() {
  to_resend_.clear_and_dispose([this](Sent* sent) { in_flight_.push_back(*sent); });
  in_flight_.sort([](const Sent& a, const Sent& b) { return a.place() < b.place(); });
  for (Sent& sent : in_flight_) sent.lost = false;
  lost_out_ = 0;
}

}  // namespace nicsim
