// Each parameter is declared once, by a call on a Schema. Parsing, error messages, Python and the
// reference page are all implementations or users of this interface.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/types.hpp"

namespace nicsim {

struct Driver;

/// The default of a parameter whose value follows from others. Users may write it too. The field is
/// left alone, and the declaring call returns false.
inline constexpr std::string_view kAuto = "auto";

struct Spec {
  std::string_view key;       ///< Within its table; may have dots.
  std::string_view fallback;  ///< The default, as it would be written after `--set KEY=`.
  std::string_view help;
  std::string_view in_linux = {};  ///< The same setting on a real host.
  bool takes_auto = false;         ///< Though that is not its default.
};

/// Inclusive.
template <class T>
struct Range {
  T min;
  T max;
};

/// Every call returns whether it assigned the field.
class Schema {
 public:
  /// One for each call.
  enum class Kind : std::uint8_t {
    flag,
    count,
    number,
    bytes,
    sysctl_sizes,
    duration,
    bit_rate,
    frequency,
    rate,
    cost,
    sizes,
    list,
    version,
    text,
    path,
    words,
    driver,
    choice
  };
  using Field = std::variant<bool*, int*, std::int64_t*, double*, Duration*, Rate*, Cost*, SizeMix*,
                             std::vector<int>*, KernelVersion*, std::string*,
                             std::vector<std::string>*, Driver*, SysctlSizes*>;
  /// What a call allows, in picoseconds, bytes, bits a second or hertz.
  struct Domain {
    Kind kind;
    long double min = 0;
    long double max = 0;
    long double bare = 1;  ///< What a number without a unit counts.
    std::span<const std::string_view> choices = {};
  };
  using Names = std::initializer_list<std::string_view>;

  Schema() = default;
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;
  virtual ~Schema() = default;

  bool flag(bool& field, const Spec& spec) { return add(&field, {Kind::flag}, spec); }
  bool count(std::integral auto& field, Range<std::int64_t> range, const Spec& spec) {
    return add(&field, ranged(Kind::count, range), spec);
  }
  /// A plain number or a percentage.
  bool number(double& field, Range<double> range, const Spec& spec) {
    return add(&field, ranged(Kind::number, range), spec);
  }
  bool bytes(std::integral auto& field, Range<std::int64_t> range, const Spec& spec) {
    return add(&field, ranged(Kind::bytes, range), spec);
  }
  /// The largest size alone, or sysctl's "least initial largest".
  bool sysctl_sizes(SysctlSizes& field, Range<int> range, const Spec& spec) {
    return add(&field, ranged(Kind::sysctl_sizes, range), spec);
  }
  /// A number without a unit counts `bare`s.
  bool duration(Duration& field, Duration bare, Range<Duration> range, const Spec& spec) {
    return add(&field,
               ranged(Kind::duration, Range<std::int64_t>{range.min.count(), range.max.count()},
                      bare.count()),
               spec);
  }
  /// A number without a unit counts `bare` bits a second. The range is in bits a second.
  bool bit_rate(BitRate& field, double bare, Range<double> range, const Spec& spec) {
    return add(&field.bits_per_s, ranged(Kind::bit_rate, range, bare), spec);
  }
  /// A number without a unit is in kHz, as in cpufreq. The range is in Hz.
  bool frequency(Frequency& field, Range<double> range, const Spec& spec) {
    return add(&field.hz, ranged(Kind::frequency, range, 1e3), spec);
  }
  /// "1.5Mpps", "2Gbit/s" or "line"; a number without a unit is messages a second. Above zero.
  bool rate(Rate& field, const Spec& spec) { return add(&field, {Kind::rate}, spec); }
  /// "900cycles + 150ns", either part alone, or [[cost, weight], ...]. A number without a unit
  /// counts `bare`s. From zero to ten seconds.
  bool cost(Cost& field, Duration bare, const Spec& spec) {
    return add(&field,
               ranged(Kind::cost, Range<std::int64_t>{0, Duration{10s}.count()}, bare.count()),
               spec);
  }
  /// A size, [size, ...] or [[size, weight], ...].
  bool sizes(SizeMix& field, Range<int> range, const Spec& spec) {
    return add(&field, ranged(Kind::sizes, range), spec);
  }
  /// [0, 2], one number, or Linux's list form "0-3,8".
  bool list(std::vector<int>& field, Range<int> range, const Spec& spec) {
    return add(&field, ranged(Kind::list, range), spec);
  }
  bool version(KernelVersion& field, const Spec& spec) {
    return add(&field, {Kind::version}, spec);
  }
  bool text(std::string& field, const Spec& spec) { return add(&field, {Kind::text}, spec); }
  /// Relative to the file that sets it, or to the working directory. Empty stays empty.
  bool path(std::string& field, const Spec& spec) { return add(&field, {Kind::path}, spec); }
  /// ["a", "b"], or one text with spaces between. Any words, if `choices` is empty.
  bool words(std::vector<std::string>& field, Names choices, const Spec& spec) {
    return add(&field, {.kind = Kind::words, .choices = choices}, spec);
  }
  /// A bundled driver's name, or the path of a driver's file.
  bool driver(Driver& field, const Spec& spec) { return add(&field, {Kind::driver}, spec); }
  /// `names` are in the order of the enumerators.
  template <class Enum>
  bool choice(Enum& field, Names names, const Spec& spec) {
    int index = static_cast<int>(field);
    const bool assigned = add(&index, {.kind = Kind::choice, .choices = names}, spec);
    field = static_cast<Enum>(index);
    return assigned;
  }

 private:
  virtual bool add(Field field, const Domain& domain, const Spec& spec) = 0;

  template <class T>
  static Domain ranged(Kind kind, Range<T> range, std::type_identity_t<T> bare = 1) {
    using Wide = long double;
    return {kind, static_cast<Wide>(range.min), static_cast<Wide>(range.max),
            static_cast<Wide>(bare)};
  }
};

}  // namespace nicsim
