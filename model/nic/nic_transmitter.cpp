#include "nic/nic_transmitter.hpp"

#include "packet/framing.hpp"

namespace nicsim {

NicTransmitter::NicTransmitter(Machine& machine, const NicConfig& config, NicReceiver& receiver,
                               Wire& wire, Pcie& pcie, Hypervisor* hypervisor)
    : machine_(machine),
      config_(config),
      receiver_(receiver),
      wire_(wire),
      pcie_(pcie),
      hypervisor_(hypervisor),
      line_(config.speed),
      timer_(machine.engine, EventClass::hardware, this, Timer::Calls<&NicTransmitter::on_timer>{}),
      writeback_timer_(machine.engine, EventClass::hardware, this,
                       Timer::Calls<&NicTransmitter::write_back>{}),
      mss_(mss_for(config.mtu)),
      full_frame_time_(wire.full_frame_time()) {}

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
  if (hypervisor_ != nullptr) [[unlikely]]
    pass_hypervisor(ring);
  ring.queue->on_doorbell(*ring.posted.front());
  if (ring.ready.empty()) {
    catch_up();
    active_.push(&ring);
  }
  ring.ready.splice(ring.posted);
  if (!timer_.armed()) timer_.set(ready);
}

// Its delays differ, so the port may be waiting for a later frame than these.
void NicTransmitter::pass_hypervisor(TxRing& ring) {
  for (Packet* packet = ring.posted.front(); packet != nullptr; packet = packet->next) {
    packet->time =
        hypervisor_->transmit(*packet, packet->queue, machine_.now()) + config_.tx_latency;
    packet->stamp(machine_.own(Stage::dma), packet->time);
  }
  if (sending_ == nullptr) timer_.set(std::min(timer_.when(), ring.posted.front()->time));
}

void NicTransmitter::on_timer() {
  if (sending_ != nullptr) finish_frame(*std::exchange(sending_, nullptr));
  if (train_frames_ > 0) end_train();
  if (!start_train()) start_frame(machine_.now());
}

bool NicTransmitter::start_train() {
  if (active_.empty() || active_.front()->ready.front()->segments < 3) return false;
  if (machine_.engine.plain() || pcie_.limits() || outside_ || hypervisor_ != nullptr) return false;
  const Time now = machine_.now();
  if (receiver_.link_is_down(now)) return false;
  // A packet's last frame is written back, and one in which a message ends may be waited for.
  std::int64_t turns = INT16_MAX;
  for (const TxRing* ring = active_.front(); ring != nullptr; ring = ring->next) {
    const Packet& packet = *ring->ready.front();
    if (packet.time > now || packet.keeper == nullptr || packet.cwr || packet.flow->mtu_cut > 0)
      return false;
    turns = std::min<std::int64_t>(turns, packet.segments - 1);
    if (packet.messages != nullptr)
      turns = std::min(turns, (packet.messages->end_seq - packet.seq - 1) / mss_);
  }
  // The first must be on the wire before it can be needed at the other end.
  const std::int64_t in_time = (wire_.slack() + full_frame_time_ - Duration{1}) / full_frame_time_;
  const std::int64_t frames = std::min(turns * active_.size(), in_time);
  if (frames < 2) return false;
  train_frames_ = static_cast<int>(frames);
  train_start_ = now;
  timer_.set(now + (frames * full_frame_time_));
  return true;
}

Time NicTransmitter::end_train() {
  const auto frames = static_cast<int>(std::min<std::int64_t>(
      (machine_.now() - train_start_) / full_frame_time_, std::exchange(train_frames_, 0)));
  // Rings take turns frame by frame, so each has a train of its own among the others'.
  const int rings = active_.size();
  PacketQueue trains;
  for (const TxRing* ring = active_.front(); trains.size() < std::min(rings, frames);
       ring = ring->next) {
    const int own = (frames - trains.size() + rings - 1) / rings;
    trains.push(split_train(machine_.ledger, *ring->ready.front(), mss_, own));
    trains.back()->stride = static_cast<std::int16_t>(rings);
  }
  for (int i = 0; i < frames % rings; ++i) active_.push(active_.pop());
  machine_.counters[Counter::tx_packets] += frames;
  frames_sent_ += frames;
  wire_bytes_ += std::int64_t{frames} * wire_bytes(mss_ + kTcpHeaders);
  wire_.carry_trains(trains, train_start_);
  return train_start_ + (frames * full_frame_time_);
}

void NicTransmitter::start_frame(Time now) {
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
  if (frame_->segments > 1)
    frame_ = split_segment(machine_.ledger, *frame_, mss_ - frame_->flow->mtu_cut);
  frame_->stamp(machine_.own(Stage::tx_ring), now);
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
  const bool lost = receiver_.link_is_down(now);
  if (!lost && (!machine_.ledger.depart(frame, now) || outside_)) return;
  Packet* copy = machine_.ledger.clone(frame);
  copy->messages = std::exchange(frame.messages, nullptr);
  if (lost) [[unlikely]] {
    machine_.drop(copy, Place::link, Counter::tx_carrier_errors);
  } else {
    wire_.carry(copy, now);
  }
}

void NicTransmitter::write_back() {
  TxRing& ring = *writebacks_.front();
  writebacks_.pop_front();
  ring.done.push(ring.sent.pop());
  ring.queue->on_tx_done();
  if (!writebacks_.empty()) writeback_timer_.set(writebacks_.front()->sent.front()->time);
}

}  // namespace nicsim
