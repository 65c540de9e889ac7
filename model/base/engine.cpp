#include "base/engine.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace nicsim {

void Engine::run_until(Time until) {
  const Time horizon = plain() ? Time::min() : until;
  while (soonest_->when <= until) {
    const Time when = soonest_->when;
    Timer& timer = *(soonest_--)->timer;
    if (when == now_) [[unlikely]] {
      tied_rank_ = latest_rank();
      tied_at_ = when;
    }
    rank_ = timer.rank_;
    now_ = when;
    timer.when_ = kNever;
    skip_limit_ = std::min(soonest_->when, horizon);
    timer.fire_(timer.owner_);
  }
  now_ = until;
  rank_ = UINT64_MAX;
}

std::uint64_t Engine::add_timer(EventClass event_class) {
  const auto armed = soonest_ - entries_.data();
  entries_.emplace_back();
  soonest_ = entries_.data() + armed;
  return (static_cast<std::uint64_t>(event_class) << 32U) | entries_.size();
}

void Engine::remove(const Timer& timer) {
  Entry* slot = soonest_--;
  for (Entry carried = *slot; carried.timer != &timer;) std::swap(carried, *--slot);
}

void Engine::refuse_past() { throw std::logic_error("a timer was set in the past"); }

}  // namespace nicsim
