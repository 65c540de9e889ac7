// One parameter's declaration, kept as data, and what follows from it.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "config/schema.hpp"
#include "nicsim/parameters.hpp"
#include "nicsim/value.hpp"
#include "scenario/syntax/measure.hpp"

namespace nicsim::scenario {

using Kind = Schema::Kind;

struct Auto {};

/// A value that has passed its rule. Numbers are in the base units of measure.hpp; a choice is its
/// index.
using Parsed = std::variant<Auto, bool, Number, Rate, Cost, SizeMix, std::vector<int>,
                            KernelVersion, std::string, std::vector<std::string>, SysctlSizes>;

struct Rule {
  Kind kind = Kind::text;
  std::string key;  ///< Within its table.
  std::string fallback;
  std::string help;
  std::string in_linux;
  bool takes_auto = false;
  Number min = 0;
  Number max = 0;
  Number bare = 1;  ///< What a number without a unit counts.
  std::vector<std::string> choices;
  Parsed parsed_fallback;
};

/// Those of the longest cost, at 1 GHz.
inline constexpr Number kMostCycles = 1e10L;

/// Throws an InputError that says what is wrong and what is allowed, but not where.
Parsed read_value(const Rule& rule, const Value& written);

/// Whether values of this kind are words, which must not be taken for numbers.
constexpr bool is_text(Kind kind) {
  return kind == Kind::text || kind == Kind::path || kind == Kind::version ||
         kind == Kind::choice || kind == Kind::driver;
}

Dimension dimension_of(Kind kind);
/// What the rule allows, in words.
std::string allowed(const Rule& rule);
Parameter describe(const Rule& rule, std::string key);
Quantity to_quantity(const Rule& rule, const Parsed& value);

}  // namespace nicsim::scenario
