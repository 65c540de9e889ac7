#include "scenario/layers/precedence.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "scenario/layers/driver_file.hpp"

namespace nicsim::scenario {
namespace {

/// Every name that any array gives to a table, by its folded form.
class DeclaredNames {
 public:
  explicit DeclaredNames(const Layers& layers) {
    for (const Layer* layer : layers.all()) {
      for (const Roster& roster : layer->rosters) {
        for (const std::string& name : roster.names) {
          by_table_[roster.scope.table].emplace(folded(name), name);
        }
      }
    }
  }

  const std::string& spelling(const Key& key, std::string_view source) {
    if (key.name.empty() || key.of_policy()) return key.name;
    const auto& names = by_table_[key.table];
    if (const auto found = names.find(folded(key.name)); found != names.end()) return found->second;
    if (same_name(key.name, key.table->name)) return key.table->name;
    std::vector<std::string> known;
    for (const auto& [ignored, name] : names) known.push_back(name);
    refuse_name(key, known, source);
  }

 private:
  std::map<const Table*, std::map<std::string, std::string>> by_table_;
};

void place(Filled& filled, std::size_t rule, const Placed& placed) {
  const Entry* old = std::exchange(filled.by_rule[rule], placed).entry;
  if (placed.entry->driver && placed.entry->driver->setting != driver_chosen_by(old).setting) {
    filled.driver_rank = placed.rank;
  }
}

void add_driver_defaults(Filled& nic, const Table& table) {
  const auto slot = [&](const std::string& key) -> Placed& {
    return nic.by_rule[table.index.at(key)];
  };
  const DriverFile& driver = driver_chosen_by(slot("driver").entry);
  const auto stands = [&](const std::string& key) {
    const auto& [entry, by_profile, rank] = slot(key);
    return entry != nullptr && !std::holds_alternative<Auto>(entry->parsed) &&
           !(by_profile && rank < nic.driver_rank && driver.displaces(*entry));
  };
  const auto off = [](std::string_view key) {
    return make_entry(parse_key(key, ""), false, "", {});
  };
  static const Entry rx_off = off("nic.adaptive_rx");
  static const Entry tx_off = off("nic.adaptive_tx");
  // Whoever gives a delay or a frame limit means it to apply.
  const bool fixed_rx = stands("rx_usecs") || stands("rx_frames");
  const bool fixed_tx = stands("tx_usecs") || stands("tx_frames");
  for (const Entry& entry : driver.defaults) {
    const std::string& key = entry.key.rule->key;
    if (stands(key)) continue;
    slot(key) = {&entry, true, 0};
    if (key == "adaptive_rx" && fixed_rx) slot(key).entry = &rx_off;
    if (key == "adaptive_tx" && fixed_tx) slot(key).entry = &tx_off;
  }
}

}  // namespace

void refuse_name(const Key& key, std::span<const std::string> names, std::string_view source) {
  const std::string& table = key.table->name;
  std::string why = "no " + table + " is named " + excerpt(key.name) + '.';
  if (names.empty() || (names.size() == 1 && names.front() == table)) {
    why += " Write " + dotted(key.path(), key.rule->key) + ", or name the tables: [[" + table +
           "]] with name = " + shown(key.name) + '.';
  } else {
    why += did_you_mean(nearest(key.name, names)) + " Allowed: " + listed(names) + '.';
  }
  refuse(source, key.text(), why);
}

std::vector<const Layer*> Layers::all() const {
  std::vector<const Layer*> layers;
  layers.reserve(profile.layers.size() + 2);
  for (const auto& layer : profile.layers) layers.push_back(layer.get());
  layers.push_back(scenario.get());
  layers.push_back(&overrides);
  return layers;
}

std::optional<std::string> Layers::find_variant(const std::string& name) const {
  for (const Layer* layer : all()) {
    for (const std::string& known : layer->variants) {
      if (same_name(known, name)) return known;
    }
  }
  return std::nullopt;
}

std::string Layers::known_variant(const std::string& name, std::string_view source) const {
  if (name.empty()) return name;
  if (auto known = find_variant(name)) return *std::move(known);
  std::vector<std::string> names;
  for (const Layer* layer : all()) {
    names.insert(names.end(), layer->variants.begin(), layer->variants.end());
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  refuse(source, "variant",
         "there is no [variants." + excerpt(name) + "] in the scenario or its profile." +
             did_you_mean(nearest(name, names)) +
             (names.empty() ? "" : " Allowed: " + listed(names) + '.'));
}

const Entry* Layers::variant_entry() const {
  const Entry* choice = nullptr;
  for (const Layer* layer : all()) {
    if (const Entry* entry = layer->find("variant")) choice = entry;
  }
  return choice;
}

std::string Layers::chosen_variant() const {
  const Entry* choice = variant_entry();
  return choice == nullptr ? ""
                           : known_variant(std::get<std::string>(choice->parsed), choice->source);
}

std::string Layers::workload() const {
  for (const Layer* layer : {&overrides, scenario.get()}) {
    const Entry* entry = layer->find("workload");
    if (entry == nullptr) continue;
    const auto* name = std::get_if<std::string>(&entry->parsed);
    if (name == nullptr) break;
    if (!name->empty()) check_variant_name(std::string(kWorkloads) + *name, entry->source);
    return *name;
  }
  return file_workload;
}

// Another scenario's workload may have tables that this one lacks.
Key Layers::with_known_name(Key key, std::string_view source) const {
  if (!key.name.empty() && !key.of_workload())
    key.name = DeclaredNames(*this).spelling(key, source);
  return key;
}

void Layers::check_names() const {
  DeclaredNames declared(*this);
  for (const Layer* layer : all()) {
    for (const auto& entry : layer->entries) {
      if (!entry->key.of_workload()) declared.spelling(entry->key, entry->source);
    }
  }
}

void Layers::add_table(const std::string& kind, const std::string& name) {
  const std::string source = "with_" + kind;
  const Table* table = find_table(folded(kind));
  if (table == nullptr || !table->has_names()) refuse("with_table", kind, "has no named tables.");
  check_table_name(*table, name, source);
  Roster roster{{.table = table}};
  for (const Filled& filled : Stack(*this, chosen_variant()).fill(*table, false)) {
    if (same_name(filled.name, name) && name != table->name) refuse(source, name, "is taken.");
    const auto is_users = [](const Placed& each) {
      return each.entry != nullptr && !each.by_profile;
    };
    if (filled.name != table->name || std::ranges::any_of(filled.by_rule, is_users)) {
      roster.names.push_back(filled.name);
    }
  }
  if (std::ranges::count(roster.names, name) > 0) refuse(source, name, "is taken.");
  const auto narrowed = [&](Layer layer) {
    for (const auto& entry : std::exchange(layer.entries, {})) {
      if (entry->key.table != table || !entry->key.name.empty()) {
        layer.entries.push_back(entry);
        continue;
      }
      for (const std::string& earlier : roster.names) {
        Entry own = *entry;
        own.key.name = earlier;
        layer.entries.push_back(std::make_shared<const Entry>(std::move(own)));
      }
    }
    return layer;
  };
  scenario = std::make_shared<const Layer>(narrowed(*scenario));
  overrides = narrowed(overrides);
  roster.names.push_back(name);
  overrides.rosters.push_back(std::move(roster));
}

Stack::Stack(const Layers& layers, const std::string& variant) {
  constexpr bool kByProfile = true;
  const std::string workload = std::string(kWorkloads) + layers.workload();
  for (const auto& layer : layers.profile.layers) {
    push(*layer, "", kByProfile);
    push(*layer, workload, kByProfile);
  }
  push(*layers.scenario, "", !kByProfile);
  if (!variant.empty()) {
    for (const auto& layer : layers.profile.layers) push(*layer, variant, kByProfile);
  }
  first_deliberate_rank_ = ranks_ + 1;
  if (!variant.empty()) push(*layers.scenario, variant, !kByProfile);
  for (const Roster& roster : layers.overrides.rosters) rosters_.push_back({&roster, !kByProfile});
  for (const auto& entry : layers.overrides.entries) {
    if (entry->key.variant.empty() || same_name(entry->key.variant, variant)) {
      entries_.push_back({entry.get(), !kByProfile, ++ranks_});
    }
  }
}

void Stack::push(const Layer& layer, const std::string& variant, bool by_profile) {
  ++ranks_;
  for (const auto& entry : layer.entries) {
    if (same_name(entry->key.variant, variant))
      entries_.push_back({entry.get(), by_profile, ranks_});
  }
  for (const Roster& roster : layer.rosters) {
    if (same_name(roster.scope.variant, variant)) rosters_.push_back({&roster, by_profile});
  }
}

std::vector<std::string> Stack::names(const Table& table, bool of_peer) const {
  const Roster* last = nullptr;
  for (const auto& [roster, by_profile] : rosters_) {
    if (roster->scope.table != &table || (roster->scope.of_peer && !of_peer)) continue;
    if (last == nullptr || roster->scope.of_peer || !last->scope.of_peer) last = roster;
  }
  if (last != nullptr) return last->names;

  const auto asks_for_one = [&](const Placed& placed) {
    const Key& key = placed.entry->key;
    return key.table == &table && !placed.by_profile && (of_peer || !key.of_peer) &&
           (key.name.empty() || key.name == table.name);
  };
  if (table.count == Table::Count::none_unless_given &&
      std::ranges::none_of(entries_, asks_for_one)) {
    return {};
  }
  return {table.name};
}

std::vector<Filled> Stack::fill(const Table& table, bool of_peer) const {
  const std::vector<std::string> all_names = names(table, of_peer);
  std::vector<Filled> filled;
  std::map<std::string, std::size_t> index;
  for (const std::string& name : all_names) {
    index.emplace(folded(name), filled.size());
    filled.push_back({name, std::vector<Placed>(table.rules.size())});
  }

  const auto apply = [&](bool peers_own) {
    for (Placed placed : entries_) {
      const Key& key = placed.entry->key;
      if (key.table != &table || key.of_peer != peers_own) continue;
      // A file may describe tables that a variant's array has replaced. The chosen variant and the
      // overrides have no such excuse.
      const bool must_apply = placed.rank >= first_deliberate_rank_ && peers_own == of_peer;
      const auto rule = static_cast<std::size_t>(key.rule - table.rules.data());
      if (peers_own) placed.rank += ranks_;
      if (key.name.empty()) {
        for (Filled& one : filled) place(one, rule, placed);
      } else if (const auto found = index.find(folded(key.name)); found != index.end()) {
        place(filled[found->second], rule, placed);
      } else if (must_apply) {
        refuse_name(key, all_names, placed.entry->source);
      }
    }
  };
  apply(false);
  if (of_peer) apply(true);
  if (table.name == "nic") {
    for (Filled& nic : filled) add_driver_defaults(nic, table);
  }
  return filled;
}

std::vector<Placed> Stack::policy_entries() const {
  std::vector<Placed> found;
  for (const Placed& placed : entries_) {
    if (placed.entry->key.of_policy()) found.push_back(placed);
  }
  return found;
}

const Entry* Stack::policy_entry(std::string_view name) const {
  const Entry* last = nullptr;
  for (const Placed& placed : policy_entries()) {
    if (placed.entry->key.name == name) last = placed.entry;
  }
  return last;
}

bool Stack::user_describes_peer() const {
  return std::ranges::any_of(
             entries_, [](const Placed& p) { return p.entry->key.of_peer && !p.by_profile; }) ||
         std::ranges::any_of(rosters_, [](const PlacedRoster& p) {
           return p.roster->scope.of_peer && !p.by_profile;
         });
}

}  // namespace nicsim::scenario
