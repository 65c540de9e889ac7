#include "scenario/toml.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

// toml++ asserts, or with NDEBUG assumes, things that malformed input makes false. It reports such
// input properly when it does neither.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 16
#include <toml++/toml.h>

#include "nicsim/error.hpp"
#include "scenario/text.hpp"

namespace nicsim::scenario {
namespace {

constexpr int kMostKeyParts = 16;
constexpr int kMostDots = 50000;
constexpr std::size_t kLongestKey = 256;

std::string at_line(const std::string& source, std::size_t line) {
  return source + ':' + std::to_string(line);
}

/// The index just past the string that opens at `start`.
std::size_t skip_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string fence(text.substr(start, 3) == std::string(3, quote) ? 3 : 1, quote);
  std::size_t at = start + fence.size();
  while (at < text.size() && !text.substr(at).starts_with(fence)) {
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  }
  at += fence.size();
  while (fence.size() == 3 && at < text.size() && text[at] == quote) ++at;
  return at;
}

/// toml++ limits nested values but not dotted keys. It recurses once for each part of a key, and
/// takes time quadratic in the parts of all keys.
void limit_dotted_keys(std::string_view text, const std::string& source) {
  int dots = 0;
  int all_dots = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      at = skip_string(text, at);
      continue;
    }
    if (c == '#') {
      at = text.find('\n', at);
      continue;
    }
    if (c == '.') ++dots;
    if (c == '=' || c == '\n') all_dots += std::exchange(dots, 0);
    if (c == ',') dots = 0;  // They were a number's, in a list.
    if (dots == kMostKeyParts || all_dots > kMostDots) {
      refuse(at_line(source, 1 + std::ranges::count(text.substr(0, at), '\n')), "",
             "a key may have at most " + std::to_string(kMostKeyParts) + " parts, and all keys " +
                 std::to_string(kMostDots) + " dots.");
    }
    ++at;
  }
}

Value to_value(const toml::node& node, std::string_view name, const std::string& source) {
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* array = node.as_array()) {
    ValueList items;
    for (const toml::node& item : *array) items.push_back(to_value(item, name, source));
    return items;
  }
  if (node.is_table()) {
    refuse(at_line(source, node.source().begin.line), name,
           "a list of values cannot hold a table.");
  }
  std::ostringstream text;
  if (const auto* date = node.as_date()) text << date->get();
  if (const auto* time = node.as_time()) text << time->get();
  if (const auto* both = node.as_date_time()) text << both->get();
  return text.str();
}

Node to_node(const toml::node& from, std::string_view name, const std::string& source) {
  if (name.size() > kLongestKey) {
    refuse(at_line(source, from.source().begin.line), name,
           "a key may have at most " + std::to_string(kLongestKey) + " characters.");
  }
  Node node{.name = std::string(name),
            .position = {from.source().begin.line, from.source().begin.column}};
  if (const auto* table = from.as_table()) {
    node.shape = Node::Shape::table;
    for (const auto& [key, child] : *table) node.children.push_back(to_node(child, key, source));
    std::ranges::stable_sort(node.children, {}, &Node::position);
  } else if (from.is_array_of_tables()) {
    node.shape = Node::Shape::array_of_tables;
    for (const toml::node& item : *from.as_array()) {
      node.children.push_back(to_node(item, name, source));
    }
  } else {
    node.value = to_value(from, name, source);
  }
  return node;
}

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number) {
    text.remove_prefix(text.find('\n') + 1);
  }
  return trimmed(text.substr(0, text.find('\n')));
}

/// The commonest slip is `rx_usecs = 50us`, which `--set` allows and TOML does not.
std::string quoting_hint(std::string_view line) {
  const auto equals = line.find('=');
  if (equals == std::string_view::npos) return "";
  const std::string_view value = trimmed(line.substr(equals + 1, line.find('#') - equals - 1));
  if (value.empty() || value.find_first_of("\"'[{") != std::string_view::npos) return "";
  if (parse_toml_value(value)) return "";
  return " Words and numbers with units need quotes: \"" + excerpt(value) + "\".";
}

}  // namespace

const Node* Node::find(std::string_view child) const {
  const auto found =
      std::ranges::find_if(children, [&](const Node& node) { return same_name(node.name, child); });
  return found == children.end() ? nullptr : &*found;
}

Node parse_toml(std::string_view text, const std::string& source) {
  limit_dotted_keys(text, source);
  try {
    return to_node(toml::parse(text), "", source);
  } catch (const toml::parse_error& error) {
    const std::size_t number = error.source().begin.line;
    const std::string_view line = line_of(text, number);
    refuse(at_line(source, number), line,
           "not valid TOML. " + std::string(error.description()) + '.' + quoting_hint(line));
  }
}

std::optional<Value> parse_toml_value(std::string_view text) {
  const std::string line = "value = " + std::string(text);
  try {
    limit_dotted_keys(line, "");
    const toml::table table = toml::parse(line);
    if (table.size() != 1) return std::nullopt;
    return to_value(table.at("value"), "", "");
  } catch (const toml::parse_error&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace nicsim::scenario
