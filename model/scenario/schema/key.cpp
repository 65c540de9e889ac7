#include "scenario/schema/key.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace nicsim::scenario {
namespace {

constexpr std::size_t kLongestName = 64;

/// Splits at the first dot.
std::pair<std::string_view, std::string_view> split(std::string_view text) {
  const auto dot = text.find('.');
  if (dot == std::string_view::npos) return {text, {}};
  return {text.substr(0, dot), text.substr(dot + 1)};
}

bool is_group(std::string_view name) {
  return same_name(name, "variants") || same_name(name, "workloads");
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool may_be_in_name(unsigned char c) { return c >= ' ' && c != '.'; }
bool is_word_character(char c) {
  return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-';
}

/// The top-level keys that a variant may not set.
bool chooses_layers(std::string_view key) {
  return key == "format" || key == "profile" || key == "variant" || key == "workload";
}

std::vector<std::string> keys_of(const Table& table) {
  std::vector<std::string> keys;
  keys.reserve(table.rules.size());
  for (const Rule& rule : table.rules) keys.push_back(rule.key);
  return keys;
}

/// The tables that may follow `scope`.
std::vector<std::string> tables_within(const Scope& scope) {
  std::vector<std::string> names;
  const bool at_top = scope.table->name.empty();
  if (!at_top && scope.table->name != "peer") return names;
  for (const Table& table : tables().subspan(1)) {
    if (at_top || table.of_host) names.push_back(table.name);
  }
  if (at_top && scope.variant.empty())
    names.insert(names.end(), {"variants", "sweep", "fit", "event"});
  return names;
}

/// The right key in the wrong table.
std::optional<std::string> elsewhere(const Scope& scope, std::string_view rest) {
  for (; !rest.empty(); rest = split(rest).second) {
    std::vector<std::string> found;
    for (const Table& table : tables()) {
      const Rule* rule = table.find(folded(rest));
      if (rule == nullptr) continue;
      const bool of_peer = (scope.of_peer || scope.table->name == "peer") && table.of_host;
      found.push_back(dotted(Scope{scope.variant, of_peer, &table}.path(), rule->key));
    }
    if (!found.empty()) return listed(found);
  }
  return std::nullopt;
}

std::optional<std::string> nearest_anywhere(std::string_view rest) {
  std::vector<std::string> keys;
  for (const Table& table : tables()) {
    for (const Rule& rule : table.rules) {
      // Among so many keys, one that merely contains the word is a poor guess.
      if (rule.key.size() <= rest.size() + 2) keys.push_back(rule.key);
    }
  }
  const auto key = nearest(rest, keys);
  return key ? elsewhere({.table = &tables().front()}, *key) : std::nullopt;
}

std::optional<std::string> meant_by(const Scope& scope, std::string_view rest) {
  const auto [head, tail] = split(rest);
  const auto table = nearest(head, tables_within(scope));
  const std::vector<std::string> keys = keys_of(*scope.table);
  if (table && !tail.empty()) {
    const Table* known = find_table(*table);
    const auto key = known == nullptr ? std::nullopt : nearest(tail, keys_of(*known));
    const bool keep_tail = !key || tail.find('.') != std::string_view::npos;
    return dotted(dotted(scope.path(), *table), keep_tail ? excerpt(tail) : *key);
  }
  if (auto key = elsewhere(scope, rest)) return key;
  const auto key = nearest(rest, keys);
  if (key && (tail.empty() || scope.table->starts_key(folded(head)))) {
    return dotted(scope.path(), *key);
  }
  if (const auto named = nearest(tail, keys); named && !key && scope.table->has_names()) {
    return dotted(dotted(scope.path(), excerpt(head)), *named);
  }
  if (key || table) return dotted(scope.path(), key ? *key : *table);
  return nearest_anywhere(tail.empty() ? head : tail);
}

[[noreturn]] void refuse_unknown(std::string_view text, std::string_view source) {
  std::string_view rest = text;
  const Scope scope = take_scope(rest);
  const std::string where = scope.path().empty() ? "The top level" : '[' + scope.path() + ']';
  std::vector<std::string> keys = keys_of(*scope.table);
  if (!scope.variant.empty() && scope.table->name.empty()) std::erase_if(keys, chooses_layers);
  const std::vector<std::string> inner = tables_within(scope);
  const std::string takes = ' ' + where + " takes " + listed(keys, "and") +
                            (inner.empty() ? "" : ", and the tables " + listed(inner, "and")) + '.';
  if (rest.empty() && !text.empty()) refuse(source, text, "a table, not a key." + takes);
  refuse(source, text.empty() ? R"("")" : text,
         "unknown key." + did_you_mean(meant_by(scope, rest)) + takes);
}

}  // namespace

std::string Scope::path() const {
  const std::string outer = variant.empty() || of_workload() ? variant : "variants." + variant;
  return dotted(dotted(outer, of_peer ? "peer" : ""), table->name);
}

std::string Key::text() const { return dotted(dotted(path(), name), rule->key); }

std::string Key::unscoped() const {
  Key plain = *this;
  plain.variant.clear();
  return plain.text();
}

bool Key::is(std::string_view top) const {
  return variant.empty() && table->name.empty() && rule->key == top;
}

Scope take_scope(std::string_view& text) {
  Scope scope{.table = &tables().front()};
  if (const auto [head, tail] = split(text); is_group(head)) {
    const auto [name, rest] = split(tail);
    if (name.empty()) return scope;
    scope.variant = std::string(same_name(head, "variants") ? "" : kWorkloads) + std::string(name);
    text = rest;
  }
  const auto [head, tail] = split(text);
  const Table* table = find_table(folded(head));
  if (head.empty() || table == nullptr) return scope;
  scope.table = table;
  text = tail;

  const auto [inner_head, inner_tail] = split(text);
  const Table* inner = table->name == "peer" ? find_table(folded(inner_head)) : nullptr;
  if (inner != nullptr && inner->of_host) {
    scope.of_peer = true;
    scope.table = inner;
    text = inner_tail;
  }
  return scope;
}

Key parse_key(std::string_view text, std::string_view source) {
  text = trimmed(text);
  std::string_view rest = text;
  Key key{take_scope(rest)};
  key.rule = key.table->find(folded(rest));
  if (key.table->any) {
    if (const auto [name, parameter] = split(rest);
        !is_plain_name(name) || !is_plain_name(parameter)) {
      refuse(source, text,
             "unknown key. policy.NAME.PARAMETER sets a policy's parameter, and nic.policy or "
             "qdisc.policy chooses the policy.");
    }
    key.name = folded(rest);
    key.rule = &*key.table->any;
  }
  if (const auto [head, tail] = split(rest);
      key.rule == nullptr && key.table->has_names() && !head.empty()) {
    key.name = head;
    key.rule = key.table->find(folded(tail));
  }
  if (key.rule == nullptr) refuse_unknown(text, source);
  if (!key.variant.empty()) {
    check_variant_name(key.variant, source);
    if (key.table->name.empty() && chooses_layers(key.rule->key)) {
      refuse(source, text,
             std::string(key.of_workload() ? "a workload" : "a variant") + " cannot choose the " +
                 key.rule->key + '.');
    }
  }
  return key;
}

void check_table(std::string_view text, std::string_view source) {
  std::string_view rest = text;
  const Table& table = *take_scope(rest).table;
  if (rest.empty() || is_group(text) || (table.any && is_plain_name(rest))) return;
  if (table.find(folded(rest)) != nullptr) refuse(source, text, "a key, not a table.");
  if (!table.starts_key(folded(rest))) refuse_unknown(text, source);
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName && is_letter(name.front()) &&
         std::ranges::all_of(name, is_word_character);
}

void check_table_name(const Table& table, const std::string& name, std::string_view source) {
  const std::string key = table.name + ".name";
  if (!is_plain_name(name)) {
    refuse(source, key,
           shown(name) + " is not valid. Allowed: a letter, then letters, digits, - and _, up to " +
               std::to_string(kLongestName) + " in all.");
  }
  // Any other key may be a name, or a release with a new key would refuse some stored scenarios.
  if (same_name(name, "name")) {
    refuse(source, key, shown(name) + " is a key of [" + table.name + "]. Choose another name.");
  }
}

void check_variant_name(const std::string& name, std::string_view source) {
  const bool of_workload = name.starts_with(kWorkloads);
  const std::string own = name.substr(of_workload ? kWorkloads.size() : 0);
  if (own.empty() || own.size() > kLongestName || own != trimmed(own) ||
      !std::ranges::all_of(own, may_be_in_name)) {
    refuse(source, of_workload ? "workloads" : "variants",
           shown(own) + " is not a valid name. Allowed: up to " + std::to_string(kLongestName) +
               " characters, without dots.");
  }
}

std::string workload_named_after(const std::string& file) {
  std::string name = std::filesystem::path(file).stem().string().substr(0, kLongestName);
  std::ranges::replace_if(name, std::not_fn(is_word_character), '_');
  return name.empty() ? "scenario" : name;
}

}  // namespace nicsim::scenario
