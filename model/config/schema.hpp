// Each parameter is declared once, by a call on a Schema. Parsing, error messages, Python and the
// reference page are all implementations or users of this interface.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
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
  Schema() = default;
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;
  virtual ~Schema() = default;

  virtual bool flag(bool& field, const Spec& spec) = 0;
  virtual bool count(std::int64_t& field, Range<std::int64_t> range, const Spec& spec) = 0;
  /// A plain number or a percentage.
  virtual bool number(double& field, Range<double> range, const Spec& spec) = 0;
  virtual bool bytes(std::int64_t& field, Range<std::int64_t> range, const Spec& spec) = 0;
  /// A number without a unit counts `bare`s.
  virtual bool duration(Duration& field, Duration bare, Range<Duration> range,
                        const Spec& spec) = 0;
  /// A number without a unit counts `bare` bits a second. The range is in bits a second.
  virtual bool bit_rate(BitRate& field, double bare, Range<double> range, const Spec& spec) = 0;
  /// A number without a unit is in kHz, as in cpufreq. The range is in Hz.
  virtual bool frequency(Frequency& field, Range<double> range, const Spec& spec) = 0;
  /// "1.5Mpps", "2Gbit/s" or "line"; a number without a unit is messages a second. Above zero.
  virtual bool rate(Rate& field, const Spec& spec) = 0;
  /// "900cycles + 150ns", either part alone, or [[cost, weight], ...]. A number without a unit
  /// counts `bare`s. From zero to ten seconds.
  virtual bool cost(Cost& field, Duration bare, const Spec& spec) = 0;
  /// A size, [size, ...] or [[size, weight], ...].
  virtual bool sizes(SizeMix& field, Range<int> range, const Spec& spec) = 0;
  /// [0, 2], one number, or Linux's list form "0-3,8".
  virtual bool list(std::vector<int>& field, Range<int> range, const Spec& spec) = 0;
  virtual bool version(KernelVersion& field, const Spec& spec) = 0;
  virtual bool text(std::string& field, const Spec& spec) = 0;
  /// Relative to the file that sets it, or to the working directory. Empty stays empty.
  virtual bool path(std::string& field, const Spec& spec) = 0;
  /// ["a", "b"], or one text with spaces between. Any words, if `choices` is empty.
  virtual bool words(std::vector<std::string>& field,
                     std::initializer_list<std::string_view> choices, const Spec& spec) = 0;
  /// A bundled driver's name, or the path of a driver's file.
  virtual bool driver(Driver& field, const Spec& spec) = 0;
  virtual bool pick(int& index, std::span<const std::string_view> names, const Spec& spec) = 0;

  bool count(int& field, Range<std::int64_t> range, const Spec& spec) {
    std::int64_t wide = field;
    const bool assigned = count(wide, range, spec);
    field = static_cast<int>(wide);
    return assigned;
  }

  bool bytes(int& field, Range<std::int64_t> range, const Spec& spec) {
    std::int64_t wide = field;
    const bool assigned = bytes(wide, range, spec);
    field = static_cast<int>(wide);
    return assigned;
  }

  /// `names` are in the order of the enumerators.
  template <class Enum>
  bool choice(Enum& field, std::initializer_list<std::string_view> names, const Spec& spec) {
    int index = static_cast<int>(field);
    const bool assigned = pick(index, {names.begin(), names.size()}, spec);
    field = static_cast<Enum>(index);
    return assigned;
  }
};

}  // namespace nicsim
