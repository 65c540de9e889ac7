#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "nicsim/error.hpp"

namespace nicsim {

/// What every table of a scenario has: a name, and a record of who set which key.
struct Section {
  struct Given {
    std::string source;  ///< "web.toml:12", "--set", "fit.csv row 3"
    bool by_profile = false;
    int layer = 0;  ///< Rises with precedence, to choose between two keys that say one thing.
  };

  std::string name;    ///< Of a named table; otherwise the table's own, such as "nic".
  std::string prefix;  ///< What a user writes before a key: "nic.", "peer.nic.eth1." or "".
  std::string file;    ///< The scenario, to blame when a default is at fault.
  std::map<std::string, Given, std::less<>> given;

  /// Whether the user set this key, rather than a profile or a default.
  [[nodiscard]] bool sets(std::string_view key) const {
    const auto found = given.find(key);
    return found != given.end() && !found->second.by_profile;
  }

  [[noreturn]] void refuse(std::string_view key, const std::string& why) const {
    const auto found = given.find(key);
    const std::string& source = found == given.end() ? file : found->second.source;
    throw InputError(source + ": " + prefix + std::string(key) + ": " + why);
  }
};

}  // namespace nicsim
