#include "nicsim/scenario.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "scenario/change.hpp"
#include "scenario/layers/assign.hpp"
#include "scenario/layers/document.hpp"
#include "scenario/layers/driver_file.hpp"
#include "scenario/scenario_impl.hpp"
#include "scenario/schema/spelled.hpp"
#include "scenario/syntax/toml.hpp"

namespace nicsim {

using scenario::Directory;
using scenario::Entry;
using scenario::Key;
using scenario::Kind;
using scenario::Layer;
using scenario::Layers;
using scenario::Role;
using scenario::Stack;

namespace {

/// A path that comes back from the scenario's own [sweep] is still relative to that file.
Directory directory_for(const scenario::Plan& plan, const Key& key, const Value& value) {
  const Kind kind = key.rule->kind;
  if (kind != Kind::path && kind != Kind::driver && !key.is("profile")) return {};
  const bool is_swept = std::ranges::any_of(plan.sweep, [&](const SweepAxis& axis) {
    return axis.key == key.text() && std::ranges::count(axis.values, value) > 0;
  });
  return is_swept ? plan.directory : Directory{};
}

Key known_key(const Layers& layers, std::string_view text, std::string_view source) {
  return layers.with_known_name(scenario::parse_key(text, source), source);
}

const Entry* entry_in_effect(const scenario::Filled& filled, const Key& key) {
  const auto placed = [&](const std::string& name) {
    return filled.by_rule[key.table->index.at(name)];
  };
  const auto own = placed(key.rule->key);
  // A stream's frame from a later layer takes the place of its payload.
  const bool replaced = key.rule->key == "payload" && placed("frame").rank > own.rank;
  return replaced ? nullptr : own.entry;
}

/// Null if the default is in effect.
const Entry* deciding_entry(const Layers& layers, const Key& key, std::string_view source) {
  if (key.is("variant")) return layers.variant_entry();
  const Stack stack(layers, key.variant.empty() ? layers.chosen_variant() : key.variant);
  if (key.of_policy()) return stack.policy_entry(key.name);
  std::vector<std::string> names;
  for (const scenario::Filled& filled : stack.fill(*key.table, key.of_peer)) {
    if (key.name.empty() || scenario::same_name(key.name, filled.name)) {
      return entry_in_effect(filled, key);
    }
    names.push_back(filled.name);
  }
  if (!key.name.empty()) refuse_name(key, names, source);
  return nullptr;
}

using Spelled = std::vector<std::pair<std::string, std::string>>;

/// The peer is like the host, so only its own entries are listed.
void spell_table(const Stack& stack, const scenario::Scope& scope, Spelled& found) {
  const std::vector<scenario::Filled> all = stack.fill(*scope.table, scope.of_peer);
  std::string names;
  for (const scenario::Filled& filled : all) {
    names += (names.empty() ? "" : ", ") + filled.name;
    for (const scenario::Rule& rule : scope.table->rules) {
      const Key key{scope, all.size() > 1 ? filled.name : "", &rule};
      const Entry* entry = entry_in_effect(filled, key);
      const bool is_hosts = scope.of_peer && (entry == nullptr || !entry->key.of_peer);
      if (is_hosts || key.is("profile") || key.is("variant") || key.is("workload")) continue;
      const scenario::Parsed& value = entry != nullptr ? entry->parsed : rule.parsed_fallback;
      found.emplace_back(key.text(), spelled(rule, value));
    }
  }
  if (all.size() > 1) found.emplace_back(scope.path(), names);
}

/// The default as it would stand in a file: 2 and not "2".
Value default_value(const scenario::Rule& rule) {
  if (scenario::is_text(rule.kind)) return rule.fallback;
  return scenario::parse_toml_value(rule.fallback).value_or(rule.fallback);
}

/// In Linux's units.
Value plain_value(const scenario::Rule& rule, const scenario::Parsed& parsed) {
  using scenario::Number;
  return std::visit(
      [&]<class T>(const T& value) -> Value {
        if constexpr (std::is_same_v<T, Number>) {
          if (rule.kind == Kind::choice) return rule.choices[static_cast<std::size_t>(value)];
          const Number number = value / rule.bare;
          if (number == std::floor(number)) return static_cast<std::int64_t>(number);
          return static_cast<double>(number);
        } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string>) {
          return value;
        } else if constexpr (std::ranges::range<T>) {
          return ValueList(value.begin(), value.end());
        } else {
          return {};
        }
      },
      parsed);
}

}  // namespace

Scenario::Impl Scenario::Impl::read(std::string_view bytes, const scenario::File& file,
                                    const Directory& directory, const std::string& profile) {
  scenario::Document document = read_document(bytes, Role::scenario, file.path, directory);
  Layers layers{.scenario = document.layer,
                .file_workload = scenario::workload_named_after(file.name)};
  if (!profile.empty()) {
    layers.profile = scenario::load_profile(profile, {}, "profile");
  } else if (const Entry* named = document.layer->find("profile")) {
    layers.profile =
        load_profile(std::get<std::string>(named->parsed), directory, named->source + ": profile");
  } else {
    layers.profile = scenario::default_profile();
  }
  layers.check_names();

  scenario::Plan plan{.source = file.name,
                      .directory = directory,
                      .fit = std::move(document.fit),
                      .events = std::move(document.events)};
  if (!directory.bundled) plan.directory.path = absolute_path(".", directory);
  for (auto& [key, values, source] : document.sweep) {
    plan.sweep.push_back({layers.with_known_name(key, source).text(), std::move(values)});
  }
  return {std::make_shared<const scenario::Plan>(std::move(plan)), std::move(layers)};
}

Scenario::Scenario(Impl impl) : impl_(std::make_shared<const Impl>(std::move(impl))) {}

Scenario Scenario::load(const std::string& path_or_name, const std::string& profile) {
  const scenario::File file = locate(Role::scenario, path_or_name, {}, "");
  return Scenario(Impl::read(file.read(), file, file.directory(), profile));
}

Scenario Scenario::parse(std::string_view text, const std::string& source,
                         const std::string& directory) {
  return Scenario(Impl::read(text, {.path = source, .name = source}, {directory}, ""));
}

Scenario Scenario::with(std::string_view key, const Value& value, const std::string& source) const {
  Impl impl = *impl_;
  Key known = known_key(impl.layers, key, source);
  if (known.of_workload()) scenario::refuse(source, key, "belongs in a profile.");
  known.variant = impl.layers.known_variant(known.variant, source);
  const Directory directory = directory_for(*impl.plan, known, value);
  Entry entry = make_entry(std::move(known), value, source, directory);
  if (entry.key.of_policy()) impl.policies.check(entry);
  if (entry.key.is("profile")) {
    impl.layers.profile = load_profile(std::get<std::string>(entry.parsed), directory,
                                       source.empty() ? "profile" : source + ": profile");
    impl.profile_edited = false;
    impl.layers.check_names();
  } else {
    impl.layers.overrides.set(std::move(entry));
  }
  return Scenario(std::move(impl));
}

Scenario Scenario::with_profile(const std::string& path_or_name) const {
  return with("profile", path_or_name, "");
}

Scenario Scenario::with_profile_value(std::string_view key, const Value& value) const {
  Impl impl = *impl_;
  const std::string source = "profile " + profile_name();
  Key known = known_key(impl.layers, key, source);
  if (known.is("profile")) scenario::refuse(source, key, "a profile cannot choose the profile.");

  auto& layers = impl.layers.profile.layers;
  if (!std::exchange(impl.profile_edited, true)) layers.push_back(std::make_shared<const Layer>());
  Layer edits = *layers.back();
  edits.add_variant(known.variant);
  // Within one layer a workload's value would win, but this is the later word.
  std::erase_if(edits.entries, [&](const auto& old) {
    return old->key.of_workload() && old->key.unscoped() == known.text();
  });
  edits.set(scenario::make_entry(std::move(known), value, source, {}));
  layers.back() = std::make_shared<const Layer>(std::move(edits));
  return Scenario(std::move(impl));
}

Scenario Scenario::with_policy(const std::string& name, MakeModerationPolicy make,
                               const PolicyParameters& defaults) const {
  Impl impl = *impl_;
  impl.policies.add(name, std::move(make), defaults);
  return Scenario(std::move(impl));
}

Scenario Scenario::with_policy(const std::string& name, MakeQdiscPolicy make,
                               const PolicyParameters& defaults) const {
  Impl impl = *impl_;
  impl.policies.add(name, std::move(make), defaults);
  return Scenario(std::move(impl));
}

Scenario Scenario::with_policy(const std::string& name, MakeCongestionPolicy make,
                               const PolicyParameters& defaults) const {
  Impl impl = *impl_;
  impl.policies.add(name, std::move(make), defaults);
  return Scenario(std::move(impl));
}

Scenario Scenario::with_policy(const std::string& name, MakeController make,
                               const PolicyParameters& defaults) const {
  Impl impl = *impl_;
  impl.policies.add(name, std::move(make), defaults);
  return Scenario(std::move(impl));
}

Scenario Scenario::with_table(const std::string& table, const std::string& name) const {
  Impl impl = *impl_;
  impl.layers.add_table(table, name);
  return Scenario(std::move(impl));
}

Scenario Scenario::with_arrivals(Arrivals arrivals, const std::string& stream) const {
  const std::string key = scenario::dotted("traffic", stream) + ".pattern";
  Impl impl = *with(key, "array", "with_arrivals").impl_;
  impl.arrivals.add(stream, std::move(arrivals));
  return Scenario(std::move(impl));
}

Scenario Scenario::with_extensions_of(const Scenario& other) const {
  Impl impl = *impl_;
  impl.policies = other.impl_->policies;
  impl.arrivals = other.impl_->arrivals;
  return Scenario(std::move(impl));
}

Config Scenario::config() const {
  const Stack stack(impl_->layers, impl_->layers.chosen_variant());
  Config config = assign(stack, source());
  impl_->policies.bind(config, stack);
  impl_->arrivals.bind(config);
  config.steered = !events().empty() || config.control.policy.chosen();
  settle(config);
  return config;
}

std::vector<std::string> Scenario::check() const {
  Config settled = config();
  std::ranges::move(scenario::check_events(*this, settled), std::back_inserter(settled.warnings));
  return settled.warnings;
}

std::string Scenario::canonical_key(std::string_view key) const {
  Key known = known_key(impl_->layers, key, "");
  known.variant = impl_->layers.find_variant(known.variant).value_or(known.variant);
  return known.text();
}

Value Scenario::value(std::string_view key) const {
  const Key known = known_key(impl_->layers, key, "");
  if (known.is("profile")) return profile_name();
  if (known.is("workload")) return impl_->layers.workload();
  const Entry* entry = deciding_entry(impl_->layers, known, source());
  if (entry != nullptr) return entry->written;
  return known.of_policy() ? impl_->policies.default_of(known, source())
                           : default_value(*known.rule);
}

Quantity Scenario::quantity(std::string_view key) const {
  const Key known = known_key(impl_->layers, key, "");
  const Entry* entry = deciding_entry(impl_->layers, known, source());
  if (known.of_policy()) {
    const scenario::Rule& rule = impl_->policies.known_rule(known, source());
    return to_quantity(rule,
                       entry != nullptr ? impl_->policies.read(*entry) : rule.parsed_fallback);
  }
  return to_quantity(*known.rule, entry != nullptr ? entry->parsed : known.rule->parsed_fallback);
}

std::vector<Setting> Scenario::driver_facts(std::string_view key) const {
  const Key known = known_key(impl_->layers, key, "");
  if (known.rule->kind != Kind::driver) scenario::refuse("", key, "does not choose a driver.");
  const auto& driver = scenario::driver_chosen_by(deciding_entry(impl_->layers, known, source()));
  const Key version =
      known_key(impl_->layers, known.of_peer ? "peer.kernel.version" : "kernel.version", "");
  const Entry* kernel = deciding_entry(impl_->layers, version, source());
  const auto entries = driver.facts_for(
      std::get<KernelVersion>(kernel != nullptr ? kernel->parsed : version.rule->parsed_fallback));

  std::vector<Setting> facts{{"name", driver.name}, {"setting", driver.setting}};
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const scenario::Rule& rule = scenario::driver_facts().rules[i];
    const Entry own = entries[i] != nullptr ? *entries[i] : Entry{.parsed = rule.parsed_fallback};
    facts.push_back({rule.key, plain_value(rule, own.parsed), own.note, rule.help});
  }
  for (const Entry& entry : driver.defaults) {
    const scenario::Rule& rule = *entry.key.rule;
    facts.push_back(
        {"defaults." + rule.key, plain_value(rule, entry.parsed), entry.note, rule.help});
  }
  return facts;
}

std::vector<ProfileFile> Scenario::profile_chain() const {
  std::vector<ProfileFile> chain;
  for (const auto& layer : impl_->layers.profile.layers) {
    if (!layer->file.name.empty()) chain.insert(chain.begin(), layer->file);
  }
  return chain;
}

Spelled Scenario::settings() const {
  const Stack stack(impl_->layers, impl_->layers.chosen_variant());
  Spelled found;
  for (const scenario::Table& table : scenario::tables()) {
    if (table.any) continue;
    spell_table(stack, {.table = &table}, found);
    if (table.of_host) spell_table(stack, {.of_peer = true, .table = &table}, found);
  }
  for (const scenario::Placed& placed : stack.policy_entries()) {
    const Entry& entry = *placed.entry;
    found.emplace_back(scenario::dotted("policy", entry.key.name), scenario::shown(entry.written));
  }
  return found;
}

const std::string& Scenario::source() const { return impl_->plan->source; }
const std::string& Scenario::profile_name() const { return impl_->layers.profile.name; }
std::vector<Setting> Scenario::profile_settings() const { return impl_->layers.profile.settings(); }
const std::vector<Event>& Scenario::events() const { return impl_->plan->events; }
const std::vector<SweepAxis>& Scenario::sweep() const { return impl_->plan->sweep; }
const std::vector<FitEntry>& Scenario::fit() const { return impl_->plan->fit; }

}  // namespace nicsim
