// Scenarios, profiles and `--set`: encodings, TOML, keys, values, layers and the rules between
// keys. Only InputError may escape, and what is accepted must survive a snapshot.
#include "nicsim/scenario.hpp"

#include <cstdlib>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "entry.h"
#include "scenario/layers/document.hpp"

namespace nicsim::scenario {
namespace {

/// A profile's name is opened as a file. Plain names keep that within the working directory.
bool is_plain_name(std::string_view name) { return name.find_first_of("/\\") == std::string::npos; }

void examine(const Scenario& scenario) {
  for (const SweepAxis& axis : scenario.sweep()) static_cast<void>(scenario.quantity(axis.key));
  const auto warnings = scenario.check();
  try {
    if (Scenario::restore(scenario.snapshot()).check() != warnings) std::abort();
  } catch (const InputError&) {
    std::abort();
  }
}

void as_scenario(std::string_view text) {
  const Document document = read_document(text, Role::scenario, "scenario", {});
  const Entry* profile = document.layer->find("profile");
  if (profile == nullptr || is_plain_name(std::get<std::string>(profile->parsed))) {
    examine(Scenario::parse(text));
  }
}

void as_profile(std::string_view text) { read_document(text, Role::profile, "profile", {}); }

/// A `KEY=VALUE` on each line.
void as_overrides(std::string_view text) {
  static const Scenario kEmpty = Scenario::parse(R"(profile = "")");
  Scenario scenario = kEmpty;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string::npos;
       text.remove_prefix(end + 1)) {
    const std::string_view line = text.substr(0, end);
    const std::string key = scenario.canonical_key(line.substr(0, line.find('=')));
    if (key == "profile" && !is_plain_name(line)) return;
    scenario = scenario.with(key, std::string(line.substr(line.find('=') + 1)));
    static_cast<void>(scenario.value(key));
    static_cast<void>(scenario.quantity(key));
  }
  examine(scenario);
}

}  // namespace
}  // namespace nicsim::scenario

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace nicsim::scenario;
  if (size == 0) return 0;
  // The first byte chooses the reader.
  const auto read = data[0] == '=' ? as_overrides : data[0] == 'p' ? as_profile : as_scenario;
  try {
    read({reinterpret_cast<const char*>(data) + 1, size - 1});
  } catch (const nicsim::InputError& error) {
    if (*error.what() == '\0') std::abort();
  }
  return 0;
}
