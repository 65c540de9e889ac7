#include "cpu/run_queue.hpp"

#include <algorithm>
#include <bit>

namespace nicsim {
namespace {

/// 1 + log2 of the CPUs, of which at most eight count.
int scaling(const HostConfig& config) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(std::min(config.cpu.online, 8))));
}

}  // namespace

RunQueue::RunQueue(const HostConfig& config)
    : eevdf_(config.kernel.uses_eevdf()),
      slice_(750us * scaling(config)),
      latency_(6ms * scaling(config)),
      granularity_(1ms * scaling(config)) {}

// Interrupts are charged to the thread that they interrupt, as with tick-based accounting.
void RunQueue::charge_current(Time now) {
  const Duration ran = now - std::exchange(charged_until_, now);
  if (current_ == nullptr || current_->priority_ > 0) return;
  current_->vruntime_ += ran;
  if (current_->vruntime_ >= current_->deadline_) {
    current_->deadline_ = current_->vruntime_ + slice_;
    slice_ended_ = true;
  }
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
  FairLoad load;
  for (const Thread* thread : runnable_) {
    if (thread->priority_ > 0) continue;
    ++load.threads;
    load.average += thread->vruntime_ - min_vruntime_;
  }
  if (load.threads > 1) load.average = (load.average + Duration{load.threads - 1}) / load.threads;
  load.average += min_vruntime_;
  return load;
}

void RunQueue::place(Thread& thread) const {
  if (!eevdf_) {
    thread.vruntime_ = std::max(thread.vruntime_, min_vruntime_ - (latency_ / 2));
    return;
  }
  const auto [threads, average] = runnable_.empty() ? FairLoad{0, min_vruntime_} : fair_load();
  // Joining shifts the average towards the thread, so its lag is widened to come out the same.
  thread.vruntime_ = threads == 0 ? average : average - (thread.lag_ * (threads + 1) / threads);
  thread.deadline_ = thread.vruntime_ + slice_;
}

Thread* RunQueue::best() const {
  const Duration average = fair_load().average;
  const auto order = [&](const Thread* thread) {
    if (thread->priority_ > 0) return std::tuple(-thread->priority_, false, Duration{});
    if (!eevdf_) return std::tuple(0, false, thread->vruntime_);
    return std::tuple(0, thread->vruntime_ > average, thread->deadline_);
  };
  return runnable_.empty() ? nullptr : std::ranges::min(runnable_, {}, order);
}

bool RunQueue::enqueue(Thread& thread, Time now) {
  charge_current(now);
  if (thread.priority_ == 0) place(thread);
  runnable_.push_back(&thread);
  if (current_ == nullptr) return true;
  if (thread.priority_ > 0 || current_->priority_ > 0)
    return thread.priority_ > current_->priority_;
  return eevdf_ ? best() == &thread : current_->vruntime_ - thread.vruntime_ > granularity_;
}

bool RunQueue::tick(Time now) {
  charge_current(now);
  if (current_ == nullptr || current_->priority_ > 0) return false;
  if (eevdf_) return slice_ended_;
  return now - picked_at_ > std::max(latency_ / fair_load().threads, slice_);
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
    thread.lag_ = std::clamp(fair_load().average - thread.vruntime_, -2 * slice_, 2 * slice_);
  }
  std::erase(runnable_, &thread);
}

void RunQueue::pick_next(Time now) {
  charge_current(now);
  current_ = runnable_.size() == 1 ? runnable_[0] : best();
  picked_at_ = now;
  slice_ended_ = false;
}

}  // namespace nicsim
