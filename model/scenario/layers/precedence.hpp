// Precedence: which entry of which layer decides each key.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scenario/layers/layer.hpp"
#include "scenario/layers/profile.hpp"

namespace nicsim::scenario {

struct Layers {
  Profile profile;
  std::shared_ptr<const Layer> scenario;
  Layer overrides;
  std::string file_workload;  ///< What the key `workload` is, unless it is set.

  /// From the lowest precedence to the highest, leaving variants aside.
  [[nodiscard]] std::vector<const Layer*> all() const;
  /// The variant's name as it was defined, if it was.
  [[nodiscard]] std::optional<std::string> find_variant(const std::string& name) const;
  /// The same, but throws InputError if it was not. An empty name stays empty.
  [[nodiscard]] std::string known_variant(const std::string& name, std::string_view source) const;
  /// The entry that decides the key `variant`, if any.
  [[nodiscard]] const Entry* variant_entry() const;
  /// The variant that it chooses, or an empty name.
  [[nodiscard]] std::string chosen_variant() const;
  [[nodiscard]] std::string workload() const;
  /// Gives a key's table name its declared spelling. Throws InputError if no layer, under any
  /// variant, has a table of that name.
  [[nodiscard]] Key with_known_name(Key key, std::string_view source) const;
  /// The same check on every entry of the files.
  void check_names() const;
  /// What has been set for all tables of that kind stays with the earlier ones. Throws InputError.
  void add_table(const std::string& kind, const std::string& name);
};

/// An entry in force.
struct Placed {
  const Entry* entry = nullptr;
  bool by_profile = false;
  int rank = 0;  ///< Rises with precedence. Equal within a file or a variant of it.
};

/// One table of the configuration, with the entry that decides each of its rules, if any.
struct Filled {
  std::string name;
  std::vector<Placed> by_rule;
  int driver_rank = 0;  ///< Of the entry that first chose the NIC's driver.
};

/// The layers flattened under one variant. It points into them.
class Stack {
 public:
  Stack(const Layers& layers, const std::string& variant);

  /// One element, or one for each name. The peer has the host's entries with its own on top.
  [[nodiscard]] std::vector<Filled> fill(const Table& table, bool of_peer) const;
  /// Those of [policy], in rising precedence.
  [[nodiscard]] std::vector<Placed> policy_entries() const;
  /// The one that decides the folded "NAME.PARAMETER", if any.
  [[nodiscard]] const Entry* policy_entry(std::string_view name) const;
  /// Whether the scenario or an override, rather than a profile, describes the peer's host.
  [[nodiscard]] bool user_describes_peer() const;

 private:
  struct PlacedRoster {
    const Roster* roster;
    bool by_profile;
  };

  void push(const Layer& layer, const std::string& variant, bool by_profile);
  [[nodiscard]] std::vector<std::string> names(const Table& table, bool of_peer) const;

  std::vector<Placed> entries_;
  std::vector<PlacedRoster> rosters_;
  int ranks_ = 0;
  int first_deliberate_rank_ = 0;
};

/// Throws the InputError for a key whose table name is not among `names`.
[[noreturn]] void refuse_name(const Key& key, std::span<const std::string> names,
                              std::string_view source);

}  // namespace nicsim::scenario
