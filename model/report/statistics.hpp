// The method of batch means: neighbouring samples of a run are alike, but long batches nearly are
// not.
#pragma once

#include <span>

namespace nicsim {

/// A figure, and the standard error that the scatter of its batches gives it.
struct Estimate {
  double value = 0;
  double error = 0;
  int freedom = 0;  ///< The degrees of freedom of `error`.

  /// Half the width of Student's interval. Infinite without a degree of freedom.
  [[nodiscard]] double reach(double confidence) const;
  /// Student's one-sided test: noise alone puts it so far above `bound` less often than `chance`.
  [[nodiscard]] bool surely_above(double bound, double chance) const;
  [[nodiscard]] bool surely_below(double bound, double chance) const {
    return Estimate{-value, error, freedom}.surely_above(-bound, chance);
  }
};

struct Point {
  double x = 0;
  double y = 0;
};

Point mean_of(std::span<const Point> points);
/// Of the least-squares line through the means of so many batches of the points.
Estimate slope_of(std::span<const Point> points, std::size_t batches);
/// The sum of y over the sum of x, where each point is a batch.
Estimate ratio_of(std::span<const Point> batches);

}  // namespace nicsim
