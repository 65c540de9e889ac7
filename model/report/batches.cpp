#include "report/batches.hpp"

#include <cmath>
#include <numeric>

namespace nicsim {

std::vector<Totals> totals_of(const Measurement& m) {
  const Histogram::Excerpt all = m.total.latency.excerpt();
  std::vector<Totals> batches;
  for (std::size_t i = 0; i < m.moments.size(); i += History::kMomentsInBatch) {
    const Moment& moment = m.moments[i];
    Totals totals{.seconds = to_seconds(moment.at - Time{}),
                  .interrupts = static_cast<double>(moment.interrupts),
                  .idle_seconds = to_seconds(moment.idle),
                  .latency = {all.first, std::vector<float>(all.bins.size())}};
    std::vector<float>& bins = totals.latency.bins;
    for (const Progress& stream : moment.streams) {
      totals.offered += static_cast<double>(stream.counts.offered);
      totals.delivered += static_cast<double>(stream.counts.delivered);
      totals.dropped += static_cast<double>(stream.counts.dropped);
      totals.latency_us += stream.latency_us;
      for (std::size_t bin = 0; bin < stream.latency.bins.size(); ++bin) {
        bins[stream.latency.first - all.first + bin] += stream.latency.bins[bin];
      }
    }
    std::partial_sum(bins.begin(), bins.end(), bins.begin());
    batches.push_back(std::move(totals));
  }
  return batches;
}

double quantile_us(const Totals& from, const Totals& to, double share) {
  const auto up_to = [&](std::size_t bin) {
    return static_cast<double>(to.latency.bins[bin] - from.latency.bins[bin]);
  };
  const std::size_t bins = to.latency.bins.size();
  if (bins == 0 || up_to(bins - 1) == 0) return 0;
  const double rank = share * up_to(bins - 1);
  std::size_t bin = 0;
  while (up_to(bin) < rank) ++bin;
  const auto start_us = [&](std::size_t of) {
    return to_us(Histogram::start_of((to.latency.first + of) * Histogram::Excerpt::kWidth));
  };
  const double below = bin == 0 ? 0 : up_to(bin - 1);
  return std::lerp(start_us(bin), start_us(bin + 1), (rank - below) / (up_to(bin) - below));
}

double count_below(const Totals& totals, Duration latency) {
  const Histogram::Excerpt& excerpt = totals.latency;
  const auto start = [&](std::size_t bin) {
    return Histogram::start_of((excerpt.first + bin) * Histogram::Excerpt::kWidth);
  };
  std::size_t bin = 0;
  while (start(bin + 1) <= latency) ++bin;
  return std::lerp(bin == 0 ? 0.0 : double{excerpt.bins[bin - 1]}, double{excerpt.bins[bin]},
                   to_us(latency - start(bin)) / to_us(start(bin + 1) - start(bin)));
}

}  // namespace nicsim
