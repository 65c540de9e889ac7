#include "socket/tcp/handshake.hpp"

#include "socket/tcp/congestion.hpp"

namespace nicsim {
namespace {

constexpr int kSynAckRetries = 5;
constexpr int kSynLinearTimeouts = 4;

}  // namespace

void Handshake::on_request(std::int64_t end_seq) {
  if (++requests_ < options_.requests_per_connection) return;
  requests_ = 0;
  ends_.push_back(end_seq);
}

std::int64_t Handshake::advance(Time now, std::int64_t snd_una, std::int64_t write_seq) {
  const int expected = options_.round_trip ? options_.requests_per_connection : 0;
  if (open_ && !ends_.empty() && snd_una >= ends_.front() && replies_ >= expected) {
    open_ = false;
    fin_due_ = true;
    replies_ = 0;
    closed_at_ = ends_.front();
    ends_.pop_front();
  }
  if (open_) return ends_.empty() ? INT64_MAX : ends_.front();
  if (!opening_ && write_seq > closed_at_) {
    repeats_ = 0;
    send_syn(now);
  }
  return closed_at_;
}

// TCP_TIMEOUT_INIT, doubled each time. From Linux 6.5 a client's first few are not.
void Handshake::send_syn(Time now) {
  opening_ = syn_due_ = true;
  syn_sent_at_ = now;
  const bool linear = options_.connects && options_.kernel->repeats_syn_linearly();
  const int doublings = std::clamp(repeats_ - (linear ? kSynLinearTimeouts : 0), 0, 7);
  const bool remembered = options_.connects || in_syn_queue_;
  timer_due_ = remembered ? timer_expiry(now, std::min<Duration>(1s * (1 << doublings), kRtoMax),
                                         options_.jiffy)
                          : kNever;
}

void Handshake::on_timer(Time now) {
  if (timer_due_ > now) return;
  timer_due_ = kNever;
  if (!options_.connects && repeats_ == kSynAckRetries) {
    listener_.half_open -= static_cast<int>(std::exchange(in_syn_queue_, false));
    return;
  }
  ++repeats_;
  ++context_.counters[Counter::tcp_syn_retrans];
  send_syn(now);
}

TcpEvent Handshake::on_packet(Time now, const Packet& packet) {
  if (packet.fin) return TcpEvent::fin;
  if (packet.connection != next_connection()) return TcpEvent::none;
  if (options_.connects) return open();
  const bool repeated_syn = packet.syn && in_syn_queue_;
  if (listener_.overflows() && !repeated_syn) return TcpEvent::overflow;
  if (packet.syn) return on_syn(now);
  listener_.half_open -= static_cast<int>(std::exchange(in_syn_queue_, false));
  ++listener_.unaccepted;
  return open();
}

// With the SYN queue full, the answer is a cookie, of which the server keeps no record.
TcpEvent Handshake::on_syn(Time now) {
  repeats_ = opening_ ? std::max(repeats_, 1) : 0;
  if (!in_syn_queue_) {
    in_syn_queue_ = listener_.half_open <= listener_.backlog;
    listener_.half_open += static_cast<int>(in_syn_queue_);
    context_.counters[Counter::syncookies_sent] += static_cast<int>(!in_syn_queue_);
  }
  send_syn(now);
  return TcpEvent::syn;
}

TcpEvent Handshake::open() {
  ++connection_;
  open_ = true;
  opening_ = syn_due_ = false;
  timer_due_ = kNever;
  ++context_.counters[options_.connects ? Counter::tcp_active_opens : Counter::tcp_passive_opens];
  return TcpEvent::opened;
}

Duration Handshake::rtt(Time now) const {
  return repeats_ > 0 ? kNoRtt : std::max(now - syn_sent_at_, kLeastRtt);
}

void Handshake::label(Packet& packet) {
  packet.connection = connection_;
  if (packet.payload > 0) return;
  packet.fin = std::exchange(fin_due_, false);
  packet.syn = !packet.fin && std::exchange(syn_due_, false);
  if (!packet.syn) return;
  packet.connection = next_connection();
  packet.length += 8;  // More options.
}

}  // namespace nicsim
