#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace nicsim {

struct Value;
using ValueList = std::vector<Value>;

/// A setting or a result, as TOML or JSON would hold it. `std::monostate` is null.
struct Value : std::variant<std::monostate, bool, std::int64_t, double, std::string, ValueList> {
  using variant::variant;
};

/// Dotted keys and their values, in the order in which they apply.
using Settings = std::vector<std::pair<std::string, Value>>;

}  // namespace nicsim
