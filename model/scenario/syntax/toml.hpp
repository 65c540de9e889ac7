// TOML as a plain tree. Only toml.cpp sees toml++, which is slow to compile.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nicsim/value.hpp"

namespace nicsim::scenario {

struct Node {
  enum class Shape : std::uint8_t { value, table, array_of_tables };
  struct Position {
    std::uint32_t line = 0;
    std::uint32_t column = 0;

    auto operator<=>(const Position&) const = default;
  };

  std::string name;
  Position position;
  Shape shape = Shape::value;
  Value value;
  std::vector<Node> children;  ///< In the file's order.

  /// Finds a child in any spelling of its name.
  [[nodiscard]] const Node* find(std::string_view child) const;
};

/// Throws InputError, naming `source` and the line.
Node parse_toml(std::string_view text, const std::string& source);

/// What `text` means to the right of an equals sign, if it is valid there.
std::optional<Value> parse_toml_value(std::string_view text);

}  // namespace nicsim::scenario
