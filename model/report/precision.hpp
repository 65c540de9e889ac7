// How far the headline figures may lie from those of a much longer run, with 95% confidence.
#pragma once

#include <array>
#include <limits>
#include <string_view>

#include "host/measurement.hpp"

namespace nicsim {

struct Margin {
  static constexpr double kUnknown = std::numeric_limits<double>::infinity();

  std::string_view key;
  double share = kUnknown;  ///< Of the figure.
  /// For a quantile: the doubt about its rank, as a share of the messages that are slower.
  double rank_share = kUnknown;
};

struct Precision {
  Margin rates;  ///< The widest of the delivered rate, the loss, the CPU's load and any cycle.
  std::array<Margin, 3> latency;

  [[nodiscard]] Margin worst() const;
  /// Whether each figure is that precise, or is a quantile that lies at a step in the distribution.
  /// One message moves such a quantile far, so a longer run is unlikely to help.
  [[nodiscard]] bool is_final(double wanted) const;
};

Precision precision_of(const Measurement& m);

}  // namespace nicsim
