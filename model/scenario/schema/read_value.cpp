// From a value as written to a value that its rule allows.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <sstream>

#include "base/text.hpp"
#include "nicsim/error.hpp"
#include "scenario/schema/rule.hpp"
#include "scenario/syntax/toml.hpp"

namespace nicsim::scenario {
namespace {

constexpr std::size_t kLongestList = 65536;
constexpr Number kHighestRate = 1e15L;
constexpr Number kLowestRate = 1e-6L;
constexpr Number kHeaviestWeight = 1e18L;

/// Takes a run of digits from the front of `text`.
std::optional<int> take_digits(std::string_view& text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || text.starts_with('-')) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

bool take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text = trimmed(text.substr(1));
  return true;
}

/// What a string from `--set` or a table's cell stands for. The kind decides: `6.10` is a number
/// for a duration and text for a version.
Value unwrapped(Kind kind, const Value& written) {
  const auto* string = std::get_if<std::string>(&written);
  if (string == nullptr) return written;
  const std::string_view text = trimmed(*string);
  const bool quoted = text.starts_with('"') || text.starts_with('\'');
  // Parsing fails slowly, by an exception, so spare it what plainly ends in a unit.
  const bool may_be_toml = !text.empty() && (text.starts_with('[') || text.starts_with("0x") ||
                                             (text.back() >= '0' && text.back() <= '9'));
  if (quoted || (may_be_toml && !is_text(kind))) {
    if (auto value = parse_toml_value(text)) return *std::move(value);
  }
  return std::string(text);
}

class ValueReader {
 public:
  ValueReader(const Rule& rule, const Value& written)
      : rule_(rule), value_(unwrapped(rule.kind, written)) {}

  [[nodiscard]] Parsed read() const {
    if (rule_.takes_auto && is_word(value_, kAuto)) return Auto{};
    switch (rule_.kind) {
      case Kind::flag:
        return flag();
      case Kind::count:
      case Kind::bytes:
      case Kind::duration:
      case Kind::number:
      case Kind::bit_rate:
      case Kind::frequency:
        return scalar(value_);
      case Kind::rate:
        return rate();
      case Kind::cost:
        return cost();
      case Kind::sizes:
        return sizes();
      case Kind::sysctl_sizes:
        return sysctl_sizes();
      case Kind::list:
        return list();
      case Kind::version:
        return version();
      case Kind::choice:
        return choice();
      case Kind::words:
        return words();
      case Kind::driver:
      case Kind::text:
      case Kind::path:
        break;
    }
    return text();
  }

 private:
  [[noreturn]] void fail(const std::string& why = "is not valid",
                         const std::string& hint = "") const {
    throw InputError(shown(value_) + ' ' + why + '.' + hint + " Allowed: " + allowed(rule_) + '.');
  }

  static bool is_word(const Value& value, std::string_view word) {
    const auto* text = std::get_if<std::string>(&value);
    return text != nullptr && same_name(*text, word);
  }

  [[nodiscard]] Number within(Number number, Number min, Number max) const {
    // Limits are doubles, and 0.1 as a double is not 0.1 as a Number.
    const auto rounded = static_cast<double>(number);
    if (number != std::floor(number) && (rounded == min || rounded == max)) return rounded;
    if (number < min || number > max) fail("is out of range");
    return number;
  }

  [[nodiscard]] Measure measure(const Value& value) const {
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      return {static_cast<Number>(*integer)};
    }
    if (const auto* number = std::get_if<double>(&value)) {
      if (!std::isfinite(*number)) fail("is not a finite number");
      return {*number};
    }
    const auto* string = std::get_if<std::string>(&value);
    if (string == nullptr) fail();
    std::string_view text = *string;
    const auto result = take_measure(text);
    if (!result || !text.empty()) fail();
    return *result;
  }

  [[nodiscard]] Number convert(const Measure& measure, Dimension dimension) const {
    if (measure.unit.empty()) return measure.number * rule_.bare;
    if (const auto number = measure.in(dimension)) return *number;
    if (measure.unit.starts_with(',')) fail("has a comma in a number", " Write 1.5 or 1500.");
    fail("has a unit that does not fit");
  }

  [[nodiscard]] Number scalar(const Value& value) const {
    const Dimension dimension = dimension_of(rule_.kind);
    const Measure written = measure(value);
    Number number = convert(written, dimension);
    if (dimension == Dimension::none || dimension == Dimension::size) {
      // "0.1MiB" is meant roughly, but half a byte is a mistake.
      const bool exact = number == written.number;
      if (exact && number != std::floor(number)) fail("is not a whole number");
      number = std::round(number);
    }
    if (dimension == Dimension::time && number > 0) number = std::round(number);
    return within(number, rule_.min, rule_.max);
  }

  [[nodiscard]] std::string spelling() const {
    return std::holds_alternative<std::string>(value_) ? text() : shown(value_);
  }

  [[nodiscard]] bool flag() const {
    if (const auto* flag = std::get_if<bool>(&value_)) return *flag;
    const std::string word = lowered(spelling());
    if (word == "true" || word == "on" || word == "yes" || word == "1") return true;
    if (word == "false" || word == "off" || word == "no" || word == "0") return false;
    fail();
  }

  [[nodiscard]] Rate rate() const {
    if (is_word(value_, "line")) return {Rate::Unit::line, 0};
    const Measure written = measure(value_);
    const auto bits = written.in(Dimension::bit_rate);
    const Number number = bits ? *bits : convert(written, Dimension::message_rate);
    return {bits ? Rate::Unit::bits : Rate::Unit::messages,
            static_cast<double>(within(number, kLowestRate, kHighestRate))};
  }

  /// Calls `add(item, weight)` for one item, [item, ...] or [[item, weight], ...].
  template <class Add>
  void weighted(Add add) const {
    const auto* items = std::get_if<ValueList>(&value_);
    if (items == nullptr) return add(value_, 1.0);
    if (items->size() > kLongestList) fail("has over " + std::to_string(kLongestList) + " items");
    Number total = 0;
    for (const Value& item : *items) {
      const auto* pair = std::get_if<ValueList>(&item);
      if (pair != nullptr && pair->size() != 2) fail();
      const Number share = pair == nullptr ? 1 : weight(pair->back());
      if (share > 0) add(pair == nullptr ? item : pair->front(), static_cast<double>(share));
      total += share;
    }
    if (total == 0) fail("has no item with any weight");
  }

  [[nodiscard]] Number weight(const Value& value) const {
    const Measure written = measure(value);
    const Number share = written.unit.empty() ? written.number : convert(written, Dimension::share);
    if (share < 0 || share > kHeaviestWeight) fail("has a weight that is negative or too large");
    return share;
  }

  [[nodiscard]] std::vector<Measure> addends(const Value& value) const {
    const auto* string = std::get_if<std::string>(&value);
    if (string == nullptr) return {measure(value)};
    std::string_view text = *string;
    std::vector<Measure> parts;
    for (bool more = true; more; more = take(text, '+')) {
      const auto part = take_measure(text);
      if (!part) fail();
      parts.push_back(*part);
    }
    const auto is_bare = [](const Measure& part) { return part.unit.empty(); };
    if (!text.empty() || (parts.size() > 1 && std::ranges::any_of(parts, is_bare))) fail();
    return parts;
  }

  [[nodiscard]] Cost cost() const {
    Cost cost;
    weighted([&](const Value& item, double weight) {
      Number cycles = 0;
      Number time = 0;
      for (const Measure& part : addends(item)) {
        if (part.number < 0) fail("is out of range");
        if (const auto counted = part.in(Dimension::cycles)) {
          cycles += *counted;
        } else {
          time += convert(part, Dimension::time);
        }
      }
      cost.terms.push_back({static_cast<double>(within(cycles, 0, kMostCycles)),
                            static_cast<double>(within(time, 0, rule_.max) / kSecond), weight});
    });
    return cost;
  }

  [[nodiscard]] SizeMix sizes() const {
    SizeMix mix;
    weighted([&](const Value& item, double weight) {
      mix.entries.push_back({static_cast<int>(scalar(item)), weight});
    });
    return mix;
  }

  [[nodiscard]] SysctlSizes sysctl_sizes() const {
    ValueList items;
    if (const auto* list = std::get_if<ValueList>(&value_)) items = *list;
    if (const auto* text = std::get_if<std::string>(&value_)) {
      std::istringstream words(*text);
      for (std::string word; words >> word;) items.emplace_back(word);
    }
    if (items.size() != 3) return {.most = static_cast<int>(scalar(value_))};
    const SysctlSizes sizes{static_cast<int>(scalar(items[1])), static_cast<int>(scalar(items[2]))};
    if (convert(measure(items[0]), Dimension::size) > sizes.most) fail("is not in rising order");
    return sizes;
  }

  /// Linux's form: "0-3,8".
  void append_ranges(std::string_view text, std::vector<int>& numbers) const {
    while (!text.empty()) {
      const auto first = take_digits(text);
      const auto last = take(text, '-') ? take_digits(text) : first;
      text = trimmed(text);
      if (!first || !last || *last < *first || (!text.empty() && !take(text, ','))) fail();
      if (*first < rule_.min || *last > rule_.max) fail("is out of range");
      for (std::int64_t n = *first; n <= *last; ++n) append(static_cast<int>(n), numbers);
    }
  }

  void append(int number, std::vector<int>& numbers) const {
    if (numbers.size() == kLongestList) fail("has over " + std::to_string(kLongestList) + " items");
    numbers.push_back(number);
  }

  [[nodiscard]] std::vector<int> list() const {
    const auto* items = std::get_if<ValueList>(&value_);
    std::vector<int> numbers;
    for (const Value& item : items == nullptr ? std::span(&value_, 1) : std::span(*items)) {
      if (const auto* text = std::get_if<std::string>(&item)) {
        append_ranges(trimmed(*text), numbers);
      } else {
        append(static_cast<int>(scalar(item)), numbers);
      }
    }
    return numbers;
  }

  /// Whatever follows the minor number is ignored, so `uname -r` can be pasted.
  [[nodiscard]] KernelVersion version() const {
    if (std::holds_alternative<double>(value_)) {
      fail("is a number, and as a number 4.10 is 4.1", " Put the version in quotes.");
    }
    const std::string whole = text();
    std::string_view rest = whole;
    const auto major = take_digits(rest);
    const auto minor = take(rest, '.') ? take_digits(rest) : std::nullopt;
    if (!major || !minor || (!rest.empty() && rest.find_first_of(".-+_") != 0)) fail();
    return {*major, *minor};
  }

  [[nodiscard]] Number choice() const {
    std::string word = spelling();
    // Readers of tables turn on and off into booleans.
    if (const auto* flag = std::get_if<bool>(&value_)) word = *flag ? "on" : "off";
    for (std::size_t i = 0; i < rule_.choices.size(); ++i) {
      if (same_name(rule_.choices[i], word)) return static_cast<Number>(i);
    }
    fail("is not a choice", did_you_mean(nearest(word, rule_.choices)));
  }

  [[nodiscard]] std::vector<std::string> words() const {
    const auto* items = std::get_if<ValueList>(&value_);
    std::vector<std::string> words;
    for (const Value& item : items == nullptr ? std::span(&value_, 1) : std::span(*items)) {
      if (!std::holds_alternative<std::string>(item)) fail();
      std::istringstream text(std::get<std::string>(item));
      for (std::string word; text >> word;) {
        words.push_back(
            rule_.choices.empty()
                ? word
                : rule_.choices[static_cast<std::size_t>(ValueReader(rule_, word).choice())]);
      }
    }
    return words;
  }

  [[nodiscard]] std::string text() const {
    if (const auto* string = std::get_if<std::string>(&value_)) {
      if (string->find('\0') != std::string::npos) fail();
      return *string;
    }
    // Readers of tables turn a name such as 2 into a number.
    const Number number = measure(value_).number;
    if (number != std::floor(number)) fail();
    return shown_number(number);
  }

  const Rule& rule_;
  Value value_;
};

}  // namespace

Parsed read_value(const Rule& rule, const Value& written) {
  return ValueReader(rule, written).read();
}

}  // namespace nicsim::scenario
