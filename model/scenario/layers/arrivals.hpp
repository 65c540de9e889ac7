// The arrivals that a scenario has been given for its streams.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "config/config.hpp"

namespace nicsim::scenario {

class GivenArrivals {
 public:
  /// An empty `stream` means all of them. Throws InputError.
  void add(const std::string& stream, Arrivals arrivals);
  /// Gives each stream whose pattern is `array` its own.
  void bind(Config& config) const;

 private:
  struct Checked {
    std::shared_ptr<const Arrivals> arrivals;
    int flows = 0;
    int least_payload = 0;
    int most_payload = 0;
  };

  std::map<std::string, Checked> by_stream_;  ///< Folded.
};

}  // namespace nicsim::scenario
