#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "nicsim/error.hpp"

namespace nicsim::scenario {
namespace {

constexpr std::size_t kLongestExcerpt = 120;
constexpr std::size_t kMostNamesShown = 48;

// Unlike std::tolower, this ignores the locale.
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
char fold(char c) { return c == '-' ? '_' : lower(c); }

/// Edits between two words, where swapping neighbours counts as one.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

struct Speller {
  std::string operator()(std::monostate /*null*/) const { return "an empty value"; }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const { return shown_number(number); }
  std::string operator()(const std::string& text) const { return '"' + excerpt(text) + '"'; }
  std::string operator()(const ValueList& items) const {
    std::string text;
    for (const Value& item : items) {
      if (text.size() > kLongestExcerpt) return '[' + text + ", ...]";
      text += (text.empty() ? "" : ", ") + shown(item);
    }
    return '[' + text + ']';
  }
};

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const auto first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::string lowered(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

std::string folded(std::string_view name) {
  std::string result(name);
  std::ranges::transform(result, result.begin(), fold);
  return result;
}

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, fold, fold);
}

std::string dotted(std::string_view a, std::string_view b) {
  std::string result(a);
  if (!a.empty() && !b.empty()) result += '.';
  return result.append(b);
}

std::string listed(std::span<const std::string> words, std::string_view last) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i == kMostNamesShown) return text + " and " + std::to_string(words.size() - i) + " more";
    if (i > 0) text += i + 1 < words.size() ? ", " : ' ' + std::string(last) + ' ';
    text += words[i];
  }
  return text;
}

std::string excerpt(std::string_view text) {
  std::size_t end = std::min(text.size(), kLongestExcerpt);
  const auto inside_character = [&] { return (static_cast<unsigned char>(text[end]) >> 6U) == 2; };
  while (end > 0 && end < text.size() && inside_character()) --end;
  std::string result(text.substr(0, end));
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return end < text.size() ? result + "..." : result;
}

std::string shown(const Value& value) {
  return std::visit(Speller{}, static_cast<const Value::variant&>(value));
}

std::string shown_number(long double number) {
  if (number == std::floor(number) && std::abs(number) < 0x1p63L) {
    return std::to_string(static_cast<std::int64_t>(number));
  }
  std::array<char, 32> digits{};
  return {
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), static_cast<double>(number)).ptr};
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates) {
  const std::string wanted = folded(word.substr(0, kLongestExcerpt));
  const std::size_t tolerated = std::max<std::size_t>(1, (wanted.size() + 1) / 3);
  std::optional<std::string> best;
  std::size_t least = std::string::npos;
  for (const std::string& candidate : candidates) {
    const std::string name = folded(candidate);
    const std::size_t distance = edit_distance(wanted, name);
    const bool is_part = std::min(wanted.size(), name.size()) >= 3 &&
                         (name.find(wanted) != std::string::npos || wanted.starts_with(name));
    if (distance < least && (distance <= tolerated || is_part)) {
      least = distance;
      best = candidate;
    }
  }
  return best;
}

std::string did_you_mean(const std::optional<std::string>& name) {
  return name ? " Did you mean " + *name + '?' : "";
}

void refuse(std::string_view source, std::string_view key, const std::string& why) {
  std::string message(source);
  if (!source.empty()) message += ": ";
  if (!key.empty()) message += excerpt(key) + ": ";
  throw InputError(message + why);
}

}  // namespace nicsim::scenario
