#include "kernel/qdisc_runner.hpp"

#include "kernel/skb.hpp"
#include "kernel/stack.hpp"

namespace nicsim {
namespace {

constexpr int kMostExtraForSharedQdisc = 8;

bool is_lockless(const HostConfig& config) {
  const QdiscKind kind = config.qdisc.kind;
  return (kind == QdiscKind::pfifo_fast || kind == QdiscKind::mq) &&
         config.kernel.has_lockless_pfifo_fast();
}

}  // namespace

QdiscRunner::QdiscRunner(NetDevice& device, std::unique_ptr<Qdisc> qdisc, TxQueue* only_queue)
    : stack_(device.netns.stack),
      machine_(stack_.machine),
      device_(device),
      qdisc_(std::move(qdisc)),
      only_queue_(only_queue),
      can_bypass_(device.netns.config.qdisc.bypass && qdisc_->can_bypass()),
      lockless_(is_lockless(device.netns.config)),
      watchdog_(TimedIrq::hrtimer(machine_, [this](Cpu& cpu) {
        schedule(cpu);
        return Duration{};
      })) {}

void QdiscRunner::schedule(Cpu& cpu) { stack_.softnet(cpu).defer(*this); }

void QdiscRunner::drain(PacketQueue& packets) {
  for (Time time = machine_.now(); time != kNever && !qdisc_->empty(); time = qdisc_->watchdog()) {
    while (Packet* packet = qdisc_->dequeue(time, dropped_)) packets.push(packet);
  }
}

void QdiscRunner::change_to(std::unique_ptr<Qdisc> qdisc) {
  PacketQueue packets;
  drain(packets);
  qdisc_ = std::move(qdisc);
  can_bypass_ = device_.netns.config.qdisc.bypass && qdisc_->can_bypass();
  while (Packet* packet = packets.pop()) qdisc_->enqueue(packet, machine_.now(), dropped_);
  if (queued_ > 0) watchdog_.start(machine_.cpu(0), machine_.now());
}

void QdiscRunner::retire() {
  retired_ = true;
  if (queued_ > 0) watchdog_.start(machine_.cpu(0), machine_.now());
}

// A lockless qdisc still shares a cache line, but CPUs do its work side by side.
Duration QdiscRunner::locked(Cpu& cpu, Duration time) {
  return lockless_ ? lock_.hold(cpu, 0s) + time : lock_.hold(cpu, time);
}

void QdiscRunner::enqueue(Packet* packet) {
  qdisc_->enqueue(packet, machine_.now(), dropped_);
  // fq_codel takes every packet and then trims a flow, which is no error to the sender.
  if (dropped_.back() == packet && packet->owner != nullptr &&
      device_.netns.config.qdisc.kind != QdiscKind::fq_codel) {
    packet->owner->on_refused(*packet);
  }
}

Duration QdiscRunner::free_dropped(Cpu& cpu) {
  Duration time{};
  while (Packet* packet = dropped_.pop()) {
    --queued_;
    time += drop_skb(cpu, packet, Place::qdisc, Counter::qdisc_drops);
  }
  return time;
}

void QdiscRunner::requeue(PacketQueue& packets) {
  machine_.counters[Counter::qdisc_requeues] += static_cast<int>(!packets.empty());
  queued_ += packets.size();
  requeued_.splice(packets);
}

Task<> QdiscRunner::submit(Cpu& cpu, Packet* packet) {
  PacketQueue packets;
  packets.push(packet);
  QueueDriver& queue = device_.queue(packet->queue);
  if (can_bypass_ && !running_ && empty() && !queue.tx.stopped()) {
    ++machine_.counters[Counter::qdisc_bypassed];
    running_ = true;
    co_await device_.hard_start_xmit(cpu, queue, packets);
    requeue(packets);
    running_ = false;
    if (empty()) co_return;
  } else {
    if (packet->segments > 1 && packet->bytes_sent() > qdisc_->largest_packet()) {
      co_await cpu.spend(segment_front(cpu, packets, device_.config.mtu));
    }
    co_await cpu.spend(locked(cpu, cpu.draw(Step::qdisc_enqueue)));
    machine_.stamp(packets, Stage::qdisc_enqueue);
    queued_ += packets.size();
    while (Packet* piece = packets.pop()) enqueue(piece);
    co_await cpu.spend(free_dropped(cpu));
  }
  if (!running_) co_await run(cpu);
}

Task<> QdiscRunner::run_deferred(Cpu& cpu) {
  if (!running_) co_await run(cpu);
}

// try_bulk_dequeue_skb: as many as BQL has room for, and the one that crosses its limit.
void QdiscRunner::take_for_one_queue(PacketQueue& packets) {
  std::int64_t room = machine_.kernel.dequeues_in_bulk() ? only_queue_->byte_room() : 0;
  while (Packet* packet = qdisc_->dequeue(machine_.now(), dropped_)) {
    packets.push(packet);
    room -= packet->bytes_sent();
    if (room <= 0) break;
  }
}

// try_bulk_dequeue_skb_slow: a few, while they are for the same queue.
void QdiscRunner::take_for_any_queue(PacketQueue& packets) {
  const int extra = machine_.kernel.shared_qdiscs_dequeue_in_bulk() ? kMostExtraForSharedQdisc : 0;
  if (stray_ != nullptr) packets.push(std::exchange(stray_, nullptr));
  while (packets.size() <= extra && stray_ == nullptr) {
    Packet* packet = qdisc_->dequeue(machine_.now(), dropped_);
    if (packet == nullptr) break;
    if (packets.empty() || packet->queue == packets.front()->queue) {
      packets.push(packet);
    } else {
      stray_ = packet;
    }
  }
}

// dequeue_skb
Duration QdiscRunner::dequeue(Cpu& cpu, PacketQueue& packets) {
  if (retired_) [[unlikely]] {
    drain(dropped_);
    dropped_.splice(requeued_);
    if (stray_ != nullptr) dropped_.push(std::exchange(stray_, nullptr));
    return 0s;
  }
  if (!requeued_.empty()) {
    if (!device_.queue(requeued_.front()->queue).tx.stopped()) packets.splice(requeued_);
    return 0s;
  }
  if (only_queue_ == nullptr) {
    take_for_any_queue(packets);
  } else if (only_queue_->stopped()) {
    return 0s;
  } else {
    take_for_one_queue(packets);
  }
  Duration time{};
  for (int i = 0; i < packets.size(); ++i) time += cpu.draw(Step::qdisc_dequeue);
  if (!packets.empty()) return locked(cpu, time);
  if (const Time when = qdisc_->watchdog(); when != kNever) {
    ++machine_.counters[Counter::qdisc_overlimits];
    if (watchdog_.active() && watchdog_.when() == when) return 0s;
    watchdog_.start(cpu, when);
    return cpu.draw(Step::timer_start);
  }
  return 0s;
}

// __qdisc_run
Task<> QdiscRunner::run(Cpu& cpu) {
  running_ = true;
  for (int quota = machine_.kernel.dev_weight;;) {
    PacketQueue packets;
    Duration time = dequeue(cpu, packets);
    time += free_dropped(cpu);
    if (packets.empty()) {
      // Stop running first, or a packet queued during that time would be left behind.
      running_ = false;
      co_await cpu.spend(time);
      co_return;
    }
    quota -= packets.size();
    queued_ -= packets.size();
    machine_.stamp(packets, Stage::qdisc);
    co_await cpu.spend(time);
    machine_.stamp(packets, Stage::qdisc_dequeue);
    QueueDriver& queue = device_.queue(packets.front()->queue);
    if (!queue.tx.stopped()) co_await device_.hard_start_xmit(cpu, queue, packets);
    requeue(packets);
    if (quota <= 0) break;
  }
  running_ = false;
  schedule(cpu);
}

}  // namespace nicsim
