// Dotted keys: [variants.NAME.][peer.][TABLE.][NAME.]KEY, or [variants.NAME.]policy.NAME.PARAMETER
// In a profile, workloads.NAME. may stand in the place of variants.NAME.
#pragma once

#include <string>
#include <string_view>

#include "scenario/schema/catalog.hpp"

namespace nicsim::scenario {

/// Starts the `variant` of a scope that is a workload's. No variant's own name has a dot.
inline constexpr std::string_view kWorkloads = "workloads.";

/// The part of a key that leads to a table.
struct Scope {
  std::string variant;
  bool of_peer = false;
  const Table* table = nullptr;

  [[nodiscard]] bool of_workload() const { return variant.starts_with(kWorkloads); }
  [[nodiscard]] std::string path() const;
};

struct Key : Scope {
  std::string name;  ///< Of one named table. Empty means all of them.
  const Rule* rule = nullptr;

  /// Then `name` is "NAME.PARAMETER", folded, and `rule` says nothing.
  [[nodiscard]] bool of_policy() const { return table->any.has_value(); }
  [[nodiscard]] std::string text() const;
  /// The text without any variant or workload.
  [[nodiscard]] std::string unscoped() const;
  /// Whether this is the top-level key `top`, outside any variant.
  [[nodiscard]] bool is(std::string_view top) const;
};

/// Takes as much of a scope as there is from the front of `text`.
Scope take_scope(std::string_view& text);

/// Throws InputError with the nearest valid key. Whether the variant and the named table exist is
/// for the caller to check.
Key parse_key(std::string_view text, std::string_view source);

/// Refuses `text` unless some key starts with it.
void check_table(std::string_view text, std::string_view source);

/// A letter, then letters, digits, - and _, and not too many.
bool is_plain_name(std::string_view name);
/// Refuses a name that could not be told from a key of `table`.
void check_table_name(const Table& table, const std::string& name, std::string_view source);
void check_variant_name(const std::string& name, std::string_view source);
/// The workload of a scenario that names none: its file's name, made valid.
std::string workload_named_after(const std::string& file);

}  // namespace nicsim::scenario
