#pragma once

#include <vector>

#include "packet/ledger.hpp"

namespace nicsim {

/// The arrivals that a wire has in store for one island. They are taken as the wire's own are.
class Feed {
 public:
  void add(const Arrival& arrival) {
    if (next_ == arrivals_.size()) {
      arrivals_.clear();
      next_ = 0;
    }
    arrivals_.push_back(arrival);
  }

  [[nodiscard]] Time next_arrival() const {
    return next_ < arrivals_.size() ? arrivals_[next_].at : kNever;
  }
  [[nodiscard]] int next_payload() const { return arrivals_[next_].payload; }

  void take_arrivals(Time until, auto take) {
    const int payload = next_payload();
    auto each = arrivals_.cbegin() + static_cast<std::ptrdiff_t>(next_);
    const auto end = arrivals_.cend();
    do {
      take(*each++);
    } while (each != end && each->at <= until && each->payload == payload);
    next_ = each - arrivals_.cbegin();
  }

 private:
  std::vector<Arrival> arrivals_;
  std::size_t next_ = 0;
};

}  // namespace nicsim
