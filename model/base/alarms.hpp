#pragma once

#include <functional>
#include <queue>
#include <tuple>
#include <vector>

#include "base/engine.hpp"

namespace nicsim {

/// Many slow deadlines behind one timer, so that thousands of flows do not deepen the engine's
/// heap.
template <class T>
class Alarms {
 public:
  Alarms(Engine& engine, std::function<void(T&)> ring)
      : engine_(engine),
        ring_(std::move(ring)),
        timer_(engine, EventClass::traffic, this, Timer::Calls<&Alarms::on_timer>{}) {}

  /// At equal times, the lower `order` rings first.
  void add(Time when, int order, T& item) {
    queue_.push({when, order, &item});
    timer_.set(queue_.top().when);
  }

 private:
  struct Alarm {
    Time when;
    int order;
    T* item;

    bool operator>(const Alarm& other) const {
      return std::tie(when, order) > std::tie(other.when, other.order);
    }
  };

  void on_timer() {
    while (!queue_.empty() && queue_.top().when <= engine_.now()) {
      T& item = *queue_.top().item;
      queue_.pop();
      ring_(item);
    }
    timer_.set(queue_.empty() ? kNever : queue_.top().when);
  }

  Engine& engine_;
  std::function<void(T&)> ring_;
  Timer timer_;
  std::priority_queue<Alarm, std::vector<Alarm>, std::greater<>> queue_;
};

}  // namespace nicsim
