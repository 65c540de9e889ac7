#include "base/histogram.hpp"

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
  const Duration low = std::max(start_of(bin), min_);
  const Duration high = bin < last ? start_of(bin + 1) - Duration{1} : max_;
  return low + scaled(high - low, rank / static_cast<double>(bins_[bin]));
}

Histogram::Excerpt Histogram::excerpt() const {
  if (count_ == 0) return {};
  const std::size_t first = bin_of(static_cast<std::uint64_t>(min_.count()));
  const std::size_t last = bin_of(static_cast<std::uint64_t>(max_.count()));
  Excerpt excerpt{.first = first / Excerpt::kWidth};
  excerpt.bins.resize((last / Excerpt::kWidth) - excerpt.first + 1);
  for (std::size_t bin = first; bin <= last; ++bin) {
    excerpt.bins[(bin / Excerpt::kWidth) - excerpt.first] += static_cast<float>(bins_[bin]);
  }
  return excerpt;
}

}  // namespace nicsim
