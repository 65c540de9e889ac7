#pragma once

#include <string>

#include "config/config.hpp"
#include "scenario/layers/precedence.hpp"

namespace nicsim::scenario {

/// Copies the winning values into the model's structs, ready for settle(). `file` is blamed when a
/// default is at fault.
Config assign(const Stack& stack, const std::string& file);

}  // namespace nicsim::scenario
