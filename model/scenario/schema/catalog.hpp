// Every table and its rules, collected once from the declarations in config/.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scenario/schema/rule.hpp"

namespace nicsim::scenario {

inline constexpr int kFormat = 1;
inline constexpr std::string_view kBundledDrivers = "model/drivers/";

struct Table {
  enum class Count : std::uint8_t {
    one,
    one_unless_listed,  ///< May be an array of named tables.
    none_unless_given,  ///< Likewise, but absent unless the user sets a key of it.
  };

  std::string name;  ///< Empty for the top level.
  Count count = Count::one;
  bool of_host = false;  ///< Whether `peer.NAME` exists too.
  std::vector<Rule> rules;
  std::map<std::string, std::size_t, std::less<>> index;
  /// Only in [policy], where it stands for any NAME.PARAMETER. Each policy has the real rules.
  std::optional<Rule> any;

  [[nodiscard]] bool has_names() const { return count != Count::one; }
  /// `key` is folded.
  [[nodiscard]] const Rule* find(std::string_view key) const;
  /// Whether the folded `word` is a key, or the part of one before a dot.
  [[nodiscard]] bool starts_key(std::string_view word) const;
};

/// The top level comes first.
std::span<const Table> tables();
/// The keys of a driver's file, which no scenario can set.
const Table& driver_facts();
/// `name` is folded.
const Table* find_table(std::string_view name);

}  // namespace nicsim::scenario
