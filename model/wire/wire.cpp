#include "wire/wire.hpp"

#include "packet/framing.hpp"

namespace nicsim {

Wire::Wire(Ledger& ledger, const NicConfig& nic, Duration delay)
    : ledger_(ledger),
      speed_(nic.speed),
      line_(nic.speed),
      delay_(delay),
      full_frame_time_(line_.frame_time(nic.mtu + kEthernetHeader)),
      mtu_(nic.mtu),
      plain_payload_(max_datagram_for(nic.mtu)) {}

void Wire::add_open_loop(Stream& stream) {
  open_loop_.push_back(&stream);
  lone_stream_ = open_loop_.size() == 1;
  if (stream.schedule.recorded() != nullptr) plain_payload_ = -1;
  earliest_ = &stream;
  reschedule();
}

void Wire::reschedule() {
  find_earliest();
  changed();
}

void Wire::lead_through(Path& path, Engine& engine) {
  path_ = &path;
  to_path_.emplace(engine, [this, &engine](Packet& frame) { cross_path(&frame, engine.now()); });
}

Time Wire::send(Packet* frame, Time now, Time* own_link_free_at) {
  if (path_ != nullptr) {
    Time& free_at = own_link_free_at == nullptr ? free_at_ : *own_link_free_at;
    const Time start = std::max(now, free_at);
    free_at = start + line_.frame_time(frame->length);
    frame->stamp(Stage::peer, start);
    to_path_->add(free_at, frame->flow->index, *frame);
    return free_at;
  }
  while (std::max(due_, free_at_) <= now) queue_datagram();
  serialize(*frame, now);
  in_flight_.push(frame);
  changed();
  return free_at_;
}

void Wire::cross_path(Packet* frame, Time now) {
  const Time last_bit = path_->admit(*frame, now, line_.frame_time(frame->length));
  if (last_bit == kNever) {
    ledger_.drop(frame, Place::path, now);
  } else {
    fly(frame, last_bit);
  }
}

void Wire::carry(Packet* frame, Time now) {
  if (path_ == nullptr) {
    fly(frame, now);
  } else {
    cross_path(frame, now);
  }
}

void Wire::carry_trains(PacketQueue& trains, Time start) {
  Time arrival = start + delay_;
  for (Packet* train = trains.front(); train != nullptr; train = train->next) {
    train->time = arrival += full_frame_time_;
  }
  in_flight_.splice(trains);
  changed();
}

void Wire::fly(Packet* frame, Time last_bit) {
  launch(*frame, last_bit);
  Ledger::cross_wire(*frame);
  in_flight_.push(frame);
  changed();
}

Packet* Wire::take() {
  Packet* frame = nullptr;
  if (in_flight_.empty() && earliest_->schedule.next().payload <= plain_payload_) [[likely]] {
    const Time due = due_;
    frame = make_datagram();
    serialize(*frame, due);
  } else {
    if (in_flight_.empty()) queue_datagram();
    frame = in_flight_.pop();
  }
  refresh();
  return frame;
}

Packet* Wire::take_from_train(int frames) {
  Packet* first = pop_frames(ledger_, in_flight_, frames, full_frame_time_);
  if (first != train_)
    in_flight_.demote_front([&](const Packet& other) { return other.time < train_->time; });
  train_ = nullptr;
  refresh();
  return first;
}

Packet* Wire::make_datagram() {
  const Schedule::Due due = earliest_->schedule.next();
  Flow& flow = earliest_->take();
  find_earliest();
  const Time offered = in_flight_.empty() ? next_arrival_ : std::max(due.at, free_at_);
  return ledger_.new_datagram(ledger_.open(flow, due.payload, due.at, offered));
}

void Wire::make_recorded(const RecordedFrame recorded, PacketQueue& frames) {
  Packet* packet = make_datagram();
  packet->messages->payload = packet->payload = std::min(recorded.payload, packet->payload);
  packet->length = recorded.length;
  if (recorded.fragment == 0) {
    frames.push(packet);
  } else {
    fragment_by(ledger_, packet, recorded.headers(), recorded.fragment, frames);
  }
}

void Wire::queue_datagram() {
  const Time due = due_;
  PacketQueue frames;
  if (const RecordedFrame* recorded = earliest_->schedule.recorded()) {
    make_recorded(*recorded, frames);
  } else {
    fragment(ledger_, make_datagram(), mtu_, frames);
  }
  while (Packet* frame = frames.pop()) {
    serialize(*frame, due);
    in_flight_.push(frame);
  }
  refresh();
}

void Wire::serialize(Packet& frame, Time ready) {
  const Time start = std::max(ready, free_at_);
  free_at_ = start + line_.frame_time(frame.length);
  launch(frame, free_at_);
  Ledger::cross_wire(frame, start);
}

void Wire::launch(Packet& frame, Time last_bit) const {
  frame.time = last_bit + delay_;
  frame.length = std::max(frame.length, kMinLength);
}

void Wire::find_earliest() {
  const auto due = [](const Stream* stream) { return stream->schedule.next().at; };
  if (!lone_stream_) [[unlikely]]
    earliest_ = std::ranges::min(open_loop_, {}, due);
  due_ = due(earliest_);
}

void Wire::refresh() {
  has_arrivals_ = false;
  if (!in_flight_.empty()) {
    next_arrival_ = in_flight_.front()->time;
    if (in_flight_.front()->followers > 0) train_ = in_flight_.front();
  } else if (due_ == kNever) {
    next_arrival_ = kNever;
  } else {
    const int payload = earliest_->schedule.next().payload;
    const bool whole = payload <= plain_payload_;
    const int length = whole ? payload + kUdpHeaders : first_frame_length();
    has_arrivals_ = whole && lone_stream_;
    next_arrival_ = std::max(due_, free_at_) + line_.frame_time(length) + delay_;
  }
}

int Wire::first_frame_length() const {
  const RecordedFrame* recorded = earliest_->schedule.recorded();
  if (recorded == nullptr) return first_fragment_length(earliest_->schedule.next().payload, mtu_);
  return recorded->fragment == 0 ? recorded->length : recorded->headers() + recorded->fragment;
}

void Wire::changed() {
  const Time before = next_arrival_;
  refresh();
  if (next_arrival_ != before) on_change_();
}

}  // namespace nicsim
