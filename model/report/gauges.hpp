// The figures of an interval, each under its key. A result and a sample are both read with these.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/measurement.hpp"
#include "nicsim/value.hpp"

namespace nicsim {

struct Gauge {
  std::string key;
  std::function<Value(const Interval&)> read;
};

/// In the order of a result.
std::vector<Gauge> gauges_of(const Config& config);

/// NaN unless it is a number.
double number_of(const Value& value);

}  // namespace nicsim
