#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace nicsim {

struct Value;
using ValueList = std::vector<Value>;

/// A setting or a result, as TOML or JSON would hold it. `std::monostate` is null.
struct Value : std::variant<std::monostate, bool, std::int64_t, double, std::string, ValueList> {
  using variant::variant;
};

}  // namespace nicsim
