#include "engine/engine.hpp"

#include <algorithm>
#include <stdexcept>

namespace nicsim {

void Engine::run_until(Time until) {
  const Key end = key_of(until, UINT64_MAX);
  horizon_ = plain() ? 0 : end;
  while (!heap_.empty() && heap_[0].key < end) {
    Timer& timer = *heap_[0].timer;
    now_ = timer.when_;
    latest_ = std::max(latest_, heap_[0].key);
    remove(timer);
    timer.fire_(timer.owner_);
  }
  now_ = until;
  latest_ = end;
}

void Engine::sink(std::size_t position, const Entry& entry) {
  for (std::size_t child = (2 * position) + 1; child < heap_.size(); child = (2 * position) + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].key < heap_[child].key) ++child;
    if (entry.key < heap_[child].key) break;
    place(position, heap_[child]);
    position = child;
  }
  place(position, entry);
}

void Engine::remove(Timer& timer) {
  const std::size_t position = timer.position_;
  timer.position_ = Timer::kIdle;
  const Entry last = heap_.back();
  heap_.pop_back();
  if (position == heap_.size()) return;
  if (last.key < heap_[position].key) {
    rise(position, last);
  } else {
    sink(position, last);
  }
}

void Engine::set(Timer& timer, Time when) {
  if (when < now_) throw std::logic_error("a timer was set in the past");
  if (timer.armed()) remove(timer);
  if (when == kNever) return;
  timer.when_ = when;
  heap_.emplace_back();
  rise(heap_.size() - 1, {key_of(when, timer.rank_), &timer});
}

}  // namespace nicsim
