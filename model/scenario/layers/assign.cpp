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

  bool flag(bool& field, const Spec& spec) override { return copy(field, spec); }
  bool count(std::int64_t& field, Range<std::int64_t> /*range*/, const Spec& spec) override {
    return narrow(field, spec);
  }
  bool number(double& field, Range<double> /*range*/, const Spec& spec) override {
    return narrow(field, spec);
  }
  bool bytes(std::int64_t& field, Range<std::int64_t> /*range*/, const Spec& spec) override {
    return narrow(field, spec);
  }
  bool duration(Duration& field, Duration /*bare*/, Range<Duration> /*range*/,
                const Spec& spec) override {
    std::int64_t ticks = field.count();
    const bool assigned = narrow(ticks, spec);
    field = Duration{ticks};
    return assigned;
  }
  bool bit_rate(BitRate& field, double /*bare*/, Range<double> /*range*/,
                const Spec& spec) override {
    return narrow(field.bits_per_s, spec);
  }
  bool frequency(Frequency& field, Range<double> /*range*/, const Spec& spec) override {
    return narrow(field.hz, spec);
  }
  bool rate(Rate& field, const Spec& spec) override { return copy(field, spec); }
  bool cost(Cost& field, Duration /*bare*/, const Spec& spec) override { return copy(field, spec); }
  bool sizes(SizeMix& field, Range<int> /*range*/, const Spec& spec) override {
    return copy(field, spec);
  }
  bool list(std::vector<int>& field, Range<int> /*range*/, const Spec& spec) override {
    return copy(field, spec);
  }
  bool version(KernelVersion& field, const Spec& spec) override { return copy(field, spec); }
  bool text(std::string& field, const Spec& spec) override { return copy(field, spec); }
  bool path(std::string& field, const Spec& spec) override { return copy(field, spec); }
  bool words(std::vector<std::string>& field, std::initializer_list<std::string_view> /*choices*/,
             const Spec& spec) override {
    return copy(field, spec);
  }
  bool driver(Driver& field, const Spec& spec) override {
    const DriverFile& file =
        driver_chosen_by(filled_.by_rule[table_.index.find(spec.key)->second].entry);
    Filled facts;
    for (const Entry* entry : file.facts_for(kernel_)) facts.by_rule.push_back({entry});
    Assigner assigner(driver_facts(), facts, kernel_);
    declare(assigner, field);
    field.name = file.name;
    field.kind = file.setting == "veth" ? Driver::veth : Driver::physical;
    return true;
  }
  bool pick(int& index, std::span<const std::string_view> /*names*/, const Spec& spec) override {
    return narrow(index, spec);
  }

 private:
  template <class T>
  bool copy(T& field, const Spec& spec) const {
    const auto found = table_.index.find(spec.key);
    if (found == table_.index.end()) {
      throw std::logic_error(dotted(table_.name, spec.key) + " is declared only for some values");
    }
    const Entry* entry = filled_.by_rule[found->second].entry;
    const Parsed& value =
        entry != nullptr ? entry->parsed : table_.rules[found->second].parsed_fallback;
    if (std::holds_alternative<Auto>(value)) return false;
    field = std::get<T>(value);
    return true;
  }

  template <class T>
  bool narrow(T& field, const Spec& spec) const {
    Number number = 0;
    if (!copy(number, spec)) return false;
    field = static_cast<T>(number);
    return true;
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
  builder.build(config.peer, "peer");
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
