// The discrete-event engine. Each component owns its timers, so there is no event to allocate.
#pragma once

#include <cstdint>
#include <vector>

#include "nicsim/run.hpp"
#include "nicsim/units.hpp"

namespace nicsim {

using namespace std::chrono_literals;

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

  [[nodiscard]] bool armed() const { return position_ != kIdle; }
  /// Meaningful while armed.
  [[nodiscard]] Time when() const { return when_; }

  /// Replaces any earlier setting. kNever disarms.
  void set(Time when);
  void cancel() { set(kNever); }

 private:
  friend class Engine;
  static constexpr std::size_t kIdle = SIZE_MAX;

  Engine& engine_;
  std::uint64_t rank_;
  Time when_ = kNever;
  std::size_t position_ = kIdle;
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
  [[nodiscard]] Time next_deadline() const {
    return heap_.empty() ? kNever : heap_[0].timer->when_;
  }

  /// Fires every timer due up to and at `until`.
  void run_until(Time until);

  /// For the owner of the timer that is firing, to wait until a later time. If nothing else is due
  /// first, moves the clock there and returns true. Otherwise arms the timer.
  bool skip_or_arm(Timer& timer, Time when) {
    const Key key = key_of(when, timer.rank_);
    if (key < horizon_ && (heap_.empty() || key < heap_[0].key)) {
      now_ = when;
      latest_ = key;
      return true;
    }
    timer.when_ = when;
    heap_.emplace_back();
    rise(heap_.size() - 1, {key, &timer});
    return false;
  }

  /// Whether a timer set earlier for this very instant would have fired by now.
  [[nodiscard]] bool turn_has_passed(const Timer& timer) const {
    return latest_ > key_of(now_, timer.rank_);
  }

 private:
  friend class Timer;
  __extension__ using Key = unsigned __int128;

  struct Entry {
    Key key;
    Timer* timer;
  };

  static Key key_of(Time when, std::uint64_t rank) {
    return (static_cast<Key>(when.time_since_epoch().count()) << 64U) | rank;
  }

  std::uint64_t new_rank(EventClass event_class) {
    return (static_cast<std::uint64_t>(event_class) << 32U) | timers_++;
  }

  void place(std::size_t position, const Entry& entry) {
    heap_[position] = entry;
    entry.timer->position_ = position;
  }

  void rise(std::size_t position, const Entry& entry) {
    while (position > 0 && entry.key < heap_[(position - 1) / 2].key) {
      place(position, heap_[(position - 1) / 2]);
      position = (position - 1) / 2;
    }
    place(position, entry);
  }

  void sink(std::size_t position, const Entry& entry);
  void remove(Timer& timer);
  void set(Timer& timer, Time when);

  Mode mode_;
  Time now_{};
  Key latest_ = 0;   ///< The highest key fired.
  Key horizon_ = 0;  ///< Skipping stops here; zero in the plain mode.
  std::uint32_t timers_ = 0;
  std::vector<Entry> heap_;
};

template <class Owner, auto Method>
Timer::Timer(Engine& engine, EventClass event_class, Owner* owner, Calls<Method> /*unused*/)
    : engine_(engine),
      rank_(engine.new_rank(event_class)),
      owner_(owner),
      fire_([](void* self) { (static_cast<Owner*>(self)->*Method)(); }) {}

inline void Timer::set(Time when) {
  if (when != (armed() ? when_ : kNever)) engine_.set(*this, when);
}

}  // namespace nicsim
