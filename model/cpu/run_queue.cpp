#include "cpu/run_queue.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/bandwidth.hpp"
#include "cpu/cpu.hpp"

namespace nicsim {
namespace {

/// 1 + log2 of the CPUs, of which at most eight count.
int scaling(const HostConfig& config) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(std::min(config.cpu.online, 8))));
}

double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

RunQueue::RunQueue(const HostConfig& config)
    : eevdf_(config.kernel.uses_eevdf()),
      delays_dequeue_(config.kernel.delays_dequeue()),
      slice_(750us * scaling(config)),
      latency_(6ms * scaling(config)),
      granularity_(1ms * scaling(config)),
      most_lag_(std::max(2 * slice_, config.kernel.jiffy())) {}

std::int64_t RunQueue::weight() const {
  std::int64_t sum = 0;
  for (const Thread* thread : runnable_) sum += thread->weight_;
  return sum;
}

// Interrupts are charged to the thread that they interrupt, as with tick-based accounting.
void RunQueue::charge_current(Time now) {
  const Duration ran = now - std::exchange(charged_until_, now);
  if (current_ == nullptr || current_->priority_ > 0) return;
  current_->warm_since_ = now;
  current_->vruntime_ += current_->virtual_time(ran);
  if (current_->vruntime_ >= current_->deadline_) [[unlikely]] {
    current_->deadline_ = current_->vruntime_ + current_->virtual_time(slice_);
    slice_ended_ = slice_ended_ || runnable_.size() > 1;
    protected_ = false;
  }
  if (current_->group_ != nullptr) [[unlikely]]
    current_->group_->charge(current_->cpu().id(), ran);
  const Duration least = runnable_.size() == 1 ? current_->vruntime_ : least_vruntime();
  min_vruntime_ = std::max(min_vruntime_, least);
}

Duration RunQueue::least_vruntime() const {
  Duration least = Duration::max();
  for (const Thread* thread : runnable_) {
    if (thread->priority_ == 0) least = std::min(least, thread->vruntime_);
  }
  return least;
}

RunQueue::FairLoad RunQueue::fair_load() const {
  FairLoad load{.average = min_vruntime_};
  double sum = 0;
  for (const Thread* thread : runnable_) {
    if (thread->priority_ > 0) continue;
    ++load.threads;
    load.weight += thread->weight_;
    sum += static_cast<double>((thread->vruntime_ - min_vruntime_).count()) * thread->weight_;
  }
  if (load.threads == 0) return load;
  load.average +=
      Duration{static_cast<std::int64_t>(std::ceil(sum / static_cast<double>(load.weight)))};
  return load;
}

void RunQueue::place(Thread& thread) const {
  if (thread.parked_) [[unlikely]] {
    thread.parked_ = false;
    thread.vruntime_ += min_vruntime_;
    thread.deadline_ += min_vruntime_;
    return;
  }
  if (!eevdf_) {
    thread.vruntime_ = std::max(thread.vruntime_, min_vruntime_ - (latency_ / 2));
    return;
  }
  if (runnable_.empty()) {
    thread.vruntime_ = min_vruntime_;
  } else {
    place_among_others(thread);
  }
  thread.deadline_ = thread.vruntime_ + thread.virtual_time(slice_);
}

// place_entity
void RunQueue::place_among_others(Thread& thread) const {
  const auto [threads, weight, average] = fair_load();
  Duration lag = thread.lag_;
  // requeue_delayed_entity: a sleeper's debt shrinks as the others run.
  if (delays_dequeue_ && lag < 0s) lag = std::clamp<Duration>(average - thread.vruntime_, lag, 0s);
  // Joining shifts the average towards the thread, so its lag is widened to come out the same.
  const Duration widened =
      scaled(abs(lag), threads == 0 ? 0 : ratio(weight + thread.weight_, weight));
  thread.vruntime_ = lag < 0s ? average + widened : average - widened;
}

Thread* RunQueue::best() const {
  const Duration average = fair_load().average;
  const auto order = [&](const Thread* thread) {
    if (thread->priority_ > 0) return std::tuple(-thread->priority_, false, Duration{}, false);
    if (!eevdf_) return std::tuple(0, false, thread->vruntime_, false);
    const bool running = thread == current_;
    return std::tuple(0, thread->vruntime_ > average,
                      running && protected_ ? Duration::min() : thread->deadline_, running);
  };
  return runnable_.empty() ? nullptr : std::ranges::min(runnable_, {}, order);
}

// check_preempt_wakeup_fair
bool RunQueue::gives_way_to(const Thread& thread) const {
  if (thread.priority_ > 0 || current_->priority_ > 0)
    return thread.priority_ > current_->priority_;
  if (current_->throttled()) return true;
  if (eevdf_) return slice_ended_ || best() == &thread;
  return current_->vruntime_ - thread.vruntime_ > thread.virtual_time(granularity_);
}

bool RunQueue::enqueue(Thread& thread, Time now) {
  charge_current(now);
  if (thread.priority_ == 0) place(thread);
  runnable_.push_back(&thread);
  return current_ == nullptr || gives_way_to(thread);
}

bool RunQueue::tick(Time now) {
  charge_current(now);
  if (current_ == nullptr || current_->priority_ > 0) return false;
  if (current_->throttled()) return true;
  if (runnable_.size() == 1) return false;
  if (eevdf_) return slice_ended_;
  // check_preempt_tick, in Linux 6.1
  const FairLoad load = fair_load();
  const Duration period = std::max(latency_, load.threads * slice_);
  const Duration share = scaled(period, ratio(current_->weight_, load.weight));
  const Duration ran = now - picked_at_;
  return ran > share || (ran >= slice_ && current_->vruntime_ - least_vruntime() > share);
}

void RunQueue::dequeue(Thread& thread, Time now) {
  charge_current(now);
  if (current_ == &thread) current_ = nullptr;
  if (runnable_.size() == 1) {
    thread.lag_ = {};
    runnable_.clear();
    return;
  }
  if (eevdf_ && thread.priority_ == 0) {
    const Duration most = thread.virtual_time(most_lag_);
    thread.lag_ = std::clamp(fair_load().average - thread.vruntime_, -most, most);
  }
  std::erase(runnable_, &thread);
}

void RunQueue::pick_next(Time now) {
  charge_current(now);
  Thread* next = runnable_.size() == 1 ? runnable_[0] : best();
  protected_ = protected_ || next != current_;
  current_ = next;
  picked_at_ = now;
  slice_ended_ = false;
}

}  // namespace nicsim
