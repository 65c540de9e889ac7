#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "nicsim/scenario.hpp"

namespace nicsim {

/// How long a message takes between two hosts of one kind, by its size: half the mean round trip of
/// a TCP ping-pong. It is what a simulator without packets needs to know of a host.
struct MessageCurve {
  /// A message takes `latency_s + size / bytes_per_s`, and holds its links for the second part.
  struct Piece {
    std::int64_t above = 0;  ///< It is for larger sizes than this, up to the next piece's.
    double latency_s = 0;
    double bytes_per_s = 0;
  };

  std::vector<Piece> pieces;  ///< In order of size. The first is for empty messages too.
  double link_bytes_per_s = 0;
  double clock_hz = 0;
  int cores = 0;
  /// Which of the scenario's settings were replaced, and reasons to doubt the curve.
  std::vector<std::string> warnings;

  [[nodiscard]] const Piece& at(double size) const;
};

struct CurveOptions {
  /// What the curve's reader adds to each message. The pieces' sizes then include it.
  int envelope_bytes = 0;
  /// Called every few milliseconds of work with the share done. Throw from it to stop.
  std::function<void(double)> progress;
};

/// Simulates some hundreds of ping-pongs, which takes a few seconds. Throws InputError.
MessageCurve measure_curve(const Scenario& scenario, const CurveOptions& options = {});

}  // namespace nicsim
