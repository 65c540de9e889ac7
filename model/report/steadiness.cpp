// Whether a longer run would give the same headline figures. Each is worked out again for parts of
// the run, and the parts are compared.
#include <algorithm>
#include <boost/format.hpp>
#include <cmath>

#include "report/batches.hpp"
#include "report/doubts.hpp"
#include "report/statistics.hpp"

namespace nicsim {
namespace {

// scripts/check_explanations.py measures how often these miss a change or warn of none.
constexpr double kChance = 0.01;
/// A longer run multiplies a trend, so a small one counts.
constexpr double kLeastDrift = 0.03;
/// Of the shift plus half a standard error, as a share of the figure.
constexpr double kMostDoubt = 0.16;

struct Headline {
  std::string_view key;
  double least_scale;  ///< A change of a smaller figure is judged against this.
  double (*between)(const Totals& from, const Totals& to);
};

constexpr auto kHeadlines = std::to_array<Headline>({
    {"delivered_pps", 0,
     [](auto& a, auto& b) { return (b.delivered - a.delivered) / (b.seconds - a.seconds); }},
    {"loss_pct", 10,
     [](auto& a, auto& b) {
       return 100 * (b.dropped - a.dropped) / std::max(b.offered - a.offered, 1.0);
     }},
    {"latency_us.p50", 0, [](auto& a, auto& b) { return quantile_us(a, b, 0.5); }},
    {"latency_us.p99", 0, [](auto& a, auto& b) { return quantile_us(a, b, 0.99); }},
    {"cpu_busy_pct", 1,
     [](auto& a, auto& b) {
       return 100 - (100 * (b.idle_seconds - a.idle_seconds) / (b.seconds - a.seconds));
     }},
    {"irqs_per_s", 10'000,
     [](auto& a, auto& b) { return (b.interrupts - a.interrupts) / (b.seconds - a.seconds); }},
});

/// From the least to the most telling.
enum class Verdict { steady, scattered, start_up, drifting };

struct Finding {
  Verdict verdict = Verdict::steady;
  std::string_view key;
  double first_half = 0;
  double second_half = 0;
};

Finding examine(const Headline& headline, const std::vector<Totals>& totals) {
  const std::size_t end = totals.size() - 1;
  const std::size_t half = end / 2;
  const auto part = [&](std::size_t from, std::size_t to) {
    return headline.between(totals[from], totals[to]);
  };
  const double whole = part(0, end);
  const double scale = std::max(whole, headline.least_scale);
  Finding finding{.key = headline.key, .first_half = part(0, half), .second_half = part(half, end)};
  if (scale == 0) return finding;

  // A longer run would be more like the second half.
  const double shift = finding.second_half - whole;
  const double size = std::abs(shift);
  std::vector<Point> late;
  for (std::size_t i = half; i < end; ++i) {
    late.push_back({static_cast<double>(i), std::copysign(1.0, shift) * part(i, i + 1)});
  }
  const Estimate slope = slope_of(late, late.size());
  if (size > kLeastDrift * scale && slope.surely_above(0, kChance) &&
      slope.value * static_cast<double>(end) > size) {
    finding.verdict = Verdict::drifting;
    return finding;
  }

  // Overlapping batches of half the run, which a timer's period disturbs less than short ones.
  double squares = 0;
  for (std::size_t i = 0; i + half <= end; ++i) squares += std::pow(part(i, i + half) - whole, 2);
  const double error = std::sqrt(squares / static_cast<double>(end - half + 1));
  if (size + (error / 2) <= kMostDoubt * scale) return finding;

  for (Point& point : late) point.x = 1;
  const bool settles = ratio_of(late).surely_above(std::copysign(whole, shift), kChance);
  const bool began_so = (finding.second_half - part(0, 2)) / shift > 1;
  finding.verdict = settles && began_so ? Verdict::start_up : Verdict::scattered;
  return finding;
}

std::string figure(double value) {
  return (boost::format(value >= 100 ? "%.0f" : "%.3g") % value).str();
}

Doubt unsteady_among(std::span<const Headline> headlines, const Measurement& m) {
  const std::vector<Totals> totals = totals_of(m);
  if (totals.size() <= History::kBatches) return {};
  Finding worst;
  for (const Headline& headline : headlines) {
    const Finding finding = examine(headline, totals);
    if (finding.verdict > worst.verdict) worst = finding;
  }
  const std::string halves = std::string(worst.key) + " is " + figure(worst.first_half) +
                             " in the first half of the run and " + figure(worst.second_half) +
                             " in the second";
  switch (worst.verdict) {
    case Verdict::steady:
      break;
    case Verdict::scattered:
      return "the run is too short for a steady figure: " + std::string(worst.key) +
             " differs widely between its parts; lengthen duration";
    case Verdict::start_up:
      return "the start-up is still in the figures: " + halves + "; lengthen warmup";
    case Verdict::drifting:
      return "the run reaches no steady state: " + halves +
             ", and still changes at the end; lengthen warmup";
  }
  return {};
}

}  // namespace

Doubt unsteady_figure(const Measurement& m) { return unsteady_among(kHeadlines, m); }

Doubt unsteady_rate(const Measurement& m) {
  return unsteady_among(std::span(kHeadlines).first(1), m);
}

}  // namespace nicsim
