// A scenario as nested lists, so that it can cross to another process without its files.
#include <stdexcept>
#include <utility>

#include "nicsim/scenario.hpp"
#include "scenario/layers/driver_file.hpp"
#include "scenario/scenario_impl.hpp"

namespace nicsim {
namespace {

using scenario::Entry;
using scenario::Layer;
using scenario::Plan;
using scenario::Roster;

/// Rises whenever the lists below change shape.
constexpr std::int64_t kLayout = 5;

const ValueList& list(const Value& value) { return std::get<ValueList>(value); }
const std::string& text(const Value& value) { return std::get<std::string>(value); }

template <class Items, class Pack>
ValueList pack_each(const Items& items, Pack pack) {
  ValueList packed;
  packed.reserve(items.size());
  for (const auto& item : items) packed.emplace_back(pack(item));
  return packed;
}

template <class Unpack>
auto unpack_each(const Value& packed, Unpack unpack) {
  std::vector<std::decay_t<decltype(unpack(packed))>> items;
  for (const Value& item : list(packed)) items.push_back(unpack(item));
  return items;
}

ValueList pack_names(const std::vector<std::string>& names) { return {names.begin(), names.end()}; }

ValueList pack_entry(const std::shared_ptr<const Entry>& entry) {
  // A path was made absolute, from a directory that the entry does not keep.
  const auto* parsed = std::get_if<std::string>(&entry->parsed);
  const auto& driver = entry->driver;
  return {entry->key.text(),
          entry->written,
          entry->source,
          entry->origin,
          entry->note,
          driver ? ValueList{"driver", driver->setting, driver->bytes} : ValueList{},
          parsed != nullptr ? Value(*parsed) : Value()};
}

std::shared_ptr<const Entry> unpack_entry(const Value& packed) {
  const ValueList& fields = list(packed);
  const std::string& source = text(fields.at(2));
  const ValueList& driver = list(fields.at(5));
  Entry entry = make_entry(
      scenario::parse_key(text(fields.at(0)), source), fields.at(1), source, {},
      driver.empty() ? nullptr : scenario::restore_driver(text(driver.at(1)), text(driver.at(2))));
  entry.origin = text(fields.at(3));
  entry.note = text(fields.at(4));
  if (auto* parsed = std::get_if<std::string>(&entry.parsed)) *parsed = text(fields.at(6));
  return std::make_shared<const Entry>(std::move(entry));
}

ValueList pack_roster(const Roster& roster) {
  return {roster.scope.path(), pack_names(roster.names)};
}

Roster unpack_roster(const Value& packed) {
  std::string_view scope = text(list(packed).at(0));
  return {scenario::take_scope(scope), unpack_each(list(packed).at(1), text)};
}

ValueList pack_layer(const Layer& layer) {
  return {pack_each(layer.entries, pack_entry), pack_each(layer.rosters, pack_roster),
          pack_names(layer.variants), layer.file.name, layer.file.text};
}

std::shared_ptr<const Layer> unpack_layer(const Value& packed) {
  const ValueList& fields = list(packed);
  return std::make_shared<const Layer>(Layer{unpack_each(fields.at(0), unpack_entry),
                                             unpack_each(fields.at(1), unpack_roster),
                                             unpack_each(fields.at(2), text),
                                             {text(fields.at(3)), text(fields.at(4))}});
}

ValueList pack_plan(const Plan& plan) {
  const auto axis = [](const SweepAxis& a) { return ValueList{a.key, a.values}; };
  const auto option = [](const auto& o) { return ValueList{o.first, o.second}; };
  const auto fit = [&](const FitEntry& f) {
    return ValueList{f.key, pack_each(f.options, option)};
  };
  const auto event = [&](const Event& e) {
    return ValueList{e.at.time_since_epoch().count(), pack_each(e.set, option), e.source};
  };
  return {plan.source,
          plan.directory.path,
          plan.directory.bundled,
          pack_each(plan.sweep, axis),
          pack_each(plan.fit, fit),
          pack_each(plan.events, event)};
}

std::shared_ptr<const Plan> unpack_plan(const Value& packed) {
  const auto axis = [](const Value& a) {
    return SweepAxis{text(list(a).at(0)), list(list(a).at(1))};
  };
  const auto option = [](const Value& o) { return std::pair(text(list(o).at(0)), list(o).at(1)); };
  const auto fit = [&](const Value& f) {
    return FitEntry{text(list(f).at(0)), unpack_each(list(f).at(1), option)};
  };
  const auto event = [&](const Value& e) {
    return Event{Time{Duration{std::get<std::int64_t>(list(e).at(0))}},
                 unpack_each(list(e).at(1), option), text(list(e).at(2))};
  };
  const ValueList& fields = list(packed);
  return std::make_shared<const Plan>(Plan{text(fields.at(0)),
                                           {text(fields.at(1)), std::get<bool>(fields.at(2))},
                                           unpack_each(fields.at(3), axis),
                                           unpack_each(fields.at(4), fit),
                                           unpack_each(fields.at(5), event)});
}

}  // namespace

Value Scenario::snapshot() const {
  const scenario::Layers& layers = impl_->layers;
  return ValueList{kLayout,
                   pack_plan(*impl_->plan),
                   layers.profile.name,
                   pack_each(layers.profile.layers, [](const auto& l) { return pack_layer(*l); }),
                   pack_layer(*layers.scenario),
                   pack_layer(layers.overrides),
                   impl_->profile_edited,
                   layers.file_workload};
}

Scenario Scenario::restore(const Value& snapshot) {
  constexpr const char* kForeign = "not a scenario saved by this version of nicsim";
  try {
    const ValueList& fields = list(snapshot);
    if (fields.at(0) != Value(kLayout)) throw InputError(kForeign);
    scenario::Profile profile{text(fields.at(2)), unpack_each(fields.at(3), unpack_layer)};
    const bool edited = std::get<bool>(fields.at(6)) && !profile.layers.empty();
    return Scenario({unpack_plan(fields.at(1)),
                     {std::move(profile), unpack_layer(fields.at(4)), *unpack_layer(fields.at(5)),
                      text(fields.at(7))},
                     edited});
  } catch (const std::bad_variant_access&) {
    throw InputError(kForeign);
  } catch (const std::out_of_range&) {
    throw InputError(kForeign);
  }
}

}  // namespace nicsim
