#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "nicsim/units.hpp"

namespace nicsim {

/// Durations in log-linear bins under 0.8% wide. Its size does not depend on the number of samples.
class Histogram {
 public:
  /// The bins in use, which are few enough to keep many of.
  struct Excerpt {
    std::size_t first = 0;
    std::vector<std::int64_t> bins;

    /// The samples in higher bins than that of `bound`.
    [[nodiscard]] std::int64_t count_above(Duration bound) const;
  };

  void add(Duration sample) {
    ++bins_[bin_of(static_cast<std::uint64_t>(sample.count()))];
    ++count_;
    min_ = std::min(min_, sample);
    max_ = std::max(max_, sample);
  }

  void merge(const Histogram& other);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] Duration min() const { return min_; }
  [[nodiscard]] Duration max() const { return max_; }
  /// Needs a sample.
  [[nodiscard]] Duration quantile(double share) const;
  [[nodiscard]] Excerpt excerpt() const;

 private:
  static constexpr unsigned kBits = 7;

  static std::size_t bin_of(std::uint64_t value) {
    const unsigned shift = 63U - static_cast<unsigned>(std::countl_zero((value >> kBits) | 1U));
    return (std::size_t{shift} << kBits) + (value >> shift);
  }

  std::vector<std::int64_t> bins_ = std::vector<std::int64_t>(bin_of(INT64_MAX) + 1);
  std::int64_t count_ = 0;
  Duration min_ = Duration::max();
  Duration max_{};
};

}  // namespace nicsim
