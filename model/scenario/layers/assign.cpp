#include "scenario/layers/assign.hpp"

#include <stdexcept>
#include <utility>

#include "base/text.hpp"
#include "config/schema.hpp"
#include "scenario/layers/driver_file.hpp"

namespace nicsim::scenario {
namespace {

/// Values were checked against their rules when they came in, so this only copies them.
class Assigner final : public Schema {
 public:
  Assigner(const Table& table, const Filled& filled, KernelVersion kernel)
      : table_(table), filled_(filled), kernel_(kernel) {}

 private:
  bool add(Field field, const Domain& /*domain*/, const Spec& spec) override {
    const auto found = table_.index.find(spec.key);
    if (found == table_.index.end()) {
      throw std::logic_error(dotted(table_.name, spec.key) + " is declared only for some values");
    }
    const Entry* entry = filled_.by_rule[found->second].entry;
    const Parsed& value =
        entry != nullptr ? entry->parsed : table_.rules[found->second].parsed_fallback;
    if (std::holds_alternative<Auto>(value)) return false;
    std::visit(
        [&]<class T>(T* to) {
          if constexpr (std::is_same_v<T, Driver>) {
            describe(*to, driver_chosen_by(entry));
          } else if constexpr (std::is_same_v<T, Duration>) {
            *to = Duration{static_cast<std::int64_t>(std::get<Number>(value))};
          } else if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
            *to = static_cast<T>(std::get<Number>(value));
          } else {
            *to = std::get<T>(value);
          }
        },
        field);
    return true;
  }

  void describe(Driver& driver, const DriverFile& file) const {
    Filled facts;
    for (const Entry* entry : file.facts_for(kernel_)) facts.by_rule.push_back({entry});
    Assigner assigner(driver_facts(), facts, kernel_);
    declare(assigner, driver);
    driver.name = file.name;
    driver.kind = file.setting == "veth" ? Driver::veth : Driver::physical;
  }

  const Table& table_;
  const Filled& filled_;
  KernelVersion kernel_;  ///< A driver's facts depend on it.
};

enum class Side : std::uint8_t {
  host,
  mirror,
  /// Built only so that settle() can warn of it: `given` holds just the peer's own keys.
  unused_mirror
};

class Builder {
 public:
  Builder(const Stack& stack, const std::string& file, Side side)
      : stack_(stack), file_(file), side_(side) {}

  template <class T>
  void build(T& section, std::string_view name) const {
    const Table& table = *find_table(name);
    build(section, table, stack_.fill(table, side_ != Side::host).front());
  }

  template <class T>
  void build(std::vector<T>& sections, std::string_view name, KernelVersion kernel = {}) const {
    const Table& table = *find_table(name);
    for (const Filled& filled : stack_.fill(table, side_ != Side::host)) {
      build(sections.emplace_back(), table, filled, kernel);
    }
  }

  void build(HostConfig& host) const {
    build(host.cpu, "cpu");
    build(host.kernel, "kernel");
    build(host.qdisc, "qdisc");
    build(host.costs, "costs");
    build(host.nics, "nic", host.kernel.version);
    build(host.apps, "app");
    build(host.htb_classes, "htb_class");
  }

 private:
  template <class T>
  void build(T& section, const Table& table, const Filled& filled,
             KernelVersion kernel = {}) const {
    label(section, table, filled);
    Assigner assigner(table, filled, kernel);
    declare(assigner, section);
  }

  void label(Section& section, const Table& table, const Filled& filled) const {
    section.name = filled.name;
    section.file = file_;
    section.prefix = dotted(Scope{.of_peer = side_ != Side::host, .table = &table}.path(),
                            filled.name == table.name ? "" : filled.name);
    if (!section.prefix.empty()) section.prefix += '.';

    for (const auto& [entry, by_profile, rank] : filled.by_rule) {
      if (entry == nullptr || std::holds_alternative<Auto>(entry->parsed)) continue;
      const bool inherited = side_ != Side::host && !entry->key.of_peer;
      if (inherited && side_ == Side::unused_mirror) continue;
      std::string source = entry->source;
      if (inherited) source += " (" + entry->key.text() + ')';
      section.given.emplace(entry->key.rule->key,
                            Section::Given{std::move(source), by_profile, rank});
    }
  }

  const Stack& stack_;
  const std::string& file_;
  Side side_;
};

}  // namespace

Config assign(const Stack& stack, const std::string& file) {
  Config config;
  const Builder builder(stack, file, Side::host);
  builder.build(config.run, "");
  builder.build(config.link, "link");
  builder.build(config.path, "path");
  builder.build(config.peer, "peer");
  builder.build(config.control, "control");
  builder.build(config.traffic, "traffic");
  builder.build(config.host);
  if (config.peer.model == PeerModel::mirror || config.host.on_veth()) {
    Builder(stack, file, Side::mirror).build(config.mirror);
  } else if (stack.user_describes_peer()) {
    Builder(stack, file, Side::unused_mirror).build(config.mirror);
  }
  return config;
}

}  // namespace nicsim::scenario
