#include "nic/nic_transmitter.hpp"

#include "packet/framing.hpp"

namespace nicsim {

NicTransmitter::NicTransmitter(Machine& machine, const NicConfig& config, NicReceiver& receiver,
                               Wire& wire, Pcie& pcie)
    : machine_(machine),
      config_(config),
      receiver_(receiver),
      wire_(wire),
      pcie_(pcie),
      line_(config.speed),
      timer_(machine.engine, EventClass::hardware, this, Timer::Calls<&NicTransmitter::on_timer>{}),
      writeback_timer_(machine.engine, EventClass::hardware, this,
                       Timer::Calls<&NicTransmitter::write_back>{}) {}

void NicTransmitter::post(TxRing& ring, Packet* packet) {
  packet->descriptors = static_cast<std::int16_t>(descriptors_for(*packet));
  packet->ring_bytes = packet->bytes_sent();
  ring.free -= packet->descriptors;
  machine_.stamp(*packet, Stage::driver_tx);
  ring.posted.push(packet);
}

void NicTransmitter::doorbell(TxRing& ring) {
  if (ring.posted.empty()) return;
  ++machine_.counters[Counter::tx_doorbells];
  const Time ready = machine_.now() + config_.tx_latency;
  machine_.stamp(ring.posted, Stage::doorbell);
  for (Packet* packet = ring.posted.front(); packet != nullptr; packet = packet->next) {
    packet->time = ready;
    packet->stamp(machine_.own(Stage::dma), ready);
  }
  ring.queue->on_doorbell(*ring.posted.front());
  if (ring.ready.empty()) active_.push(&ring);
  ring.ready.splice(ring.posted);
  if (!timer_.armed()) timer_.set(ready);
}

void NicTransmitter::on_timer() {
  if (sending_ != nullptr) finish_frame(*std::exchange(sending_, nullptr));
  start_frame();
}

void NicTransmitter::start_frame() {
  const Time now = machine_.now();
  Time earliest = kNever;
  for (int turn = 0; turn < active_.size() && sending_ == nullptr; ++turn) {
    const Time ready = active_.front()->ready.front()->time;
    earliest = std::min(earliest, ready);
    if (ready <= now) {
      sending_ = active_.pop();
    } else {
      active_.push(active_.pop());
    }
  }
  if (sending_ == nullptr) {
    timer_.set(earliest);
    return;
  }

  frame_ = sending_->ready.front();
  if (frame_->segments > 1) frame_ = split_segment(machine_.ledger, *frame_, mss_for(config_.mtu));
  machine_.stamp(*frame_, Stage::tx_ring);
  if (outside_) [[unlikely]] {
    hand_over();
    return;
  }
  Time end = now + line_.frame_time(frame_->length);
  if (pcie_.limits()) {
    receiver_.catch_up();
    end = std::max(end, pcie_.read(now, frame_->length));
  }
  timer_.set(end);
}

void NicTransmitter::hand_over() {
  if (pcie_.limits()) {
    receiver_.catch_up();
    fetched_at_ = pcie_.read(machine_.now(), frame_->length);
  }
  timer_.set(kUntilTold);
  outside_(*frame_);
}

void NicTransmitter::finish_frame(TxRing& ring) {
  ++machine_.counters[Counter::tx_packets];
  wire_bytes_ += wire_bytes(frame_->length);
  ++frames_sent_;
  emit(*frame_);
  if (frame_ == ring.ready.front()) {
    frame_->time = machine_.now() + config_.writeback_latency;
    if (writebacks_.empty()) writeback_timer_.set(frame_->time);
    ring.sent.push(ring.ready.pop());
    writebacks_.push_back(&ring);
  } else {
    machine_.ledger.free(frame_);
  }
  if (!ring.ready.empty()) active_.push(&ring);
}

void NicTransmitter::emit(Packet& frame) {
  const Time now = machine_.now();
  if (!machine_.ledger.depart(frame, now) || outside_) return;
  Packet* copy = machine_.ledger.clone(frame);
  copy->messages = std::exchange(frame.messages, nullptr);
  wire_.carry(copy, now);
}

void NicTransmitter::write_back() {
  TxRing& ring = *writebacks_.front();
  writebacks_.pop_front();
  ring.done.push(ring.sent.pop());
  ring.queue->on_tx_done();
  if (!writebacks_.empty()) writeback_timer_.set(writebacks_.front()->sent.front()->time);
}

}  // namespace nicsim
