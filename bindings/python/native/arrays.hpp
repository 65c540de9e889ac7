// Arrivals from NumPy's arrays, and records as them. nicsim/arrays.py is the other half.
#pragma once

#include "convert.hpp"
#include "nicsim/records.hpp"
#include "nicsim/scenario.hpp"
#include "nicsim/series.hpp"

namespace nicsim::python {

void bind_arrivals(nb::class_<Scenario>& type);
/// Times are in picoseconds.
nb::dict from_records(Records records);
nb::dict from_series(const Series& series);

}  // namespace nicsim::python
