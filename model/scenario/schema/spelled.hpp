#pragma once

#include <string>

#include "scenario/schema/rule.hpp"

namespace nicsim::scenario {

/// The one spelling that equal values share, however they were written. A file is known by its
/// name alone, so that moving it changes nothing.
std::string spelled(const Rule& rule, const Parsed& value);

}  // namespace nicsim::scenario
