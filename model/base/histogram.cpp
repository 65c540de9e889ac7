#include "base/histogram.hpp"

#include <numeric>
#include <span>

#include "base/duration.hpp"

namespace nicsim {

void Histogram::merge(const Histogram& other) {
  for (std::size_t i = 0; i < bins_.size(); ++i) bins_[i] += other.bins_[i];
  count_ += other.count_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Duration Histogram::quantile(double share) const {
  double rank = share * static_cast<double>(count_);
  std::size_t bin = bin_of(static_cast<std::uint64_t>(min_.count()));
  const std::size_t last = bin_of(static_cast<std::uint64_t>(max_.count()));
  for (; bin < last && rank > static_cast<double>(bins_[bin]); ++bin) {
    rank -= static_cast<double>(bins_[bin]);
  }
  const std::size_t shift = std::max<std::size_t>(bin >> kBits, 1) - 1;
  const Duration start{static_cast<std::int64_t>((bin - (shift << kBits)) << shift)};
  const Duration low = std::max(start, min_);
  const Duration high = std::min(start + Duration{(1LL << shift) - 1}, max_);
  return low + scaled(high - low, rank / static_cast<double>(bins_[bin]));
}

Histogram::Excerpt Histogram::excerpt() const {
  if (count_ == 0) return {};
  const std::size_t first = bin_of(static_cast<std::uint64_t>(min_.count()));
  const std::size_t last = bin_of(static_cast<std::uint64_t>(max_.count()));
  const auto used = std::span(bins_).subspan(first, last + 1 - first);
  return {first, {used.begin(), used.end()}};
}

std::int64_t Histogram::Excerpt::count_above(Duration bound) const {
  const std::size_t from = bin_of(static_cast<std::uint64_t>(bound.count())) + 1;
  const auto above = std::span(bins).subspan(std::clamp(from, first, first + bins.size()) - first);
  return std::reduce(above.begin(), above.end());
}

}  // namespace nicsim
