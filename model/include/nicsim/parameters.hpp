#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace nicsim {

/// A key that scenarios and profiles may set.
struct Parameter {
  std::string key;
  /// flag, count, number, bytes, duration, bit_rate, frequency, rate, cost, sizes, list, version,
  /// text, path or choice.
  std::string kind;
  std::string unit;           ///< Of a number written without one. May be empty.
  std::string allowed;        ///< The range or the choices, in words.
  std::string default_value;  ///< Before any profile, as written after `--set KEY=`.
  std::string help;
  std::string in_linux;  ///< The same setting on a real host. May be empty.
  std::vector<std::string> choices;
};

/// Every parameter, table by table, in the order of declaration.
std::vector<Parameter> parameters();

/// A parameter's value in SI units: seconds, bytes, bits or messages a second, hertz.
struct Quantity {
  struct Term {
    double cycles = 0;
    double seconds = 0;
    double weight = 1;
  };

  std::string kind;              ///< As in Parameter.
  std::optional<double> number;  ///< Absent for a cost, `auto`, and what is not one number.
  std::vector<Term> terms;       ///< Of a cost.
  std::optional<std::pair<double, double>> range;  ///< Inclusive.
};

}  // namespace nicsim
