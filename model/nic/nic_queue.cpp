#include "nic/nic_queue.hpp"

#include "nic/nic_receiver.hpp"
#include "packet/framing.hpp"

namespace nicsim {
namespace {

std::unique_ptr<AdaptiveModeration> make_adaptive(const Machine& machine, const NicConfig& nic,
                                                  int queue) {
  if (nic.policy.chosen()) {
    Random seeds = machine.random("moderation." + nic.name + '.' + std::to_string(queue));
    return make_user_moderation(nic, seeds(), queue);
  }
  if (!nic.adaptive_rx && !nic.adaptive_tx) return nullptr;
  switch (nic.adaptive_rule) {
    case AdaptiveRule::ixgbe:
      return make_ixgbe_itr(nic);
    case AdaptiveRule::i40e:
      return make_i40e_itr(nic);
    case AdaptiveRule::e1000:
      return make_e1000_itr(nic);
    case AdaptiveRule::igb:
      return make_igb_itr(nic);
    case AdaptiveRule::mlx4:
      return make_mlx4_moderation(nic);
    case AdaptiveRule::net_dim:
    case AdaptiveRule::ice:
      break;
  }
  return make_net_dim(nic);
}

Moderator::Cause cause_in(const PacketQueue& done) {
  if (done.empty()) return {};
  return {done.size(), done.front()->time, done.back()->time};
}

}  // namespace

NicQueue::NicQueue(Machine& machine, const NicConfig& config, NicReceiver& receiver, int index)
    : index(index),
      irq_cpu(&machine.cpu(config.irq_cpus[index])),
      rx{.capacity = config.rx_capacity, .empty = config.rx_capacity},
      tx{.queue = this, .free = config.tx_ring - 1},
      xdp_tx(tx),
      machine_(machine),
      config_(config),
      receiver_(receiver),
      adaptive_(make_adaptive(machine, config, index)),
      moderator_(config),
      lro_(config.lro),
      writeback_(config.driver.rings.masked_writeback),
      hands_over_at_once_(!lro_ && !writeback_.delays()),
      timer_(machine.engine, EventClass::hardware, this, Timer::Calls<&NicQueue::on_timer>{}),
      writes_back_singly_(config.writes_back_singly()),
      first_descriptors_(machine.engine, [](NicQueue& self) { self.on_tx_done(); }) {
  moderator_.set(setting());
  if (writeback_.delays()) {
    writeback_timer_.emplace(machine.engine, EventClass::hardware, this,
                             Timer::Calls<&NicQueue::on_writeback>{});
  }
  // Busy throttles keep their phase for ever, so a run cannot find it from a cold start.
  if (const Duration period = setting().rx.usecs;
      config.queues > 1 && !machine.ledger.measures(Time{period})) {
    Random random = machine.random(config.prefix + "phase." + std::to_string(index));
    moderator_.resume_from(Time{-scaled(period, config.phase_spread * random.uniform())});
  }
}

void NicQueue::reconfigure(const NicConfig& before) {
  if (index < config_.queues) irq_cpu = &machine_.cpu(config_.irq_cpus[index]);
  const auto rule = [](const NicConfig& nic) {
    return std::tuple(nic.adaptive_rx, nic.adaptive_tx, nic.adaptive_mode);
  };
  if (rule(config_) != rule(before)) adaptive_ = make_adaptive(machine_, config_, index);
  moderator_.change(setting(), machine_.now());
  lro_ = config_.lro;
  hands_over_at_once_ = !lro_ && !writeback_.delays();
  writes_back_singly_ = config_.writes_back_singly();
  for (TxRing* ring : {&tx, &xdp_tx}) ring->free += config_.tx_ring - before.tx_ring;
  if (rx.capacity != config_.rx_capacity) {
    rx.resize(config_.rx_capacity);
    receiver_.refill(rx, rx.refillable());
  }
  sync();
}

void NicQueue::attach(Irq& handler, const Spinners& spinners) {
  handler_ = &handler;
  spinners_ = &spinners;
  sync();
}

CoalescingPair NicQueue::setting() const {
  CoalescingPair pair = fixed_coalescing(config_);
  if (!adaptive_) return pair;
  const CoalescingPair chosen = adaptive_->setting();
  if (config_.adaptive_rx || config_.policy.chosen()) pair.rx = chosen.rx;
  if (config_.adaptive_tx) pair.tx = chosen.tx;
  return pair;
}

void NicQueue::adapt() {
  adaptive_->update({machine_.now(), machine_.jiffies(), rx_cleaned, tx_cleaned,
                     moderator_.fired_for_rx(), moderator_.fired_for_tx()});
  rx_cleaned = tx_cleaned = {};
  if (moderator_.masked()) moderator_.set(setting());
}

void NicQueue::enable_irq(bool left) {
  receiver_.catch_up();
  if (adaptive_) adapt();
  if (!moderator_.masked()) return;  // A busy poller came and went without an interrupt.
  Moderator::Cause received = left ? Moderator::Cause{} : cause_in(rx.done);
  if (rx.followers > 0 && !left) [[unlikely]] {
    received.count += rx.followers;
    received.last +=
        rx.done.back()->followers * rx.done.back()->stride * receiver_.full_frame_time();
  }
  moderator_.unmask(machine_.now(), received, cause_in(tx.done.empty() ? xdp_tx.done : tx.done));
  sync();
}

void NicQueue::trigger_irq() {
  receiver_.catch_up();
  moderator_.trigger(machine_.now());
  sync();
}

void NicQueue::on_followers(const Packet& train, Duration each) {
  rx.followers += train.followers;
  for (int i = 1; i <= train.followers; ++i) moderator_.on_rx(train.time + (i * each));
  if (listening_) on_completion();
}

void NicQueue::on_tx_done() {
  receiver_.catch_up();
  moderator_.on_tx(machine_.now());
  on_completion();
}

// Of tx_latency's two reads, the first fetches the descriptors. Writing one back is a cause for an
// interrupt, though the driver will find nothing to clean.
void NicQueue::write_back_first_descriptor() {
  const Time fetched = machine_.now() + (config_.tx_latency / 2);
  first_descriptors_.add(fetched + config_.writeback_latency, 0, *this);
}

void NicQueue::merge_or_hold(Packet* frame) {
  if (lro_ && merge_with_last(frame)) return;
  rx.done.push(frame);
  if (writeback_.delays()) writeback_.on_frame(frame->time, moderator_.rx_usecs());
}

// LRO, for the newest packet only: flows that interleave frame by frame are not merged.
bool NicQueue::merge_with_last(Packet* frame) {
  Packet* last = rx.done.back();
  if (last == nullptr || last->time <= interrupted_at_ || !can_merge(*last, *frame)) return false;
  ++machine_.counters[Counter::hw_rsc_aggregated];
  merge(machine_.ledger, *last, frame);
  return true;
}

void NicQueue::on_completion() {
  spinners_->poke();
  sync();
}

void NicQueue::sync() {
  Time at = moderator_.fire_at();
  if (at != kNever) {
    at += config_.irq_latency;
    if (lro_) [[unlikely]] {
      if (moderator_.rx_pending()) at += config_.lro_delay;
    } else if (moderator_.rx_usecs() > config_.driver.usecs.lag_over) {
      at += config_.irq_lag;
    }
  }
  timer_.set(std::max(at, machine_.now()));  // A shorter delay may have been set meanwhile.
  if (writeback_timer_) [[unlikely]] {
    writeback_timer_->set(spinners_->empty() ? kNever : writeback_.due(machine_.now()));
  }
  listen(moderator_.awaits_arrivals() || !spinners_->empty());
  receiver_.on_queue_change();
}

void NicQueue::listen(bool listening) {
  if (listening != std::exchange(listening_, listening)) receiver_.count_listener(listening);
}

void NicQueue::on_timer() {
  receiver_.catch_up();
  // A train that was noted late may have restarted the delay.
  if (timer_.armed()) [[unlikely]]
    return;
  interrupted_at_ = machine_.now();
  ++machine_.counters[Counter::interrupts];
  ++totals.interrupts;
  moderator_.fire();
  if (writeback_timer_) [[unlikely]] {
    writeback_.flush(interrupted_at_);
    on_writeback();
  }
  listen(!spinners_->empty());
  irq_cpu->raise_irq(*handler_);
}

}  // namespace nicsim
