// Between Python's objects and the library's values. Text crosses as file names do, so a path that
// is not UTF-8 survives the round trip.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "nicsim/value.hpp"

namespace nicsim::python {

namespace nb = nanobind;

std::string to_text(nb::handle text);
/// Takes NumPy's scalars and arrays, tuples, ranges and paths too. The InputError for anything else
/// opens with `where`.
Value to_value(nb::handle object, const std::string& where);

nb::str from_text(std::string_view text);
nb::object from_value(const Value& value);

template <class Items, class Convert>
nb::list list_of(const Items& items, Convert convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

}  // namespace nicsim::python
