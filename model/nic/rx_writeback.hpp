// When a card that writes descriptors back by the cache line shows them to the driver, as ice does
// (ice_set_wb_on_itr, Linux 6.12): when the line is full, at an interrupt, or when the interrupt
// delay has passed since it last wrote back part of a line.
#pragma once

#include <algorithm>

#include "base/duration.hpp"

namespace nicsim {

class RxWriteback {
 public:
  explicit RxWriteback(int per_line) : per_line_(per_line) {}

  [[nodiscard]] bool delays() const { return per_line_ > 1; }
  /// How many of the newest frames the driver cannot see yet.
  [[nodiscard]] int hidden(Time now) const { return now < due_ ? unwritten_ : 0; }
  /// When it will see them, unless more come. kNever if there are none.
  [[nodiscard]] Time due(Time now) const { return hidden(now) > 0 ? due_ : kNever; }

  void on_frame(Time now, Duration period) {
    if (unwritten_ > 0 && due_ <= now) flush(due_);
    if (unwritten_++ == 0) due_ = std::max(now, flushed_at_ + period);
    position_ = (position_ + 1) % per_line_;
    if (position_ == 0) unwritten_ = 0;
  }

  void flush(Time now) {
    flushed_at_ = now;
    unwritten_ = 0;
  }

 private:
  int per_line_;
  int position_ = 0;  ///< Within the line.
  int unwritten_ = 0;
  Time due_{};
  Time flushed_at_{-24h};
};

}  // namespace nicsim
