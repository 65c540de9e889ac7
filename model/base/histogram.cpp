#include "base/histogram.hpp"

#include "base/duration.hpp"

namespace nicsim {

void Histogram::widen(Duration least, Duration most) {
  min_ = std::min(min_, least);
  max_ = std::max(max_, most);
  const std::size_t first = bin_of(min_) >> kBits << kBits;
  if (!bins_.empty()) bins_.insert(bins_.begin(), first_ - first, 0);
  first_ = first;
  bins_.resize((((bin_of(max_) >> kBits) + 1) << kBits) - first);
}

void Histogram::merge(const Histogram& other) {
  if (other.count_ == 0) return;
  widen(other.min_, other.max_);
  const std::size_t offset = other.first_ - first_;
  for (std::size_t i = 0; i < other.bins_.size(); ++i) bins_[offset + i] += other.bins_[i];
  count_ += other.count_;
}

Duration Histogram::quantile(double share) const {
  const auto samples_in = [&](std::size_t bin) { return static_cast<double>(bins_[bin - first_]); };
  double rank = share * static_cast<double>(count_);
  std::size_t bin = bin_of(min_);
  const std::size_t last = bin_of(max_);
  for (; bin < last && rank > samples_in(bin); ++bin) rank -= samples_in(bin);
  const Duration low = std::max(start_of(bin), min_);
  const Duration high = bin < last ? start_of(bin + 1) - Duration{1} : max_;
  return low + scaled(high - low, rank / samples_in(bin));
}

Histogram::Excerpt Histogram::excerpt() const {
  if (count_ == 0) return {};
  const std::size_t first = bin_of(min_);
  const std::size_t last = bin_of(max_);
  Excerpt excerpt{.first = first / Excerpt::kWidth};
  excerpt.bins.resize((last / Excerpt::kWidth) - excerpt.first + 1);
  for (std::size_t bin = first; bin <= last; ++bin) {
    excerpt.bins[(bin / Excerpt::kWidth) - excerpt.first] +=
        static_cast<float>(bins_[bin - first_]);
  }
  return excerpt;
}

}  // namespace nicsim
