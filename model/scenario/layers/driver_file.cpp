#include "scenario/layers/driver_file.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <ranges>

#include "base/text.hpp"
#include "nicsim/error.hpp"
#include "scenario/layers/document.hpp"
#include "scenario/syntax/toml.hpp"

namespace nicsim::scenario {
namespace {

class DriverReader {
 public:
  DriverReader(const std::string& path, DriverFile& driver) : path_(path), driver_(driver) {}

  void read(const Node& root) {
    if (root.children.empty()) refuse(path_, "", "is empty, and so describes no driver.");
    // A newer format may have keys that this one lacks, so it is the better complaint.
    const Node* format = root.find("format");
    if (format != nullptr) make_entry(parse_key("format", ""), format->value, source(*format), {});
    for (const Node& node : root.children) {
      if (same_name(node.name, "before")) {
        read_older(node);
      } else if (&node != format && !same_name(node.name, "description")) {
        read_node(node, folded(node.name), std::nullopt);
      }
    }
    check_rings({});
    for (const DriverFile::Fact& fact : driver_.facts) check_rings(fact.before.value_or(kNewest));
  }

 private:
  using Before = std::optional<KernelVersion>;
  static constexpr KernelVersion kNewest{1000, 0};

  [[nodiscard]] std::string source(const Node& node) const {
    return path_ + ':' + std::to_string(node.position.line);
  }

  [[nodiscard]] Parsed parsed(const Rule& rule, const Value& value, const Node& node,
                              std::string_view key) const {
    try {
      return read_value(rule, value);
    } catch (const InputError& error) {
      refuse(source(node), key, error.what());
    }
  }

  void read_older(const Node& table) {
    const std::string how = R"(takes a kernel version in quotes, as in [before."6.4"].)";
    if (table.shape != Node::Shape::table) refuse(source(table), "before", how);
    for (const Node& kernels : table.children) {
      if (kernels.shape != Node::Shape::table || kernels.name.find('.') == std::string::npos) {
        refuse(source(kernels), "before", how);
      }
      const Parsed version = parsed({.kind = Kind::version}, kernels.name, kernels, "before");
      for (const Node& node : kernels.children) {
        read_node(node, folded(node.name), std::get<KernelVersion>(version));
      }
    }
  }

  void read_node(const Node& node, const std::string& key, Before before) {
    if (node.shape != Node::Shape::table || node.find("value") != nullptr ||
        node.find("from") != nullptr) {
      return read_fact(node, key, before);
    }
    for (const Node& child : node.children) {
      read_node(child, dotted(key, folded(child.name)), before);
    }
  }

  void read_fact(const Node& node, const std::string& key, Before before) {
    const auto [first, is_new] = lines_.emplace(std::pair(key, before), node.position.line);
    if (!is_new) {
      refuse(source(node), key, "already given on line " + std::to_string(first->second) + '.');
    }
    const Node* value = node.shape == Node::Shape::value ? &node : node.find("value");
    if (value == nullptr || value->shape != Node::Shape::value) {
      refuse(source(node), key, "needs a `value`.");
    }
    Entry entry{.key = known_key(node, key, before), .written = value->value};
    entry.source = source(node);
    entry.parsed = parsed(*entry.key.rule, entry.written, node, key);
    for (const Node& child : node.children) {
      if (&child == value) continue;
      const auto* from = std::get_if<std::string>(&child.value);
      if (from == nullptr || !same_name(child.name, "from")) {
        refuse(source(child), dotted(key, child.name), R"(a fact has `value` and from = "text".)");
      }
      entry.note = *from;
    }
    if (entry.key.table == &driver_facts()) {
      driver_.facts.push_back({std::move(entry), before});
    } else {
      driver_.defaults.push_back(std::move(entry));
    }
  }

  [[nodiscard]] Key known_key(const Node& node, const std::string& key, Before before) const {
    constexpr std::string_view kDefaults = "defaults.";
    const bool is_default = key.starts_with(kDefaults);
    if (is_default && before) refuse(source(node), key, "a default holds for every kernel.");
    Key known;
    known.table = is_default ? find_table("nic") : &driver_facts();
    known.rule = known.table->find(key.substr(is_default ? kDefaults.size() : 0));
    if (known.rule != nullptr && known.rule->kind != Kind::driver) return known;

    std::vector<std::string> keys;
    for (const Rule& rule : driver_facts().rules) keys.push_back(rule.key);
    for (const Rule& rule : find_table("nic")->rules) {
      if (rule.kind != Kind::driver) keys.push_back(dotted("defaults", rule.key));
    }
    refuse(source(node), key,
           "a driver file has no such key." + did_you_mean(nearest(key, keys)) +
               " docs/reference.md lists them.");
  }

  void check_rings(KernelVersion kernel) const {
    const std::vector<const Entry*> facts = driver_.facts_for(kernel);
    for (const std::string ring : {"rings.rx", "rings.tx"}) {
      const Entry* min = facts[driver_facts().index.at(ring + "_min")];
      const Entry* max = facts[driver_facts().index.at(ring + "_max")];
      if (min != nullptr && max != nullptr &&
          std::get<Number>(min->parsed) > std::get<Number>(max->parsed)) {
        refuse(min->source, ring + "_min", "is above " + ring + "_max.");
      }
    }
  }

  const std::string& path_;
  DriverFile& driver_;
  std::map<std::pair<std::string, Before>, std::uint32_t> lines_;
};

DriverFile read_driver(const std::string& setting, const std::string& path,
                       std::string_view bytes) {
  DriverFile driver{.name = std::filesystem::path(path).stem(), .setting = setting};
  DriverReader(path, driver).read(parse_file(bytes, path));
  return driver;
}

std::shared_ptr<const DriverFile> bundled_driver(const File& file) {
  // Bundled text cannot change, so remembering its parse is not state that a caller could see.
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const DriverFile>> known;
  const std::scoped_lock lock(mutex);
  auto& driver = known[file.name];
  if (!driver) {
    driver = std::make_shared<const DriverFile>(read_driver(file.name, file.path, file.read()));
  }
  return driver;
}

}  // namespace

std::vector<const Entry*> DriverFile::facts_for(KernelVersion kernel) const {
  const std::vector<Rule>& rules = driver_facts().rules;
  std::vector<const Fact*> chosen(rules.size());
  std::vector<const Entry*> entries(rules.size());
  for (const Fact& fact : facts) {
    if (fact.before && kernel >= *fact.before) continue;
    const auto rule = static_cast<std::size_t>(fact.entry.key.rule - rules.data());
    const Fact* other = chosen[rule];
    if (other != nullptr && other->before && !(fact.before && fact.before < other->before))
      continue;
    chosen[rule] = &fact;
    entries[rule] = &fact.entry;
  }
  return entries;
}

bool DriverFile::displaces(const Entry& entry) const {
  return (entry.origin == "assumed" || entry.origin == "published") &&
         std::ranges::any_of(defaults,
                             [&](const Entry& own) { return own.key.rule == entry.key.rule; });
}

std::shared_ptr<const DriverFile> load_driver(const std::string& name_or_path,
                                              const Directory& from, std::string_view asker) {
  const auto is_named = [&](const std::string& name) { return same_name(name, name_or_path); };
  const bool bundled = std::ranges::any_of(bundled_names(Role::driver), is_named);
  const File file =
      locate(Role::driver, name_or_path, bundled ? Directory{.bundled = true} : from, asker);
  if (file.bundled) return bundled_driver(file);
  return restore_driver(absolute_path(file.path, {}), file.read());
}

std::shared_ptr<const DriverFile> restore_driver(const std::string& setting, std::string bytes) {
  if (!setting.starts_with('/')) return load_driver(setting, {.bundled = true}, "");
  DriverFile driver = read_driver(setting, setting, bytes);
  driver.bytes = std::move(bytes);
  return std::make_shared<const DriverFile>(std::move(driver));
}

const DriverFile& driver_chosen_by(const Entry* entry) {
  static const auto generic = load_driver("generic", {}, "");
  return entry != nullptr ? *entry->driver : *generic;
}

}  // namespace nicsim::scenario
