// What steers a run: a controller, and which keys it or an event may change.
#pragma once

#include "config/policy.hpp"
#include "config/schema.hpp"
#include "config/section.hpp"

namespace nicsim {

struct Config;

struct ControlConfig : Section {
  PolicyChoice<Controller> policy;
  Duration period{};
};

void declare(Schema& schema, ControlConfig& control);

/// The work that some changes need, beyond what a comparison of the settings shows.
struct Effects {
  bool steering = false;  ///< Each flow's queue and CPU must be worked out again.
  bool qdisc = false;
  bool traffic = false;

  /// Takes a key in its proper spelling. Throws InputError if no run can change it.
  void add(const std::string& key, const std::string& source);
};

/// Refuses a change that would need a host to be built anew.
void check_change(const Config& before, const Config& after, const std::string& source);

}  // namespace nicsim
