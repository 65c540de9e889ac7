#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nicsim/value.hpp"

namespace nicsim {

/// One result under its dotted key. A part that is all digits indexes a list: `cpus.0.idle_pct`.
struct Figure {
  std::string key;
  Value value;
};

/// What a run measured, in a stable order. It holds no wall-clock time.
struct Result {
  std::vector<Figure> figures;

  /// Throws std::out_of_range if the run has no such figure.
  [[nodiscard]] const Value& at(std::string_view key) const;
  /// The figure as a number, or NaN if it is null.
  [[nodiscard]] double number(std::string_view key) const;
};

}  // namespace nicsim
