// Whether messages pile up anywhere between falling due and their end.
#pragma once

#include <vector>

#include "host/measurement.hpp"

namespace nicsim {

struct Growth {
  double per_s = 0;      ///< Zero, unless the test finds growth that lasts to the end of the run.
  double due_per_s = 0;  ///< Meanwhile.

  [[nodiscard]] double pct() const {
    return per_s > 0 ? 100 * std::min(per_s / due_per_s, 1.0) : 0;
  }
};

struct QueueGrowth {
  Growth total;
  std::vector<Growth> streams;
};

QueueGrowth queue_growth(const Measurement& m);

}  // namespace nicsim
