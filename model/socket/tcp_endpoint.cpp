#include "socket/tcp_endpoint.hpp"

namespace nicsim {

TcpEndpoint::TcpEndpoint(Flow& flow, LossListener& listener, int mss, int cwnd_segments,
                         std::int64_t window)
    : flow_(flow),
      listener_(listener),
      mss_(mss),
      cwnd_(std::int64_t{cwnd_segments} * mss),
      window_(window) {}

void TcpEndpoint::write(int bytes, Message* ending) {
  write_seq_ += bytes;
  if (ending == nullptr) return;
  ending->end_seq = write_seq_;
  unsent_.push(ending);
}

int TcpEndpoint::sendable(int goal) const {
  if (write_seq_ == snd_nxt_) return 0;
  const std::int64_t wanted = std::min<std::int64_t>(write_seq_ - snd_nxt_, goal);
  const std::int64_t limit = std::min(snd_window_end_, snd_una_ + cwnd_);
  const std::int64_t room = limit - snd_nxt_;
  if (room >= wanted) return static_cast<int>(wanted);
  // With an ACK on its way, wait for a third of the window rather than send scraps. One segment in
  // flight is no such promise, since its ACK may be delayed.
  const bool ack_expected = snd_nxt_ - snd_una_ > mss_;
  if (ack_expected && room < std::max<std::int64_t>((limit - snd_una_) / 3, mss_)) return 0;
  return static_cast<int>(room < mss_ ? std::max<std::int64_t>(room, 0) : room / mss_ * mss_);
}

TcpLimit TcpEndpoint::limit() const {
  if (write_seq_ == snd_nxt_) return TcpLimit::none;
  if (sendable(kMaxMerged) > 0) return TcpLimit::small_queues;
  if (probe_due_ != kNever) return TcpLimit::loss;
  return snd_una_ + cwnd_ <= snd_window_end_ ? TcpLimit::cwnd : TcpLimit::rwnd;
}

Packet* TcpEndpoint::make_packet(Ledger& ledger, int payload) {
  Packet* packet = ledger.new_packet(flow_);
  packet->tcp = true;
  packet->listener = &listener_;
  packet->seq = snd_nxt_;
  packet->payload = payload;
  packet->length = payload + kTcpHeaders;
  packet->segments = static_cast<std::int16_t>(std::max((payload + mss_ - 1) / mss_, 1));
  snd_nxt_ += payload;
  packet->push = snd_nxt_ == write_seq_ || packet->segments > 1;
  Message** end = &packet->messages;
  while (!unsent_.empty() && unsent_.front()->end_seq <= snd_nxt_) {
    *end = unsent_.pop();
    end = &(*end)->next;
  }

  packet->ack = rcv_acked_ = rcv_nxt_;
  packet->window_end = advertised_end_ = std::max(advertised_end_, window_end());
  ack_now_ = pushed_ = false;
  ack_due_ = kNever;
  return packet;
}

void TcpEndpoint::receive(const Packet& packet) {
  snd_una_ = std::max(snd_una_, packet.ack);
  snd_window_end_ = std::max(snd_window_end_, packet.window_end);
  const bool gap = packet.seq > rcv_nxt_;
  rcv_nxt_ = std::max(rcv_nxt_, packet.seq + packet.payload);
  unread_ += packet.payload;
  pushed_ = pushed_ || (packet.payload > 0 && (packet.push || packet.payload < mss_));
  if (gap || rcv_nxt_ - rcv_acked_ > mss_) ack_now_ = true;
}

// __tcp_cleanup_rbuf: a reader that has caught up acknowledges the end of a write at once, unless a
// reply will. And a window that had nearly closed is announced again once it has doubled.
void TcpEndpoint::consume(int bytes) {
  unread_ -= bytes;
  if (pushed_ && unread_ == 0 && !flow_.journey.round_trip) ack_now_ = true;
  const std::int64_t known = advertised_end_ - rcv_nxt_;
  const std::int64_t actual = window_end() - rcv_nxt_;
  const bool worth_telling =
      actual >= 2 * known && actual - known >= std::min<std::int64_t>(mss_, window_ / 2);
  if (worth_telling && 2 * known <= std::min(window_, kInitialWindow)) {
    ack_now_ = true;
  }
}

}  // namespace nicsim
