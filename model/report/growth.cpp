#include "report/growth.hpp"

#include <cmath>

#include "report/statistics.hpp"

namespace nicsim {
namespace {

constexpr std::size_t kTrendBatches = 8;
constexpr double kTrendChance = 0.001;
/// Counts are whole, so a smaller rise can look certain and mean nothing.
constexpr double kLeastRise = 3;

/// Messages against seconds.
struct Pile {
  std::vector<Point> waiting;
  std::vector<Point> due;

  void add(const Pile& other) {
    waiting.resize(other.waiting.size());
    due.resize(other.due.size());
    for (std::size_t i = 0; i < due.size(); ++i) {
      waiting[i] = {other.waiting[i].x, waiting[i].y + other.waiting[i].y};
      due[i] = {other.due[i].x, due[i].y + other.due[i].y};
    }
  }
};

Pile pile_of(const Measurement& m, std::size_t stream) {
  Pile pile;
  for (const Moment& moment : m.moments) {
    const Progress& progress = moment.streams[stream];
    const double seconds = to_seconds(moment.at - m.moments.front().at);
    pile.waiting.push_back({seconds, progress.waiting() + progress.overdue});
    pile.due.push_back({seconds, static_cast<double>(progress.counts.offered) + progress.overdue});
  }
  return pile;
}

/// Whether the last quarter rises at under half of `slope`, by more than a random walk would.
bool levels_off(std::span<const Point> points, double slope) {
  const std::span<const Point> last = points.last(points.size() / 4);
  std::vector<Point> steps;
  for (std::size_t i = 1; i < last.size(); ++i) {
    steps.push_back({last[i].x - last[i - 1].x, last[i].y - last[i - 1].y});
  }
  Estimate late = slope_of(last, kTrendBatches);
  late.error = ratio_of(steps).error;
  return late.surely_below(slope / 2, 0.02);
}

// Growth may begin late, so the last half and the last quarter are tried too. They must rise above
// all that came before, which one tooth of a saw does not.
Growth growth_of(const Pile& pile, double chance) {
  const std::span<const Point> all(pile.waiting);
  for (const std::size_t part : {1, 2, 4}) {
    const std::span<const Point> window = all.last(all.size() / part);
    if (window.size() < 4 * kTrendBatches) break;
    const double seconds = window.back().x - window.front().x;
    const Estimate slope = slope_of(window, kTrendBatches);
    if (!slope.surely_above(0, chance) || slope.value * seconds < kLeastRise) continue;
    const double level = mean_of(window.last(window.size() / 2)).y;
    const auto as_high = [&](const Point& point) { return point.y >= level; };
    if (std::ranges::any_of(all.first(all.size() - window.size()), as_high)) continue;
    if (levels_off(window, slope.value)) continue;
    const double due = pile.due.back().y - pile.due[all.size() - window.size()].y;
    return {slope.value, due / seconds};
  }
  return {};
}

}  // namespace

QueueGrowth queue_growth(const Measurement& m) {
  QueueGrowth growth{.streams = std::vector<Growth>(m.streams.size())};
  Pile all;
  double sum_per_s = 0;
  for (std::size_t i = 0; i < m.streams.size(); ++i) {
    if (m.config.traffic[i].pattern == Pattern::closed_loop) continue;
    const Pile pile = pile_of(m, i);
    growth.streams[i] = growth_of(pile, kTrendChance / static_cast<double>(m.streams.size()));
    sum_per_s += growth.streams[i].per_s;
    all.add(pile);
  }
  // Streams may share a queue that grows too slowly to show in any one of them.
  growth.total = growth_of(all, kTrendChance);
  if (growth.total.per_s == 0 && sum_per_s > 0) {
    growth.total = {sum_per_s, (all.due.back().y - all.due.front().y) / all.due.back().x};
  }
  return growth;
}

}  // namespace nicsim
