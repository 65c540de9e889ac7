// Reading one scenario or profile file.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nicsim/scenario.hpp"
#include "scenario/layers/files.hpp"
#include "scenario/layers/layer.hpp"
#include "scenario/syntax/toml.hpp"

namespace nicsim::scenario {

struct Document {
  struct Axis {
    Key key;
    ValueList values;
    std::string source;
  };
  struct Base {
    std::string path_or_name;
    std::string source;
  };

  std::shared_ptr<const Layer> layer;
  std::optional<Base> base;
  std::vector<Axis> sweep;
  std::vector<FitEntry> fit;
  std::vector<Event> events;
};

/// Checks every key and value, chosen or not. Throws InputError.
Document read_document(std::string_view bytes, Role role, const std::string& source,
                       const Directory& directory);

/// The TOML in a file's bytes. Throws InputError.
Node parse_file(std::string_view bytes, const std::string& source);

}  // namespace nicsim::scenario
