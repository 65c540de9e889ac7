#pragma once

#include "nicsim/units.hpp"

namespace nicsim {

using namespace std::chrono_literals;

constexpr Duration scaled(Duration d, double factor) {
  return Duration{static_cast<std::int64_t>(static_cast<double>(d.count()) * factor)};
}

}  // namespace nicsim
