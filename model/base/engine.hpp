// The discrete-event engine. Each component owns its timers, so there is no event to allocate.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/duration.hpp"
#include "nicsim/run.hpp"

namespace nicsim {

/// At equal times, hardware acts before software. Within a class, the older component goes first.
enum class EventClass : std::uint8_t { arrival, hardware, traffic, signal, cpu };

class Engine;

class Timer {
 public:
  /// Names the member function that a timer calls.
  template <auto Method>
  struct Calls {};

  template <class Owner, auto Method>
  Timer(Engine& engine, EventClass event_class, Owner* owner, Calls<Method> /*unused*/);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  [[nodiscard]] bool armed() const { return when_ != kNever; }
  [[nodiscard]] Time when() const { return when_; }

  /// Replaces any earlier setting. kNever disarms.
  void set(Time when);
  /// The same without the checks, for a timer that is disarmed and a time that is sure to come.
  void arm(Time when);
  /// The same for a time that try_skip() has refused.
  void wait_until(Time when);
  void cancel() { set(kNever); }

 private:
  friend class Engine;

  Engine& engine_;
  std::uint64_t rank_;
  Time when_ = kNever;
  void* owner_;
  void (*fire_)(void*);
};

class Engine {
 public:
  explicit Engine(Mode mode) : mode_(mode) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] bool plain() const { return mode_ == Mode::plain; }
  [[nodiscard]] Time next_deadline() const { return soonest_->when; }

  /// Fires every timer due up to and at `until`.
  void run_until(Time until);

  /// For the owner of the timer that is firing, in place of setting it for a later time: moves the
  /// clock there, if nothing else is due by then.
  [[gnu::always_inline]] bool try_skip(Time when) {
    if (when >= skip_limit_) [[unlikely]]
      return false;
    now_ = when;
    return true;
  }

  /// Whether a timer set earlier for this very instant would have fired by now.
  [[nodiscard]] bool turn_has_passed(const Timer& timer) const {
    return latest_rank() > timer.rank_;
  }

 private:
  friend class Timer;

  struct Entry {
    Time when = kNever;
    Timer* timer = nullptr;
  };

  std::uint64_t add_timer(EventClass event_class);
  [[gnu::noinline]] void remove(const Timer& timer);
  [[noreturn]] static void refuse_past();

  /// The highest that has fired at this instant.
  [[nodiscard]] std::uint64_t latest_rank() const {
    return tied_at_ == now_ && tied_rank_ > rank_ ? tied_rank_ : rank_;
  }

  void insert(Timer& timer, Time when) {
    Entry* slot = ++soonest_;
    for (; slot[-1].when < when; --slot) *slot = slot[-1];
    while (slot[-1].when == when && slot[-1].timer->rank_ < timer.rank_) [[unlikely]] {
      *slot = slot[-1];
      --slot;
    }
    *slot = {when, &timer};
  }

  Mode mode_;
  Time now_{};
  std::uint64_t rank_ = 0;  ///< Of the timer that fired last.
  Time tied_at_{};          ///< When one last fired at the same instant as another.
  std::uint64_t tied_rank_ = 0;
  Time skip_limit_{};  ///< No later than the next timer, or the end of this run_until().
  /// The armed timers, latest first, above one entry that never fires. Most are set for very soon,
  /// so a sorted array does less work than a heap.
  std::vector<Entry> entries_{1};
  Entry* soonest_ = entries_.data();
};

template <class Owner, auto Method>
Timer::Timer(Engine& engine, EventClass event_class, Owner* owner, Calls<Method> /*unused*/)
    : engine_(engine),
      rank_(engine.add_timer(event_class)),
      owner_(owner),
      fire_([](void* self) { (static_cast<Owner*>(self)->*Method)(); }) {}

inline void Timer::set(Time when) {
  if (when == when_) return;
  if (armed()) [[unlikely]]
    engine_.remove(*this);
  when_ = when;
  if (!armed()) return;
  if (when < engine_.now_) Engine::refuse_past();
  arm(when);
}

inline void Timer::arm(Time when) {
  if (when < engine_.skip_limit_) engine_.skip_limit_ = when;
  wait_until(when);
}

inline void Timer::wait_until(Time when) {
  when_ = when;
  engine_.insert(*this, when);
}

}  // namespace nicsim
