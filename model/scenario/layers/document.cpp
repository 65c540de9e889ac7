#include "scenario/layers/document.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "config/control.hpp"
#include "scenario/syntax/decode.hpp"
#include "scenario/syntax/toml.hpp"

namespace nicsim::scenario {
namespace {

using Shape = Node::Shape;

constexpr std::size_t kMostNamedTables = 1024;
constexpr std::size_t kMostVariants = 1024;
constexpr std::size_t kMostEvents = 1024;

/// A node under its dotted path.
struct Leaf {
  std::string path;
  const Node* node;
};

/// Collects the nodes that `is_leaf`, whether written with dotted, quoted or nested keys.
template <class IsLeaf>
void collect(const Node& table, const std::string& path, IsLeaf is_leaf,
             std::vector<Leaf>& leaves) {
  for (const Node& child : table.children) {
    std::string inner = dotted(path, child.name);
    if (child.shape == Shape::table && !is_leaf(child)) {
      collect(child, inner, is_leaf, leaves);
    } else {
      leaves.push_back({std::move(inner), &child});
    }
  }
}

bool is_value(const Node& node) { return node.shape == Shape::value; }

/// `{ value = ..., origin = ..., note = ... }`
bool is_annotated(const Node& node) {
  return node.shape == Shape::table && std::ranges::any_of(node.children, [](const Node& child) {
           return is_value(child) &&
                  (same_name(child.name, "value") || same_name(child.name, "origin"));
         });
}

class Reader {
 public:
  Reader(Role role, const std::string& file, const Directory& directory)
      : role_(role), file_(file), directory_(directory) {}

  Document read(const Node& root) && {
    // A newer format may have keys that this one lacks, so it is the better complaint.
    const Node* format = root.find("format");
    if (format != nullptr) read_node(*format, format->name);
    for (const Node& node : root.children) {
      if (&node != format && !read_special(node)) read_node(node, node.name);
    }
    // TOML gives no weight to order, so within a file one table's key beats that for all.
    layer_.entries.insert(layer_.entries.end(), named_.begin(), named_.end());
    document_.layer = std::make_shared<const Layer>(std::move(layer_));
    return std::move(document_);
  }

 private:
  [[nodiscard]] std::string source(const Node& node) const {
    return file_ + ':' + std::to_string(node.position.line);
  }

  void require(Role role, const Node& node) const {
    if (role == role_) return;
    refuse(source(node), node.name,
           role == Role::profile ? "belongs in a profile, but this file is read as a scenario."
                                 : "belongs in a scenario, but this file is read as a profile.");
  }

  [[nodiscard]] const std::string& text(const Node& node, std::string_view path) const {
    const auto* text = std::get_if<std::string>(&node.value);
    if (text == nullptr) refuse(source(node), path, "must be text in quotes.");
    return *text;
  }

  /// TOML finds most repeated keys, but not `rx_usecs` beside `rx-usecs`.
  void claim(const std::string& path, const Node& node) {
    const auto [first, is_new] = lines_.emplace(folded(path), node.position.line);
    if (!is_new) {
      refuse(source(node), path, "already given on line " + std::to_string(first->second) + '.');
    }
  }

  /// The top-level names that are not parameters.
  bool read_special(const Node& node) {
    const std::string name = folded(node.name);
    if (name == "base") {
      require(Role::profile, node);
      claim(name, node);
      document_.base = {text(node, name), source(node)};
    } else if (name == "description" || name == "calibration") {
      require(Role::profile, node);
    } else if (name == "sweep") {
      read_sweep(node);
    } else if (name == "fit") {
      read_fit(node);
    } else if (name == "event") {
      read_events(node);
    } else {
      if (name == "profile" && role_ == Role::profile) {
        refuse(source(node), name, "belongs in a scenario. A profile names its `base`.");
      }
      if (name == "workload") require(Role::scenario, node);
      if (name == "workloads" || name.starts_with(kWorkloads)) require(Role::profile, node);
      return false;
    }
    return true;
  }

  void read_node(const Node& node, const std::string& path) {
    std::string_view rest = path;
    const Scope scope = take_scope(rest);
    if (node.name.empty()) refuse(source(node), path, "a name in this key is empty.");
    note_variant(scope.variant, node);
    const bool is_array = node.shape == Shape::array_of_tables || node.value == Value(ValueList{});
    if (is_array && rest.empty() && scope.table->has_names()) return read_array(node, scope);
    if (is_value(node) || is_annotated(node)) return read_entry(node, path);
    if (node.children.empty() || is_array) check_table(path, source(node));
    if (is_array) refuse(source(node), path, "there is only one. Write [" + excerpt(path) + "].");

    for (const Node& child : node.children) {
      if (same_name(path, "variants") && child.shape == Shape::table) {
        check_variant_name(child.name, source(child));
      } else if (same_name(path, "workloads")) {
        check_variant_name(std::string(kWorkloads) + child.name, source(child));
      }
      if (rest.empty() && scope.table->has_names() && same_name(child.name, "name")) {
        refuse(source(child), dotted(path, child.name),
               "only tables in an array have names. Write [[" + scope.path() + "]].");
      }
      read_node(child, dotted(path, child.name));
    }
  }

  void note_variant(const std::string& name, const Node& node) {
    if (name.empty() || name == last_variant_) return;
    check_variant_name(name, source(node));
    layer_.add_variant(name);
    last_variant_ = name;
    if (layer_.variants.size() > kMostVariants) {
      refuse(source(node), "variants",
             "at most " + std::to_string(kMostVariants) + " are allowed.");
    }
  }

  void read_array(const Node& array, const Scope& scope) {
    const std::string path = scope.path();
    claim(path, array);
    if (array.children.size() > kMostNamedTables) {
      refuse(source(array), path, "at most " + std::to_string(kMostNamedTables) + " are allowed.");
    }
    Roster roster{scope};
    for (const Node& table : array.children) {
      const Node* label = table.find("name");
      if (label == nullptr && array.children.size() > 1) {
        refuse(source(table), path, R"(each of several tables needs a name: name = "...".)");
      }
      const Node& place = label == nullptr ? table : *label;
      const std::string& name = label == nullptr ? scope.table->name : text(*label, path + ".name");
      check_table_name(*scope.table, name, source(place));
      claim(dotted(path, name), place);
      roster.names.push_back(name);
      for (const Node& child : table.children) {
        if (&child != label) read_node(child, dotted(dotted(path, name), child.name));
      }
    }
    layer_.rosters.push_back(std::move(roster));
  }

  void read_entry(const Node& node, const std::string& path) {
    Key key = parse_key(path, source(node));
    claim(key.text(), node);
    const Node* value = is_value(node) ? &node : node.find("value");
    if (value == nullptr || !is_value(*value)) refuse(source(node), path, "needs a `value`.");
    Entry entry = make_entry(std::move(key), value->value, source(node), directory_);
    for (const Node& child : node.children) {
      if (&child != value) annotate(entry, child, dotted(path, child.name));
    }
    auto& entries = entry.key.name.empty() ? layer_.entries : named_;
    entries.push_back(std::make_shared<const Entry>(std::move(entry)));
  }

  void annotate(Entry& entry, const Node& node, const std::string& path) const {
    if (same_name(node.name, "note")) {
      entry.note = text(node, path);
    } else if (same_name(node.name, "origin")) {
      const std::array<std::string, 4> origins{"measured", "fitted", "assumed", "published"};
      entry.origin = lowered(text(node, path));
      if (std::ranges::count(origins, entry.origin) == 0) {
        refuse(source(node), path,
               shown(node.value) + " is not a choice." +
                   did_you_mean(nearest(entry.origin, origins)) + " Allowed: " + listed(origins) +
                   '.');
      }
    } else {
      const std::array<std::string, 3> keys{"value", "origin", "note"};
      refuse(source(node), path,
             "unknown key." + did_you_mean(nearest(node.name, keys)) + " Allowed: " + listed(keys) +
                 '.');
    }
  }

  template <class IsLeaf>
  [[nodiscard]] std::vector<Leaf> lines_of(const Node& table, IsLeaf is_leaf) const {
    require(Role::scenario, table);
    if (table.shape != Shape::table) {
      refuse(source(table), table.name, "must be a table: [" + folded(table.name) + "].");
    }
    std::vector<Leaf> leaves;
    collect(table, "", is_leaf, leaves);
    std::ranges::sort(leaves, {}, [](const Leaf& leaf) { return leaf.node->position; });
    return leaves;
  }

  void read_sweep(const Node& table) {
    for (const auto& [path, node] : lines_of(table, is_value)) {
      Key key = parse_key(path, source(*node));
      claim("sweep." + key.text(), *node);
      const auto* values = std::get_if<ValueList>(&node->value);
      if (values == nullptr || values->empty()) {
        refuse(source(*node), "sweep." + path, "must be a list of one or more values.");
      }
      document_.sweep.push_back({std::move(key), *values, source(*node)});
    }
  }

  void read_events(const Node& array) {
    require(Role::scenario, array);
    if (array.shape != Shape::array_of_tables && array.value != Value(ValueList{})) {
      refuse(source(array), "event", "write [[event]] above each one.");
    }
    if (array.children.size() > kMostEvents) {
      refuse(source(array), "event", "at most " + std::to_string(kMostEvents) + " are allowed.");
    }
    std::vector<Event>& events = document_.events;
    for (const Node& table : array.children) {
      Event event = read_event(table);
      const auto place = std::ranges::upper_bound(events, event.at, {}, &Event::at);
      events.insert(place, std::move(event));
    }
  }

  [[nodiscard]] Event read_event(const Node& table) const {
    const Node* at = table.find("at");
    const Node* set = table.find("set");
    if (at == nullptr || set == nullptr || set->shape != Shape::table ||
        table.children.size() > 2) {
      refuse(source(table), "event",
             R"(takes just at and set, as in at = "20ms" and set = { "nic.rx_usecs" = 50 }.)");
    }
    Event event{.source = source(*set)};
    try {
      const Parsed time = read_value(*find_table("traffic")->find("start"), at->value);
      event.at = Time{Duration{static_cast<std::int64_t>(std::get<Number>(time))}};
    } catch (const InputError& error) {
      refuse(source(*at), "event.at", error.what());
    }
    for (const auto& [path, node] : lines_of(*set, is_value)) {
      const Entry entry =
          make_entry(parse_key(path, source(*node)), node->value, source(*node), {});
      Effects().add(entry.key.text(), entry.source);
      event.set.emplace_back(entry.key.text(), entry.written);
    }
    return event;
  }

  void read_fit(const Node& table) {
    const auto is_options = [](const Node& node) {
      return std::ranges::all_of(node.children, is_value);
    };
    for (const auto& [path, node] : lines_of(table, is_options)) {
      if (node->shape != Shape::table) {
        refuse(source(*node), "fit." + path, "must be a table of options, or {} for none.");
      }
      claim("fit." + path, *node);
      FitEntry& entry = document_.fit.emplace_back(FitEntry{path});
      for (const Node& option : node->children)
        entry.options.emplace_back(option.name, option.value);
    }
  }

  Role role_;
  const std::string& file_;
  const Directory& directory_;
  Document document_;
  Layer layer_;
  std::vector<std::shared_ptr<const Entry>> named_;
  std::map<std::string, std::uint32_t> lines_;
  std::string last_variant_;
};

}  // namespace

Node parse_file(std::string_view bytes, const std::string& source) {
  if (bytes.size() > kLargestFile) {
    refuse(source, "",
           "larger than the limit of " + shown_measure(kLargestFile, Dimension::size) + '.');
  }
  return parse_toml(decoded(bytes, source), source);
}

Document read_document(std::string_view bytes, Role role, const std::string& source,
                       const Directory& directory) {
  return Reader(role, source, directory).read(parse_file(bytes, source));
}

}  // namespace nicsim::scenario
