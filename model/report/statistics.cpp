#include "report/statistics.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <limits>
#include <vector>

namespace nicsim {

double Estimate::reach(double confidence) const {
  if (freedom < 1) return std::numeric_limits<double>::infinity();
  // With long doubles, Boost's inverse throws as the library loads under Valgrind.
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, InDoubles> students_t(freedom);
  return error * quantile(students_t, (1 + confidence) / 2);
}

bool Estimate::surely_above(double bound, double chance) const {
  if (!(value > bound) || freedom < 1) return false;
  if (error == 0) return true;
  return cdf(boost::math::students_t(freedom), (bound - value) / error) < chance;
}

Point mean_of(std::span<const Point> points) {
  Point sum;
  for (const auto [x, y] : points) sum = {sum.x + x, sum.y + y};
  const auto count = static_cast<double>(points.size());
  return {sum.x / count, sum.y / count};
}

Estimate slope_of(std::span<const Point> points, std::size_t batches) {
  std::vector<Point> means;
  for (std::size_t i = 0; i < batches; ++i) {
    const std::size_t from = i * points.size() / batches;
    means.push_back(mean_of(points.subspan(from, ((i + 1) * points.size() / batches) - from)));
  }
  const Point centre = mean_of(means);
  double xx = 0;
  double xy = 0;
  for (const auto [x, y] : means) {
    xx += (x - centre.x) * (x - centre.x);
    xy += (x - centre.x) * (y - centre.y);
  }
  if (xx == 0) return {};
  const double slope = xy / xx;
  double squares = 0;
  for (const auto [x, y] : means) squares += std::pow(y - centre.y - (slope * (x - centre.x)), 2);
  const int freedom = static_cast<int>(batches) - 2;
  return {slope, std::sqrt(squares / freedom / xx), freedom};
}

Estimate ratio_of(std::span<const Point> batches) {
  const Point mean = mean_of(batches);
  if (mean.x == 0 || batches.size() < 2) return {};
  const double ratio = mean.y / mean.x;
  double squares = 0;
  for (const auto [x, y] : batches) squares += std::pow(y - (ratio * x), 2);
  const int freedom = static_cast<int>(batches.size()) - 1;
  return {ratio, std::sqrt(squares / freedom / (freedom + 1)) / mean.x, freedom};
}

}  // namespace nicsim
