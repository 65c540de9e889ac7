// A rule as users and the fitter see it.
#include <array>
#include <string_view>

#include "base/text.hpp"
#include "config/schema.hpp"
#include "scenario/schema/rule.hpp"

namespace nicsim::scenario {
namespace {

std::string kind_name(Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"flag", "count", "number", "bytes", "bytes", "duration", "bit_rate", "frequency", "rate",
       "cost", "sizes", "list", "version", "text", "path", "words", "choice", "choice"});
  static_assert(kNames.size() == static_cast<std::size_t>(Kind::choice) + 1);
  return std::string(kNames.at(static_cast<std::size_t>(kind)));
}

std::string bare_unit(const Rule& rule) {
  const Dimension dimension = dimension_of(rule.kind);
  if (dimension == Dimension::none || dimension == Dimension::share) return "";
  return unit_name(rule.bare, dimension);
}

std::string allowed_values(const Rule& rule) {
  const Dimension dimension = dimension_of(rule.kind);
  const std::string range =
      " from " + shown_measure(rule.min, dimension) + " to " + shown_measure(rule.max, dimension);
  const std::string bare = " (a bare number is in " + bare_unit(rule) + ')';
  switch (rule.kind) {
    case Kind::flag:
      return "true or false";
    case Kind::count:
      return rule.min == rule.max ? shown_number(rule.min) : "a whole number" + range;
    case Kind::number:
      return "a number or a percentage" + range;
    case Kind::bytes:
      return "a size" + range;
    case Kind::sysctl_sizes:
      return "a size" + range + R"(, or sysctl's three, such as "4096 131072 6291456")";
    case Kind::duration:
      return "a time" + range + bare;
    case Kind::bit_rate:
      return "a bit rate" + range + bare;
    case Kind::frequency:
      return "a frequency" + range + bare;
    case Kind::rate:
      return R"(a rate above zero such as "1.5Mpps" or "2Gbit/s")" + bare + R"(, or "line")";
    case Kind::cost:
      return R"(up to 10s of CPU time such as "900cycles + 150ns")" + bare +
             ", or [[cost, weight], ...]";
    case Kind::sizes:
      return "a size" + range + ", [size, ...] or [[size, weight], ...]";
    case Kind::list:
      return "whole numbers" + range + R"(, as [0, 2] or "0-3,8")";
    case Kind::version:
      return R"(a version such as "6.1")";
    case Kind::path:
      return "a path";
    case Kind::words:
      return rule.choices.empty() ? "a list of names"
                                  : "a list of any of " + listed(rule.choices, "and");
    case Kind::driver:
      return listed(rule.choices) + ", or the path of a driver file";
    case Kind::choice:
      return listed(rule.choices);
    case Kind::text:
      break;
  }
  return "text";
}

}  // namespace

Dimension dimension_of(Kind kind) {
  switch (kind) {
    case Kind::number:
      return Dimension::share;
    case Kind::bytes:
    case Kind::sysctl_sizes:
    case Kind::sizes:
      return Dimension::size;
    case Kind::duration:
    case Kind::cost:
      return Dimension::time;
    case Kind::bit_rate:
      return Dimension::bit_rate;
    case Kind::frequency:
      return Dimension::frequency;
    case Kind::rate:
      return Dimension::message_rate;
    default:
      return Dimension::none;
  }
}

std::string allowed(const Rule& rule) {
  return allowed_values(rule) + (rule.takes_auto ? R"(, or "auto")" : "");
}

Parameter describe(const Rule& rule, std::string key) {
  return {.key = std::move(key),
          .kind = kind_name(rule.kind),
          .unit = bare_unit(rule),
          .allowed = allowed(rule),
          .default_value = rule.fallback,
          .help = rule.help,
          .in_linux = rule.in_linux,
          .choices = rule.choices};
}

Quantity to_quantity(const Rule& rule, const Parsed& value) {
  const Number per_si_unit = dimension_of(rule.kind) == Dimension::time ? kSecond : 1;
  const auto si = [&](Number number) { return static_cast<double>(number / per_si_unit); };

  Quantity quantity{.kind = kind_name(rule.kind)};
  if (rule.min != 0 || rule.max != 0) quantity.range = {si(rule.min), si(rule.max)};
  if (const auto* number = std::get_if<Number>(&value)) {
    if (rule.kind != Kind::choice) quantity.number = si(*number);
  } else if (const auto* flag = std::get_if<bool>(&value)) {
    quantity.number = *flag ? 1 : 0;
  } else if (const auto* rate = std::get_if<Rate>(&value)) {
    if (rate->unit != Rate::Unit::line) quantity.number = rate->per_second;
  } else if (const auto* mix = std::get_if<SizeMix>(&value)) {
    if (mix->entries.size() == 1) quantity.number = mix->entries.front().bytes;
  } else if (const auto* sizes = std::get_if<SysctlSizes>(&value)) {
    quantity.number = sizes->most;
  } else if (const auto* cost = std::get_if<Cost>(&value)) {
    for (const CostTerm& term : cost->terms) {
      quantity.terms.push_back({term.cycles, term.seconds, term.weight});
    }
  }
  return quantity;
}

}  // namespace nicsim::scenario
