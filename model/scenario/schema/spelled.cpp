#include "scenario/schema/spelled.hpp"

#include <cmath>
#include <cstddef>
#include <vector>

#include "base/text.hpp"

namespace nicsim::scenario {
namespace {

template <class Item, class Spell>
std::string in_brackets(const std::vector<Item>& items, Spell spell) {
  std::string text;
  for (const Item& item : items) text += (text.empty() ? "" : ", ") + spell(item);
  return '[' + text + ']';
}

/// A lone item, or each with its weight.
template <class Item, class Spell>
std::string weighted(const std::vector<Item>& items, Spell spell) {
  if (items.size() == 1) return spell(items.front());
  return in_brackets(items, [&](const Item& item) {
    return '[' + spell(item) + ", " + shown_number(item.weight) + ']';
  });
}

std::string cost_term(const CostTerm& term) {
  std::string time = shown_measure(std::round(term.seconds * kSecond), Dimension::time);
  if (term.cycles == 0) return time;
  return shown_number(term.cycles) + "cycles" + (term.seconds == 0 ? "" : " + " + time);
}

struct CanonicalText {
  const Rule& rule;

  std::string operator()(Auto /*unused*/) const { return "auto"; }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(const KernelVersion& version) const { return version.text(); }
  std::string operator()(const Cost& cost) const { return weighted(cost.terms, cost_term); }

  std::string operator()(Number number) const {
    if (rule.kind == Kind::choice) return rule.choices.at(static_cast<std::size_t>(number));
    if (rule.kind == Kind::number) return shown_number(number);
    return shown_measure(number, dimension_of(rule.kind));
  }
  std::string operator()(const Rate& rate) const {
    if (rate.unit == Rate::Unit::line) return "line";
    const bool of_bits = rate.unit == Rate::Unit::bits;
    return shown_measure(rate.per_second, of_bits ? Dimension::bit_rate : Dimension::message_rate);
  }
  std::string operator()(const SysctlSizes& sizes) const {
    std::string most = shown_measure(sizes.most, Dimension::size);
    if (sizes.initial == 0) return most;
    return "4KiB " + shown_measure(sizes.initial, Dimension::size) + ' ' + most;
  }
  std::string operator()(const SizeMix& mix) const {
    return weighted(mix.entries, [](const auto& entry) { return std::to_string(entry.bytes); });
  }
  std::string operator()(const std::vector<int>& list) const {
    return in_brackets(list, [](int item) { return std::to_string(item); });
  }
  std::string operator()(const std::vector<std::string>& words) const {
    return in_brackets(words, [](const std::string& word) { return word; });
  }
  std::string operator()(const std::string& text) const {
    return rule.kind == Kind::text ? text : text.substr(text.rfind('/') + 1);
  }
};

}  // namespace

std::string spelled(const Rule& rule, const Parsed& value) {
  return std::visit(CanonicalText{rule}, value);
}

}  // namespace nicsim::scenario
