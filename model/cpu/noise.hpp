// The scatter of CPU costs. It is applied a dozen times for each packet, so it comes from a table.
#pragma once

#include <array>
#include <numeric>

#include "base/random.hpp"
#include "nicsim/units.hpp"

namespace nicsim {

/// Log-normal factors with a mean of exactly 1, in units of 2^-32.
struct NoiseTable {
  static constexpr unsigned kBits = 10;

  NoiseTable(Random random, double cv) {
    std::array<double, 1U << kBits> drawn{};
    for (double& factor : drawn) factor = cv == 0 ? 1 : lognormal_factor(random, cv);
    const double mean = std::accumulate(drawn.begin(), drawn.end(), 0.0) / drawn.size();
    for (std::size_t i = 0; i < drawn.size(); ++i) {
      factors[i] = static_cast<std::uint64_t>(drawn[i] / mean * 0x1p32);
    }
  }

  std::array<std::uint64_t, 1U << kBits> factors{};
};

class Noise {
 public:
  Noise(const NoiseTable& table, std::uint64_t seed) : table_(table), state_(seed) { draw(); }

  /// Takes and gives at least a picosecond.
  [[gnu::always_inline]] Duration apply(Duration time) {
    __extension__ using Wide = unsigned __int128;
    const Wide product = Wide{static_cast<std::uint64_t>(time.count()) - 1} * factor_;
    draw();
    // By halves, because some CPUs are slow to shift both at once.
    const auto high = static_cast<std::uint64_t>(product >> 64U);
    const auto low = static_cast<std::uint64_t>(product);
    return Duration{static_cast<std::int64_t>((high * 0x1'0000'0000U) + 1 + (low >> 32U))};
  }

 private:
  /// One ahead, so that the next event's time does not wait for the table.
  [[gnu::always_inline]] void draw() {
    state_ = (state_ * 6364136223846793005ULL) + 1;  // Knuth's multiplier; the top bits are good.
    factor_ = table_.factors[state_ >> (64 - NoiseTable::kBits)];
  }

  const NoiseTable& table_;
  std::uint64_t state_;
  std::uint64_t factor_ = 0;
};

}  // namespace nicsim
