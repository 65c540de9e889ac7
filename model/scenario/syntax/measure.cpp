#include "scenario/syntax/measure.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "nicsim/error.hpp"

namespace nicsim::scenario {
namespace {

constexpr Number kKi = 1024;

constexpr auto kTimes =
    std::to_array<Unit>({{"ps", 1}, {"ns", 1e3L}, {"us", 1e6L}, {"ms", 1e9L}, {"s", kSecond}});
constexpr auto kSizes = std::to_array<Unit>(
    {{"B", 1}, {"KiB", kKi}, {"MiB", 0x1p20L}, {"GiB", 0x1p30L}, {"TiB", 0x1p40L}});
constexpr auto kBitRates = std::to_array<Unit>(
    {{"bit/s", 1}, {"kbit/s", 1e3L}, {"Mbit/s", 1e6L}, {"Gbit/s", 1e9L}, {"Tbit/s", 1e12L}});
constexpr auto kMessageRates =
    std::to_array<Unit>({{"pps", 1}, {"kpps", 1e3L}, {"Mpps", 1e6L}, {"Gpps", 1e9L}});
constexpr auto kFrequencies =
    std::to_array<Unit>({{"Hz", 1}, {"kHz", 1e3L}, {"MHz", 1e6L}, {"GHz", 1e9L}});

// Spellings that are only read.
constexpr auto kOtherTimes = std::to_array<Unit>({{"nsec", 1e3L},
                                                  {"nsecs", 1e3L},
                                                  {"usec", 1e6L},
                                                  {"usecs", 1e6L},
                                                  {"\u00B5s", 1e6L},
                                                  {"\u03BCs", 1e6L},
                                                  {"msec", 1e9L},
                                                  {"msecs", 1e9L},
                                                  {"sec", kSecond},
                                                  {"secs", kSecond},
                                                  {"min", 60 * kSecond},
                                                  {"h", 3600 * kSecond}});
constexpr auto kCycles = std::to_array<Unit>({{"cycle", 1}, {"cycles", 1}});
constexpr auto kShares = std::to_array<Unit>({{"%", 0.01L}});

std::optional<Number> look_up(std::span<const Unit> units, std::string_view name) {
  for (const Unit& unit : units) {
    if (same_name(unit.name, name)) return unit.scale;
  }
  return std::nullopt;
}

/// "Mibit" is {2, true, "bit"}.
struct Prefixed {
  int power = 0;
  bool binary = false;
  std::string_view stem;

  explicit Prefixed(std::string_view unit) : stem(unit) {
    const auto index = std::string_view("kmgt").find(lowered(unit.substr(0, 1)));
    if (index == std::string_view::npos) return;
    power = static_cast<int>(index) + 1;
    binary = same_name(unit.substr(1, 1), "i");
    stem.remove_prefix(binary ? 2 : 1);
  }

  [[nodiscard]] Number scale(bool by_1024) const { return std::pow(by_1024 ? kKi : 1e3L, power); }
};

/// tc's `k` and `kb` count 1024s. Only a capital B, as in `kB`, makes the prefix decimal.
std::optional<Number> size_scale(std::string_view name) {
  const Prefixed unit(name);
  const std::string stem = lowered(unit.stem);
  if (stem.empty() || unit.stem == "b") return unit.scale(true);
  if (stem == "b" || stem == "byte" || stem == "bytes") return unit.scale(unit.binary);
  return std::nullopt;
}

std::optional<Number> bit_rate_scale(std::string_view name) {
  const Prefixed unit(name);
  const Number scale = unit.scale(unit.binary);
  const std::string stem = lowered(unit.stem);
  if (unit.stem == "bps" && name == lowered(name)) {
    throw InputError(std::string(name) + " means bytes to tc and bits to most people; write " +
                     unit_name(unit.scale(false), Dimension::bit_rate) + " for bits.");
  }
  if (unit.stem == "B/s" || unit.stem == "Bps") return 8 * scale;
  for (const std::string_view bits : {"bit", "bits", "bit/s", "bits/s", "bits/sec", "b/s", "bps"}) {
    if (stem == bits) return scale;
  }
  return std::nullopt;
}

std::optional<Number> scale_of(std::string_view name, Dimension dimension) {
  if (name.empty()) return std::nullopt;
  if (const auto scale = look_up(usual_units(dimension), name)) return scale;
  switch (dimension) {
    case Dimension::share:
      return look_up(kShares, name);
    case Dimension::time:
      return look_up(kOtherTimes, name);
    case Dimension::size:
      return size_scale(name);
    case Dimension::bit_rate:
      return bit_rate_scale(name);
    case Dimension::cycles:
      return look_up(kCycles, name);
    default:
      return std::nullopt;
  }
}

/// Drops spaces, the no-break ones that documents put before a unit included.
void skip_spaces(std::string_view& text) {
  for (const std::string_view space : {"\u00A0", "\u202F", "\u2009"}) {
    if (text.starts_with(space)) text.remove_prefix(space.size());
  }
  text = trimmed(text);
}

}  // namespace

std::span<const Unit> usual_units(Dimension dimension) {
  switch (dimension) {
    case Dimension::time:
      return kTimes;
    case Dimension::size:
      return kSizes;
    case Dimension::bit_rate:
      return kBitRates;
    case Dimension::message_rate:
      return kMessageRates;
    case Dimension::frequency:
      return kFrequencies;
    default:
      return {};
  }
}

std::optional<Number> Measure::in(Dimension dimension) const {
  const auto scale = scale_of(unit, dimension);
  if (!scale) return std::nullopt;
  return number * *scale;
}

std::optional<Measure> take_measure(std::string_view& text) {
  text = trimmed(text);
  Measure measure;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), measure.number);
  if (error != std::errc{} || !std::isfinite(static_cast<double>(measure.number))) {
    return std::nullopt;
  }
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  skip_spaces(text);
  const std::size_t length = std::min(text.find_first_of(" \t+"), text.size());
  measure.unit = text.substr(0, length);
  text = trimmed(text.substr(length));
  return measure;
}

std::string shown_measure(Number number, Dimension dimension) {
  const Unit* best = nullptr;
  for (const Unit& unit : usual_units(dimension)) {
    if (best == nullptr || std::fmod(number, unit.scale) == 0) best = &unit;
  }
  if (best == nullptr || number == 0) return shown_number(number);
  return shown_number(number / best->scale) + std::string(best->name);
}

std::string unit_name(Number scale, Dimension dimension) {
  for (const Unit& unit : usual_units(dimension)) {
    if (unit.scale == scale) return std::string(unit.name);
  }
  if (dimension == Dimension::bit_rate && scale == 8) return "B/s";
  return shown_measure(scale, dimension);
}

}  // namespace nicsim::scenario
