#include "socket/tcp/endpoint.hpp"

#include "packet/framing.hpp"

namespace nicsim {

TcpEndpoint::TcpEndpoint(TcpContext& context, const TcpOptions& options, Flow& flow,
                         Listener& listener)
    : context_(context),
      options_(options),
      flow_(flow),
      sender_(context, options),
      receiver_(context, options) {
  if (options.requests_per_connection == 0) return;
  handshake_ = std::make_unique<Handshake>(context, options, listener);
}

void TcpEndpoint::write(Time now, int bytes, Message* ending) {
  sender_.write(now, bytes);
  if (ending != nullptr) {
    ending->end_seq = sender_.write_seq();
    ending->reached_port = false;
    unsent_.push(ending);
    if (handshake_ && options_.connects) handshake_->on_request(ending->end_seq);
  }
  open_and_close(now);
}

void TcpEndpoint::consume(Time now, int bytes, std::int64_t truesize, int messages) {
  receiver_.consume(now, bytes, truesize);
  if (handshake_ && options_.connects) handshake_->on_replies(messages);
  open_and_close(now);
}

TcpEvent TcpEndpoint::receive(Time now, Packet* packet, TcpArrivals& out) {
  const TcpEvent event = handshake_ ? handshake_->on_packet(now, *packet) : TcpEvent::none;
  if (event == TcpEvent::overflow) return event;
  receiver_.note_timestamp(*packet);
  sender_.on_ack(now, *packet);
  if (event == TcpEvent::opened) {
    sender_.restart(now, handshake_->rtt(now));
    receiver_.restart(now);
  }
  if (packet->keeper->keeps_any) [[unlikely]]
    packet->keeper->claim(*packet);
  if (packet->payload > 0 || packet->messages != nullptr) {
    receiver_.receive(now, packet, sender_.state().rtt.smoothed(), out);
  } else {
    // A server's own FIN will acknowledge the client's.
    const bool answers = options_.connects && (packet->syn || packet->fin);
    if (answers || packet->seq < receiver_.rcv_nxt()) receiver_.ack_now();
    out.spent.push(packet);
  }
  // Where packets overtake each other, all of a message may have arrived without it.
  if (keeps_any && lost_.begin()->first <= sender_.state().snd_una) receiver_.ack_now();
  open_and_close(now);
  return event;
}

Packet* TcpEndpoint::output(Time now, bool with_data) {
  if (!has_output()) return nullptr;
  const bool bare_first = receiver_.needs_bare_ack() ||
                          (handshake_ && (handshake_->has_output() || receiver_.must_ack()));
  if (with_data && !bare_first) {
    if (const auto data = sender_.next(now)) return make_packet(now, *data);
    // A byte from before the window makes the other end answer.
    if (sender_.take_window_probe()) return make_packet(now, {.seq = sender_.state().snd_una - 1});
  }
  if (!bare_first && !receiver_.must_ack()) return nullptr;
  return make_packet(now, {.seq = sender_.state().snd_nxt});
}

Packet* TcpEndpoint::make_packet(Time now, const Transmission& data) {
  Packet* packet = context_.ledger.new_packet(flow_);
  packet->tcp = true;
  packet->keeper = this;
  packet->seq = data.seq;
  packet->payload = data.bytes;
  packet->length = data.bytes + kTcpHeaders + flow_.encapsulation;
  packet->time = std::max(data.at, now);
  packet->tsval = tcp_timestamp(packet->time);
  receiver_.acknowledge(*packet);
  if (handshake_) handshake_->label(*packet);
  if (packet->syn && handshake_->is_repeating()) context_.ledger.count_repeats(flow_, 1, now);
  if (keeps_any) [[unlikely]]
    attach(*packet, false);
  if (data.bytes == 0) return packet;

  const std::int64_t end = data.seq + data.bytes;
  packet->segments = static_cast<std::int16_t>(data.segments);
  packet->push = end == sender_.write_seq() || data.segments > 1;
  packet->cwr = data.cwr;
  // tcp_ecn_send
  if (options_.ecn && (!data.repeat || options_.kernel->needs_ecn())) packet->ecn = Ecn::ect;
  if (data.repeat) context_.ledger.count_repeats(flow_, data.segments, now);
  receiver_.note_reply(now);
  Message** last = &packet->messages;
  while (*last != nullptr) last = &(*last)->next;
  while (!unsent_.empty() && unsent_.front()->end_seq <= end) {
    *last = unsent_.pop();
    last = &(*last)->next;
  }
  return packet;
}

void TcpEndpoint::keep(Message* message) {
  lost_.emplace(message->end_seq, message);
  keeps_any = true;
}

void TcpEndpoint::attach(Packet& packet, bool arrived) {
  Fifo<Message> claimed;
  const auto take = [&](auto each, std::int64_t up_to) {
    while (each != lost_.end() && each->first <= up_to) {
      Message* message = each->second;
      if (message->reached_port && !arrived) {
        ++each;
        continue;
      }
      message->stamp(Stage::retransmit, packet.time);
      claimed.push(message);
      each = lost_.erase(each);
    }
  };
  take(lost_.begin(), sender_.state().snd_una);
  take(lost_.upper_bound(packet.seq), packet.seq + packet.payload);
  add_messages(packet, claimed.front());
  keeps_any = !lost_.empty();
}

bool TcpEndpoint::on_timer(Time now) {
  if (std::min(coarse_deadline(), fine_deadline()) > now) return false;
  if (std::min(sender_.timer_due(), sender_.pacing_due()) <= now) sender_.on_timer(now);
  receiver_.on_timer(now);
  if (handshake_) handshake_->on_timer(now);
  return true;
}

}  // namespace nicsim
