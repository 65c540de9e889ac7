// Numbers with units. The base units are picoseconds, bytes, bits a second, messages a second,
// hertz and cycles.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace nicsim::scenario {

/// Wide enough to hold every int64 exactly, and for "1.1Mpps" to round to 1100000.
using Number = long double;

inline constexpr Number kSecond = 1e12L;

enum class Dimension : std::uint8_t {
  none,
  share,
  time,
  size,
  bit_rate,
  message_rate,
  frequency,
  cycles
};

struct Unit {
  std::string_view name;
  Number scale;
};

/// The units that messages use, from small to large. Other spellings are only read.
std::span<const Unit> usual_units(Dimension dimension);

struct Measure {
  Number number = 0;  ///< Finite.
  std::string unit;   ///< As written; empty if there was none.

  /// In the dimension's base unit, if the unit is one of that dimension. Throws InputError for a
  /// unit that could mean two things.
  [[nodiscard]] std::optional<Number> in(Dimension dimension) const;
};

/// Takes a number and its unit from the front of `text`.
std::optional<Measure> take_measure(std::string_view& text);

/// In the largest unit that divides it: "50us", "4MiB".
std::string shown_measure(Number number, Dimension dimension);
/// The name of the unit that is `scale` base units.
std::string unit_name(Number scale, Dimension dimension);

}  // namespace nicsim::scenario
