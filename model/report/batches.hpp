// A run's history cut into batches, so that a figure can be worked out for any stretch of them.
#pragma once

#include <vector>

#include "host/measurement.hpp"

namespace nicsim {

/// All streams together, up to the end of a batch.
struct Totals {
  double seconds = 0;
  double offered = 0;
  double delivered = 0;
  double dropped = 0;
  double interrupts = 0;
  double idle_seconds = 0;
  double latency_us = 0;       ///< The sum.
  Histogram::Excerpt latency;  ///< Each bin includes those below it.
};

/// The first is at the end of the warm-up.
std::vector<Totals> totals_of(const Measurement& m);
/// Of the latencies between the two. Zero without any.
double quantile_us(const Totals& from, const Totals& to, double share);
/// How many of the latencies so far are below this one, which must lie within the whole run's.
double count_below(const Totals& totals, Duration latency);

}  // namespace nicsim
