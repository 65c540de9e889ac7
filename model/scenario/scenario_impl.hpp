#pragma once

#include <memory>
#include <string>
#include <vector>

#include "nicsim/scenario.hpp"
#include "scenario/layers/arrivals.hpp"
#include "scenario/layers/files.hpp"
#include "scenario/layers/policies.hpp"
#include "scenario/layers/precedence.hpp"

namespace nicsim {

namespace scenario {

/// What a scenario's file gives besides its settings. Overrides never change it.
struct Plan {
  std::string source;
  Directory directory;
  std::vector<SweepAxis> sweep;
  std::vector<FitEntry> fit;
  std::vector<Event> events;
};

}  // namespace scenario

struct Scenario::Impl {
  std::shared_ptr<const scenario::Plan> plan;
  scenario::Layers layers;
  /// Whether the profile's last layer holds what with_profile_value() set.
  bool profile_edited = false;
  scenario::Policies policies;
  scenario::GivenArrivals arrivals;

  static Impl read(std::string_view bytes, const scenario::File& file,
                   const scenario::Directory& directory, const std::string& profile);
};

}  // namespace nicsim
