// Named random streams: changing one knob leaves every other component's draws as they were.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace nicsim {

inline constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15ULL;  ///< In units of 2^-64.

/// The output function of SplitMix64 (Steele, Lea and Flood, 2014), which is also a good hash.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31U);
}

/// Picks one of n by a hash's high bits, as Linux's reciprocal_scale does.
constexpr std::size_t scale_hash(std::uint32_t hash, std::size_t n) {
  return (static_cast<std::uint64_t>(hash) * n) >> 32U;
}

/// A generator for Boost.Random's distributions, with one word of state.
class Random {
 public:
  using result_type = std::uint64_t;

  Random(std::int64_t seed, std::string_view name) : state_(mix(static_cast<result_type>(seed))) {
    for (const char c : name) state_ = mix(state_ + kGoldenRatio + static_cast<unsigned char>(c));
  }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }
  result_type operator()() { return mix(state_ += kGoldenRatio); }

  /// In [0, 1).
  double uniform() {
    return static_cast<double>(static_cast<std::int64_t>((*this)() >> 11U)) * 0x1p-53;
  }
  std::size_t below(std::size_t n) {
    return scale_hash(static_cast<std::uint32_t>((*this)() >> 32U), n);
  }

 private:
  result_type state_;
};

/// Names the streams of one host or namespace apart from those of another.
struct Seeds {
  std::int64_t seed = 0;
  std::string prefix;

  [[nodiscard]] Random operator()(const std::string& name) const { return {seed, prefix + name}; }
};

/// A log-normal factor with mean 1, and `cv` as its deviation.
double lognormal_factor(Random& random, double cv);

}  // namespace nicsim
