#include "text.hpp"

#include <nanobind/stl/optional.h>

#include <array>
#include <utility>

#include "convert.hpp"
#include "scenario/syntax/decode.hpp"
#include "scenario/syntax/measure.hpp"

namespace nicsim::python {
namespace {

using scenario::Dimension;

/// By the kind of parameter that is measured in each.
constexpr auto kDimensions =
    std::to_array<std::pair<const char*, Dimension>>({{"duration", Dimension::time},
                                                      {"bytes", Dimension::size},
                                                      {"rate", Dimension::message_rate},
                                                      {"bit_rate", Dimension::bit_rate},
                                                      {"frequency", Dimension::frequency},
                                                      {"number", Dimension::share}});

double in_si(scenario::Number number, Dimension dimension) {
  return static_cast<double>(dimension == Dimension::time ? number / scenario::kSecond : number);
}

nb::dict units() {
  nb::dict kinds;
  for (const auto& [kind, dimension] : kDimensions) {
    nb::dict sizes;
    for (const auto& [name, scale] : usual_units(dimension)) {
      sizes[from_text(name)] = in_si(scale, dimension);
    }
    kinds[kind] = sizes;
  }
  return kinds;
}

std::optional<double> unit_size(const nb::str& unit, const nb::str& kind) {
  for (const auto& [name, dimension] : kDimensions) {
    if (to_text(kind) != name) continue;
    const auto size = scenario::Measure{1, to_text(unit)}.in(dimension);
    if (size) return in_si(*size, dimension);
  }
  return std::nullopt;
}

}  // namespace

void bind_text(nb::module_& module) {
  module.def("decode", [](const nb::bytes& data, const nb::str& source) {
    return from_text(scenario::decoded({data.c_str(), data.size()}, to_text(source)));
  });
  module.def("units", units);
  module.def("unit_size", unit_size);
}

}  // namespace nicsim::python
