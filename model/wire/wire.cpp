#include "wire/wire.hpp"

#include "wire/framing.hpp"

namespace nicsim {

Wire::Wire(Ledger& ledger, const NicConfig& nic, Duration delay)
    : ledger_(ledger), line_(nic.speed), delay_(delay), mtu_(nic.mtu) {}

void Wire::add_open_loop(Stream& stream) {
  open_loop_.push_back(&stream);
  changed();
}

void Wire::send(Packet* frame, Time now) {
  while (earliest_ != nullptr && std::max(earliest_->schedule.next().at, free_at_) <= now) {
    make_open_loop_message();
    refresh();
  }
  serialize(frame, now);
  changed();
}

void Wire::carry(Packet* frame, Time now) {
  launch(frame, now);
  changed();
}

Packet* Wire::take() {
  if (in_flight_.empty()) make_open_loop_message();
  Packet* frame = in_flight_.pop();
  refresh();
  return frame;
}

void Wire::make_open_loop_message() {
  const Schedule::Due due = earliest_->schedule.next();
  Flow& flow = earliest_->flow(due.flow);
  earliest_->schedule.advance();
  const Time offered = in_flight_.empty() ? next_arrival_ : std::max(due.at, free_at_);
  Packet* datagram = ledger_.new_datagram(ledger_.open(flow, due.payload, due.at, offered));
  if (due.payload <= max_datagram_for(mtu_)) [[likely]] {
    serialize(datagram, due.at);
  } else {
    serialize_in_fragments(datagram, due.at);
  }
}

void Wire::serialize_in_fragments(Packet* datagram, Time ready) {
  PacketQueue frames;
  fragment(ledger_, datagram, mtu_, frames);
  while (Packet* frame = frames.pop()) serialize(frame, ready);
}

void Wire::serialize(Packet* frame, Time ready) {
  const Time start = std::max(ready, free_at_);
  if (frame->flow->traffic->replied) frame->stamp(Stage::peer, start);
  free_at_ = start + line_.frame_time(frame->length);
  launch(frame, free_at_);
}

void Wire::launch(Packet* frame, Time last_bit) {
  frame->time = last_bit + delay_;
  frame->length = std::max(frame->length, kMinLength);
  if (frame->flow->traffic->replied) {
    frame->stamp(Stage::wire, frame->time);
  } else {
    // The latency of a one-way message starts at the host's port.
    for (Message* m = frame->messages; m != nullptr; m = m->next) {
      m->origin = m->stamped = frame->time;
      m->stages[Stage::peer] = {};
    }
  }
  in_flight_.push(frame);
}

void Wire::refresh() {
  earliest_ = nullptr;
  Time due = kNever;
  for (Stream* stream : open_loop_) {
    if (stream->schedule.next().at >= due) continue;
    earliest_ = stream;
    due = stream->schedule.next().at;
  }
  if (!in_flight_.empty()) {
    next_arrival_ = in_flight_.front()->time;
  } else if (earliest_ == nullptr) {
    next_arrival_ = kNever;
  } else {
    const int length = first_fragment_length(earliest_->schedule.next().payload, mtu_);
    next_arrival_ = std::max(due, free_at_) + line_.frame_time(length) + delay_;
  }
}

void Wire::changed() {
  const Time before = next_arrival_;
  refresh();
  if (next_arrival_ != before) on_change_();
}

}  // namespace nicsim
