// Each figure is a ratio of two sums, whose error follows from the scatter of the run's batches.
// scripts/check_precision.py measures how often the margins hold.
#include "report/precision.hpp"

#include <cmath>

#include "report/batches.hpp"
#include "report/statistics.hpp"

namespace nicsim {
namespace {

constexpr double kConfidence = 0.95;
/// A smaller loss or load is judged against this. A loss near zero would otherwise never settle.
constexpr double kLeastShare = 0.01;

/// `sums` gives the denominator and the numerator up to the end of a batch.
std::vector<Point> batches_of(const std::vector<Totals>& totals, const auto& sums) {
  std::vector<Point> batches;
  for (std::size_t i = 1; i < totals.size(); ++i) {
    const Point from = sums(totals[i - 1]);
    const Point to = sums(totals[i]);
    batches.push_back({to.x - from.x, to.y - from.y});
  }
  return batches;
}

/// A longer run would be more like the second half, so the distance to that counts too. It covers a
/// start-up, a drift, batches that are alike, and the luck of stopping when the scatter is low.
double reach_of(std::span<const Point> batches) {
  const Estimate whole = ratio_of(batches);
  const Estimate late = ratio_of(batches.last(batches.size() / 2));
  return whole.reach(kConfidence) + std::abs(late.value - whole.value);
}

double ratio_margin(const std::vector<Totals>& totals, double least, const auto& sums) {
  const std::vector<Point> batches = batches_of(totals, sums);
  const double scale = std::max(ratio_of(batches).value, least);
  return scale > 0 ? reach_of(batches) / scale : Margin::kUnknown;
}

/// Woodruff's method: the doubt about the share of messages below the quantile, turned into time by
/// the whole run's distribution. Unlike the batches' own quantiles, it sees a cliff close by.
Margin quantile_margin(std::string_view key, double share, const std::vector<Totals>& totals,
                       const Histogram& latency) {
  const Duration value = latency.quantile(share);
  const std::vector<Point> batches = batches_of(
      totals, [&](const Totals& t) { return Point{t.latency.bins.back(), count_below(t, value)}; });
  // The batches' bins are coarse, and can hide even the scatter of independent messages.
  const double by_chance =
      2 * std::sqrt(share * (1 - share) / static_cast<double>(latency.count()));
  if (share + by_chance >= 1 || share - by_chance <= 0) return {key};
  const double reach = std::max(reach_of(batches), by_chance);
  const Duration above = share + reach < 1 ? latency.quantile(share + reach) : latency.max();
  const Duration below = share - reach > 0 ? latency.quantile(share - reach) : latency.min();
  const Duration further = std::max(above - value, value - below);
  return {key, to_us(further) / to_us(std::max<Duration>(value, 1ns)), reach / (1 - share)};
}

Margin widest(std::initializer_list<Margin> margins) {
  return std::ranges::max(margins, {}, &Margin::share);
}

Margin rates_margin(const std::vector<Totals>& totals) {
  using T = const Totals&;
  const auto delivered = [](T t) { return Point{t.seconds, t.delivered}; };
  const auto lost = [](T t) { return Point{t.offered, t.dropped}; };
  const auto busy = [](T t) { return Point{t.seconds, t.seconds - t.idle_seconds}; };
  const bool loses = totals.back().dropped > totals.front().dropped;
  return widest({{"delivered_pps", ratio_margin(totals, 0, delivered)},
                 {"loss_pct", loses ? ratio_margin(totals, kLeastShare, lost) : 0},
                 {"cpu_busy_pct", ratio_margin(totals, kLeastShare, busy)}});
}

Margin mean_margin(const std::vector<Totals>& totals) {
  constexpr double kLeastUs = 1e-3;
  const auto mean = [](const Totals& t) { return Point{t.delivered, t.latency_us}; };
  return {"latency_us.mean", ratio_margin(totals, kLeastUs, mean)};
}

/// Batches that each hold as many stalls look alike, though the run may end just before one more.
Margin cycle_margin(const Measurement& m) {
  Duration longest{};
  const auto note = [&](Duration pause, Duration period) {
    if (pause > 0s) longest = std::max(longest, period);
  };
  const auto on_host = [&](const HostConfig& host) {
    note(host.cpu.stall.length, host.cpu.stall.every);
    for (const AppConfig& app : host.apps) {
      note(app.stall.length, app.stall.every);
      note(app.cpu_quota, app.cpu_period);
    }
  };
  on_host(m.config.host);
  if (m.config.peer.model == PeerModel::mirror) on_host(m.config.mirror);
  for (const TrafficConfig& each : m.config.traffic) {
    note(each.off_time, each.on_time + each.off_time);
  }
  return {"the effect of the slowest cycle", to_seconds(longest) / to_seconds(m.span)};
}

}  // namespace

Margin Precision::worst() const { return widest({rates, latency[0], latency[1], latency[2]}); }

bool Precision::is_final(double wanted) const {
  // Where the distribution is smooth, a quantile is about as precise as its rank.
  constexpr double kStep = 10;
  return rates.share <= wanted && std::ranges::all_of(latency, [&](const Margin& margin) {
           return margin.share <= wanted || kStep * margin.rank_share <= wanted;
         });
}

Precision precision_of(const Measurement& m) {
  const std::vector<Totals> totals = totals_of(m);
  if (m.total.latency.count() == 0 || totals.size() <= History::kBatches / 2) {
    return {.rates = {"delivered_pps"}};
  }
  return {widest({rates_margin(totals), cycle_margin(m)}),
          {mean_margin(totals), quantile_margin("latency_us.p50", 0.5, totals, m.total.latency),
           quantile_margin("latency_us.p99", 0.99, totals, m.total.latency)}};
}

}  // namespace nicsim
