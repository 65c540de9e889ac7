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
    /// Of the histogram's bins in each of these, since a run keeps many excerpts.
    static constexpr std::size_t kWidth = 4;

    std::size_t first = 0;
    std::vector<float> bins;
  };

  void add(Duration sample) {
    if (sample < min_ || sample > max_) [[unlikely]]
      widen(sample, sample);
    ++bins_[bin_of(sample) - first_];
    ++count_;
  }

  void merge(const Histogram& other);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] Duration min() const { return min_; }
  [[nodiscard]] Duration max() const { return max_; }
  /// Needs a sample.
  [[nodiscard]] Duration quantile(double share) const;
  [[nodiscard]] Excerpt excerpt() const;
  static Duration start_of(std::size_t bin) {
    const std::size_t shift = std::max<std::size_t>(bin >> kBits, 1) - 1;
    return Duration{static_cast<std::int64_t>((bin - (shift << kBits)) << shift)};
  }

 private:
  static constexpr unsigned kBits = 7;

  /// A double's exponent and leading bits are such a bin, and are had sooner than by counting
  /// zeros.
  static std::size_t bin_of(Duration sample) {
    constexpr std::int64_t kOctave = 1 << kBits;
    constexpr auto leading_bits = [](std::int64_t value) {
      return std::bit_cast<std::uint64_t>(static_cast<double>(value)) >> (52 - kBits);
    };
    if (sample.count() < kOctave) [[unlikely]]
      return sample.count();
    return leading_bits(sample.count()) - leading_bits(kOctave) + kOctave;
  }

  [[gnu::noinline]] void widen(Duration least, Duration most);

  std::vector<std::int64_t> bins_;  ///< The octaves in use, so that a short interval's is small.
  std::size_t first_ = 0;
  std::int64_t count_ = 0;
  Duration min_ = Duration::max();
  Duration max_{};
};

}  // namespace nicsim
