#include "scenario/layers/policies.hpp"

#include <array>
#include <set>
#include <tuple>

#include "base/text.hpp"

namespace nicsim::scenario {
namespace {

struct PolicyKind {
  std::string_view table;
  std::string_view key;
  std::string_view noun;

  [[nodiscard]] std::string setting() const { return dotted(table, key); }
};
/// In the order of Policies::Make.
constexpr auto kPolicyKinds = std::to_array<PolicyKind>({
    {"nic", "policy", "a moderation policy"},
    {"qdisc", "policy", "a qdisc"},
    {"kernel", "tcp_policy", "a congestion controller"},
    {"control", "policy", "a controller"},
});

/// Key::name is "POLICY.PARAMETER".
std::string policy_in(const Key& key) { return key.name.substr(0, key.name.find('.')); }
std::string parameter_in(const Key& key) { return key.name.substr(key.name.find('.') + 1); }

template <class Map>
std::vector<std::string> names_in(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& [name, ignored] : map) names.push_back(name);
  return names;
}

Rule rule_for(const Value& fallback, const std::string& key) {
  constexpr Number kLargest = 1e18L;
  Rule rule{.kind = Kind::text};
  if (std::holds_alternative<bool>(fallback)) {
    rule = {.kind = Kind::flag};
  } else if (std::holds_alternative<std::int64_t>(fallback)) {
    rule = {.kind = Kind::count, .min = -kLargest, .max = kLargest};
  } else if (std::holds_alternative<double>(fallback)) {
    rule = {.kind = Kind::number, .min = -kLargest, .max = kLargest};
  } else if (!std::holds_alternative<std::string>(fallback)) {
    refuse("with_policy", key, "its default must be a number, true or false, or text.");
  }
  try {
    rule.parsed_fallback = read_value(rule, fallback);
  } catch (const InputError& error) {
    refuse("with_policy", key, std::string("its default, ") + error.what());
  }
  return rule;
}

Value to_parameter(const Rule& rule, const Parsed& parsed) {
  if (rule.kind == Kind::flag) return std::get<bool>(parsed);
  if (rule.kind == Kind::count) return static_cast<std::int64_t>(std::get<Number>(parsed));
  if (rule.kind == Kind::number) return static_cast<double>(std::get<Number>(parsed));
  return std::get<std::string>(parsed);
}

}  // namespace

void Policies::add(const std::string& name, Make make, const PolicyParameters& defaults) {
  if (!is_plain_name(name) || same_name(name, kNoPolicy)) {
    refuse("with_policy", "",
           shown(name) +
               " cannot name a policy. Allowed: a letter, then letters, digits, - and _, " +
               "but not none.");
  }
  if (std::visit([](const auto& factory) { return !factory; }, make)) {
    refuse("with_policy", name, "the factory is empty.");
  }
  Policy policy{std::move(make)};
  for (const auto& [parameter, fallback] : defaults) {
    const std::string key = "policy." + name + '.' + excerpt(parameter);
    // A table with `value` or `origin` is read as one annotated setting.
    if (!is_plain_name(parameter) || same_name(parameter, "value") ||
        same_name(parameter, "origin") || policy.parameters.contains(folded(parameter))) {
      refuse("with_policy", key, "a scenario could not set this parameter. Choose another name.");
    }
    policy.parameters[folded(parameter)] = {parameter, fallback, rule_for(fallback, key)};
  }
  by_name_.insert_or_assign(folded(name), std::move(policy));
}

const Policies::Declared* Policies::find(const Key& key, std::string_view source) const {
  const auto policy = by_name_.find(policy_in(key));
  if (policy == by_name_.end()) return nullptr;
  const auto& parameters = policy->second.parameters;
  const auto found = parameters.find(parameter_in(key));
  if (found != parameters.end()) return &found->second;
  const std::vector<std::string> names = names_in(parameters);
  refuse(source, key.text(),
         "unknown key." + did_you_mean(nearest(parameter_in(key), names)) + " The policy takes " +
             (names.empty() ? "no parameters" : listed(names, "and")) + '.');
}

const Policies::Declared& Policies::known(const Key& key, std::string_view source) const {
  const Declared* declared = find(key, source);
  if (declared == nullptr) refuse(source, key.text(), missing(policy_in(key)));
  return *declared;
}

void Policies::check(const Entry& entry) const {
  if (find(entry.key, entry.source) != nullptr) std::ignore = read(entry);
}

const Rule& Policies::known_rule(const Key& key, std::string_view source) const {
  return known(key, source).rule;
}

const Value& Policies::default_of(const Key& key, std::string_view source) const {
  return known(key, source).fallback;
}

Parsed Policies::read(const Entry& entry) const {
  const Rule& rule = known_rule(entry.key, entry.source);
  try {
    return read_value(rule, entry.written);
  } catch (const InputError& error) {
    refuse(entry.source, entry.key.text(), error.what());
  }
}

std::string Policies::missing(const std::string& name) const {
  const std::vector<std::string> names = names_in(by_name_);
  const std::string why = "no policy named " + shown(name) + " is loaded.";
  if (!names.empty()) {
    return why + did_you_mean(nearest(name, names)) + " Loaded: " + listed(names, "and") + '.';
  }
  return why + " A scenario never loads code: give --plugin FILE.py, or call with_policy.";
}

template <class Kind>
void Policies::choose(PolicyChoice<Kind>& choice, const Section& section,
                      const Stack& stack) const {
  if (!choice.chosen()) return;
  const std::string_view key = kPolicyKinds.at(Make(choice.make).index()).key;
  const auto found = by_name_.find(folded(choice.name));
  if (found == by_name_.end()) section.refuse(key, missing(choice.name));
  const auto& [name, policy] = *found;
  const auto* make = std::get_if<decltype(choice.make)>(&policy.make);
  if (make == nullptr) {
    const PolicyKind& kind = kPolicyKinds.at(policy.make.index());
    section.refuse(key, name + " is " + std::string(kind.noun) + ". Set " + kind.setting() + '.');
  }
  choice.make = *make;
  choice.label = section.prefix + std::string(key) + ' ' + name;
  for (const auto& [parameter, declared] : policy.parameters) {
    const Entry* entry = stack.policy_entry(dotted(name, parameter));
    choice.parameters[declared.name] =
        entry == nullptr ? declared.fallback : to_parameter(declared.rule, read(*entry));
  }
}

void Policies::bind(Config& config, const Stack& stack) const {
  std::set<std::string> chosen;
  // Whether a key says which policy of each kind to use, be it none.
  std::array<bool, kPolicyKinds.size()> decided{};
  const auto take = [&](auto& choice, const Section& section) {
    const std::size_t kind = Make(choice.make).index();
    choose(choice, section, stack);
    chosen.insert(folded(choice.name));
    decided.at(kind) |= choice.chosen() || section.sets(kPolicyKinds.at(kind).key);
  };
  for (HostConfig* host : {&config.host, &config.mirror}) {
    for (NicConfig& nic : host->nics) take(nic.policy, nic);
    take(host->qdisc.policy, host->qdisc);
    take(host->kernel.tcp_policy, host->kernel);
  }
  take(config.control.policy, config.control);
  for (const auto& [name, policy] : by_name_) {
    if (decided.at(policy.make.index())) continue;
    config.warnings.push_back("policy " + name + " is loaded but not used: set " +
                              kPolicyKinds.at(policy.make.index()).setting() +
                              " to its name, or to none for the baseline");
  }
  for (const auto& [entry, by_profile, rank] : stack.policy_entries()) {
    const bool loaded = find(entry->key, entry->source) != nullptr;
    if (by_profile || chosen.contains(policy_in(entry->key))) continue;
    if (stack.policy_entry(entry->key.name) != entry) continue;
    config.warnings.push_back(
        "policy." + entry->key.name + " has no effect: " +
        (loaded ? "none of nic.policy, qdisc.policy, kernel.tcp_policy and control.policy names it"
                : "no such policy is loaded"));
  }
}

}  // namespace nicsim::scenario
