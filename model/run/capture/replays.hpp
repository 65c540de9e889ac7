// The captures of one run, and what the user should know of how they were replayed.
#pragma once

#include <map>

#include "nicsim/scenario.hpp"
#include "run/capture/replay.hpp"

namespace nicsim::capture {

class Replays {
 public:
  /// Raises each of its automatic MTUs to what its captures need. Throws InputError.
  Config config_of(Scenario& scenario);

  /// A stream's frames from the start. Throws InputError.
  Recording open(const Config& config, const TrafficConfig& traffic);

  [[nodiscard]] std::vector<std::string> warnings(const Config& config, Time now) const;

 private:
  struct Stream {
    std::optional<Survey> survey;
    bool raised_mtu = false;
    std::shared_ptr<Replay> first;  ///< Later ones only count what a slow sender left unsent.
  };

  Stream& surveyed(const TrafficConfig& traffic, int stated_mtu);

  std::map<std::string, Stream> by_prefix_;
};

}  // namespace nicsim::capture
