#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nicsim/scenario.hpp"
#include "scenario/layers/files.hpp"
#include "scenario/layers/layer.hpp"

namespace nicsim::scenario {

struct Profile {
  std::string name;
  std::vector<std::shared_ptr<const Layer>> layers;  ///< The deepest base first.

  [[nodiscard]] std::vector<Setting> settings() const;
};

/// Reads a profile and its bases. An empty name gives no layers. The InputError for a missing file
/// opens with `asker`.
Profile load_profile(const std::string& path_or_name, const Directory& from,
                     std::string_view asker);

/// The bundled `generic`, whatever files are about.
Profile default_profile();

}  // namespace nicsim::scenario
