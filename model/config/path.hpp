#pragma once

#include "config/nic.hpp"

namespace nicsim {

struct PathConfig : Section {
  BitRate rate;  ///< Zero if only the link limits it.
  std::int64_t buffer = kAutoCount;
  double loss = 0;
  std::int64_t ecn_threshold = kAutoCount;

  bool gro = false;

  bool exists = false;  ///< Filled in by settle().
};

void declare(Schema& schema, PathConfig& path);

}  // namespace nicsim
