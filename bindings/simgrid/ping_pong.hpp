// A scenario's host and its mirror, exchanging TCP messages of one size.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {

class PingPong {
 public:
  /// `on_step` is called now and then during a measurement.
  PingPong(const Scenario& scenario, std::function<void()> on_step);

  /// Half the mean round trip. Nothing if the model loses a message of this size. Near a step the
  /// exchange can stay in one of two rhythms for many rounds, so it must be timed `patiently`.
  [[nodiscard]] std::optional<double> one_way_s(int size, bool patiently) const;
  /// The rate of a stream of large messages.
  [[nodiscard]] double stream_bytes_per_s() const;

  [[nodiscard]] const HostConfig& host() const { return config_.host; }
  [[nodiscard]] const NicConfig& nic() const;
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Config config_;
  std::vector<std::string> warnings_;
  std::function<void()> on_step_;
};

}  // namespace nicsim
