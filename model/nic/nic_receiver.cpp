#include "nic/nic_receiver.hpp"

namespace nicsim {

NicReceiver::NicReceiver(Machine& machine, const NicConfig& config, const Cable& cable, Pcie& pcie,
                         Hypervisor* hypervisor)
    : machine_(machine),
      config_(config),
      wire_(cable.in),
      pcie_(pcie),
      hypervisor_(hypervisor),
      ddio_(config),
      partner_buffer_(cable.partner_buffer),
      timer_(machine.engine, EventClass::arrival, this, Timer::Calls<&NicReceiver::advance>{}) {
  for (const auto& each : machine.islands()) {
    islands_.push_back(std::make_unique<NicReceiver>(*each, *this));
  }
  add_queues();
  direct_ = hypervisor == nullptr && !pcie.limits() && config.ddio_cache == 0;
  wire_.set_far_latency(config.rx_latency);
  wire_.on_change([this] { rearm(); });
  if (hypervisor == nullptr) return;
  wire_.forbid_lazy_arrivals();
  held_.emplace(machine.engine, [this](Packet& frame) {
    catch_up();
    place(&frame, machine_.now());
    rearm();
  });
}

NicReceiver::NicReceiver(Machine& island, const NicReceiver& whole)
    : machine_(island),
      config_(whole.config_),
      wire_(whole.wire_),
      pcie_(whole.pcie_),
      hypervisor_(nullptr),
      ddio_(config_),
      partner_buffer_(0),
      timer_(island.engine, EventClass::arrival, this, Timer::Calls<&NicReceiver::advance>{}),
      feed_(std::make_unique<Feed>()) {}

void NicReceiver::attach(NetDevice& device) {
  device_ = &device;
  for (const auto& each : islands_) each->device_ = &device;
}

void NicReceiver::add_queues() {
  for (auto i = static_cast<int>(queues_.size()); i < config_.queues; ++i) {
    Machine& home = machine_.around(config_.irq_cpus, i);
    const auto island =
        std::ranges::find_if(islands_, [&](const auto& each) { return &each->machine_ == &home; });
    NicReceiver& receiver = island == islands_.end() ? *this : **island;
    queues_.push_back(std::make_shared<NicQueue>(home, config_, receiver, i));
  }
  buckets_.resize(std::max(buckets_.size(), config_.rss_table.size() + 1));
  for (const auto& each : islands_) {
    each->queues_ = queues_;
    each->buckets_.resize(buckets_.size());
  }
}

NicReceiver::Dealt NicReceiver::deal(Time until, int most) {
  int frames = 0;
  while (frames < most && next_arrival() <= until) {
    wire_.take_arrivals(until - config_.rx_latency, [&](const Arrival& arrival) {
      queue(arrival.flow->hop_at(device_).queue).receiver().feed_->add(arrival);
      ++frames;
      return true;
    });
  }
  rearm();
  for (const auto& each : islands_) each->rearm();
  return {std::min(until, next_arrival() - Duration{1}), frames};
}

std::int64_t NicReceiver::wire_bytes_seen() const {
  std::int64_t bytes = wire_bytes_;
  for (const auto& each : islands_) bytes += each->wire_bytes_;
  return bytes;
}

void NicReceiver::reconfigure(const NicConfig& before) {
  if (config_.resets_from(before)) {
    link_up_at_ = machine_.now() + config_.reset_time;
    ++machine_.counters[Counter::carrier_down_count];
  }
  usual_.length = 0;
  for (const auto& each : queues_) each->reconfigure(before);
  add_queues();
  if (!fifo_.empty() && dma_done_ == kNever) start_dma(machine_.now());
  rearm();
}

Time NicReceiver::next_arrival() const {
  const Time at = likely(!feed_) ? wire_.next_arrival() : feed_->next_arrival();
  return at == kNever ? kNever : at + config_.rx_latency;
}

void NicReceiver::rearm() {
  if (advancing_) return;
  next_step_ = find_next_step();
  set_timer();
}

void NicReceiver::set_timer() {
  const bool on_time = listeners_ > 0 || machine_.engine.plain() || !wire_.allows_lazy_arrivals();
  if (on_time && wire_.train() != nullptr) [[unlikely]] {
    timer_.set(needed_by(*wire_.train()));
  } else {
    timer_.set(on_time ? next_step_ : kNever);
  }
}

// When a frame of this train, or of those that take turns with it, could first have an effect.
Time NicReceiver::needed_by(const Packet& train) const {
  if (!wire_.allows_lazy_arrivals() || !fifo_.empty() || pcie_.limits()) return next_step_;
  Time needed = kNever;
  for (const Packet* each = &train; each != nullptr && each->time < needed; each = each->next) {
    const int span = each->followers * each->stride;
    const int frames = span == 0 ? 0 : std::min(queue_of(*each).frames_that_can_wait(), span);
    needed = std::min(needed, each->time + (frames * full_frame_time()));
  }
  return needed + config_.rx_latency;
}

void NicReceiver::count_listener(bool listening) {
  listeners_ += listening ? 1 : -1;
  if (listeners_ == static_cast<int>(listening)) rearm();
}

void NicReceiver::take_arrivals(auto& source, Time now) {
  if (const int payload = source.next_payload(); usual_.payload != payload || usual_.length == 0)
      [[unlikely]] {
    usual_.payload = payload;
    usual_.length = std::max(payload + kUdpHeaders, kMinLength);
    usual_.device = device_;
    size_up(usual_);
  }
  Ledger& ledger = machine_.ledger;
  const Duration latency = config_.rx_latency;
  const int bytes = wire_bytes(usual_.length);
  source.take_arrivals(now - latency, [&](const Arrival& arrival) {
    const Time at = arrival.at + latency;
    const Hop& hop = arrival.flow->hop_at(device_);
    NicQueue& target = queue(hop.queue);
    Packet* frame = ledger.receive(arrival, usual_, at);
    frame->queue = hop.queue;
    wire_bytes_ += bytes;
    ++buckets_[hop.bucket];
    if (target.rx.empty < usual_.descriptors) [[unlikely]] {
      overflow(frame, at);
      return fifo_.empty();
    }
    target.rx.empty -= usual_.descriptors;
    hand_over(frame, target, at);
    return true;
  });
}

void NicReceiver::take_from_feed(Time now) { take_arrivals(*feed_, now); }

void NicReceiver::advance() {
  advancing_ = true;
  for (const Time now = machine_.now(); next_step_ <= now; next_step_ = find_next_step()) {
    if (next_step_ == dma_done_) [[unlikely]] {
      finish_dma();
    } else if (feed_) {
      take_from_feed(now);
    } else if (wire_.has_arrivals() && direct_ && fifo_.empty() && !link_is_down(next_step_)) {
      take_arrivals(wire_, now);
    } else {
      take_next_frame(next_step_);
    }
  }
  advancing_ = false;
  set_timer();
}

void NicReceiver::take_next_frame(Time arrival) {
  if (wire_.train() == nullptr) [[likely]] {
    arrive(wire_.take(), arrival);
  } else {
    arrive_from_train(arrival);
  }
}

void NicReceiver::size_up(Packet& frame) const {
  frame.descriptors = static_cast<std::int16_t>(config_.rx_descriptors_for(frame.length));
  frame.truesize = config_.truesize_for(frame.length);
}

void NicReceiver::arrive(Packet* frame, Time now) {
  if (link_is_down(now)) [[unlikely]] {
    machine_.drop(frame, Place::link, Counter::partner_discards, now);
    return;
  }
  wire_bytes_ += wire_bytes(frame->length);
  frame->enter(device_);
  const Hop& hop = frame->hop();
  ++buckets_[hop.bucket];
  frame->queue = frame->fragment ? hop.fragment_queue : hop.queue;
  size_up(*frame);
  frame->cpu = frame->alloc_cpu = -1;
  if (hypervisor_ == nullptr) [[likely]] {
    place(frame, now);
  } else {
    hold(frame, now);
  }
}

void NicReceiver::drop(Packet* frame, Counter counter, Time now) {
  ++queue(frame->queue).totals.dropped;
  machine_.drop(frame, Place::nic, counter, now);
}

void NicReceiver::hold(Packet* frame, Time now) {
  const Time until = hypervisor_->receive(frame, frame->queue, now);
  if (until == kNever) return;
  frame->stamp(machine_.own(Stage::nic), until);
  held_->add(until, held_so_far_ = (held_so_far_ + 1) % INT32_MAX, *frame);
}

void NicReceiver::place(Packet* frame, Time now) {
  RxRing& ring = queue(frame->queue).rx;
  const bool direct = fifo_.empty() && !pcie_.limits();
  if (direct && ring.empty >= frame->descriptors) [[likely]] {
    ring.empty -= frame->descriptors;
    write_back(frame, now);
  } else if (direct) {
    overflow(frame, now);
  } else {
    buffer(frame, now);
  }
}

void NicReceiver::overflow(Packet* frame, Time now) {
  if (config_.drop_en) {
    drop(frame, Counter::rx_no_dma_resources, now);
  } else {
    buffer(frame, now);
  }
}

// The frames that have come stay one record, if they go straight into a ring that treats all alike.
void NicReceiver::arrive_from_train(Time first) {
  const Packet& train = *wire_.train();
  NicQueue& target = queue_of(train);
  const int descriptors = config_.rx_descriptors_for(train.length);
  const Duration spacing = train.stride * full_frame_time();
  int followers = 0;
  if (fifo_.empty() && !pcie_.limits() && config_.ddio_cache == 0 && hypervisor_ == nullptr &&
      target.hands_over_at_once() && !link_is_down(first)) {
    const std::int64_t room = std::max((target.rx.empty / descriptors) - 1, 0);
    followers = static_cast<int>(
        std::min<std::int64_t>({train.followers, (machine_.now() - first) / spacing, room}));
  }
  // They pass the frames between them, which must be for other rings and unable to hold them up.
  const Time last = train.time + (followers * spacing);
  for (const Packet* other = train.next; other != nullptr && other->time < last;
       other = other->next) {
    if (!config_.drop_en || &queue_of(*other) == &target) followers = 0;
  }
  Packet* frame = wire_.take_from_train(1 + followers);
  arrive(frame, first);
  if (followers == 0) return;
  target.rx.empty -= followers * descriptors;
  wire_bytes_ += std::int64_t{followers} * wire_bytes(frame->length);
  machine_.counters[Counter::rx_packets] += followers;
  target.totals.frames += followers;
  buckets_[frame->hop().bucket] += followers;
  target.on_followers(*frame, spacing);
}

void NicReceiver::buffer(Packet* frame, Time now) {
  const std::int64_t room = config_.rx_fifo + (config_.flow_control ? partner_buffer_ : 0);
  if (!fifo_.empty() && fifo_bytes_ + frame->length > room) {
    pcie_drops_ += static_cast<int>(dma_done_ != kNever);
    if (config_.flow_control) {
      machine_.drop(frame, Place::link, Counter::partner_discards, now);
    } else {
      drop(frame, Counter::rx_missed_errors, now);
    }
    return;
  }
  fifo_.push(frame);
  fifo_bytes_ += frame->length;
  if (config_.flow_control && !paused_ && fifo_bytes_ > config_.rx_fifo) {
    paused_ = true;
    ++machine_.counters[Counter::tx_flow_control_xoff];
  }
  if (fifo_.size() == 1) start_dma(now);
}

Packet* NicReceiver::unbuffer() {
  Packet* frame = fifo_.pop();
  fifo_bytes_ -= frame->length;
  if (fifo_bytes_ <= config_.rx_fifo / 2) paused_ = false;
  return frame;
}

void NicReceiver::start_dma(Time now) {
  dma_done_ = kNever;
  while (const Packet* frame = fifo_.front()) {
    RxRing& ring = queue(frame->queue).rx;
    if (ring.empty >= frame->descriptors) {
      ring.empty -= frame->descriptors;
      dma_done_ = std::max(now, pcie_.write(now, frame->length));
      return;
    }
    if (!config_.drop_en) return;
    drop(unbuffer(), Counter::rx_no_dma_resources, now);
  }
}

void NicReceiver::finish_dma() {
  const Time done = dma_done_;
  write_back(unbuffer(), done);
  start_dma(done);
}

void NicReceiver::write_back(Packet* frame, Time now) {
  NicQueue& target = queue(frame->queue);
  if (config_.ddio_cache > 0) [[unlikely]]
    ddio_.write(*frame, target.rx);
  frame->stamp(machine_.own(Stage::nic), now);
  hand_over(frame, target, now);
}

void NicReceiver::hand_over(Packet* frame, NicQueue& target, Time now) {
  ++machine_.counters[Counter::rx_packets];
  ++target.totals.frames;
  target.on_rx_done(frame, now);
}

std::int64_t NicReceiver::frames_written() const {
  std::int64_t frames = 0;
  for (const auto& each : queues_) frames += each->totals.frames;
  return frames;
}

void NicReceiver::refill(RxRing& ring, int descriptors) {
  catch_up();
  ring.used -= descriptors;
  ring.empty += descriptors;
  if (fifo_.empty() || dma_done_ != kNever) return;
  start_dma(machine_.now());
  rearm();
}

}  // namespace nicsim
