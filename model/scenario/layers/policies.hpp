// The policies that a scenario has been given, and the keys that choose and set them.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "config/config.hpp"
#include "scenario/layers/precedence.hpp"

namespace nicsim::scenario {

class Policies {
 public:
  using Make =
      std::variant<MakeModerationPolicy, MakeQdiscPolicy, MakeCongestionPolicy, MakeController>;

  /// Replaces any of the same name. Throws InputError.
  void add(const std::string& name, Make make, const PolicyParameters& defaults);

  /// Refuses an entry of [policy] that its policy would not take, if that is loaded.
  void check(const Entry& entry) const;
  // These three throw InputError if the policy is not loaded, or has no such parameter.
  [[nodiscard]] const Rule& known_rule(const Key& key, std::string_view source) const;
  [[nodiscard]] Parsed read(const Entry& entry) const;
  [[nodiscard]] const Value& default_of(const Key& key, std::string_view source) const;

  /// Gives each table that names a policy its factory and parameters.
  void bind(Config& config, const Stack& stack) const;

 private:
  struct Declared {
    std::string name;  ///< As the policy spells it.
    Value fallback;
    Rule rule;
  };
  struct Policy {
    Make make;
    std::map<std::string, Declared> parameters;  ///< By folded name.
  };

  [[nodiscard]] const Declared* find(const Key& key, std::string_view source) const;
  [[nodiscard]] const Declared& known(const Key& key, std::string_view source) const;
  [[nodiscard]] std::string missing(const std::string& name) const;
  template <class Kind>
  void choose(PolicyChoice<Kind>& choice, const Section& section, const Stack& stack) const;

  std::map<std::string, Policy> by_name_;  ///< Folded.
};

}  // namespace nicsim::scenario
