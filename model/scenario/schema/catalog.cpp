#include "scenario/schema/catalog.hpp"

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "base/text.hpp"
#include "config/config.hpp"
#include "config/schema.hpp"
#include "nicsim/bundle.hpp"

namespace nicsim {
namespace scenario {
namespace {

/// Writes each declaration down as a rule, and assigns nothing.
class Recorder final : public Schema {
 public:
  explicit Recorder(Table& table) : table_(table) {}

 private:
  bool add(Field /*field*/, const Domain& domain, const Spec& spec) override {
    Rule rule{.kind = domain.kind,
              .key = std::string(spec.key),
              .fallback = std::string(spec.fallback),
              .help = std::string(spec.help),
              .in_linux = std::string(spec.in_linux),
              .takes_auto = spec.takes_auto || spec.fallback == kAuto,
              .min = domain.min,
              .max = domain.max,
              .bare = domain.bare,
              .choices = {domain.choices.begin(), domain.choices.end()}};
    for (const BundledFile& file : bundled_files()) {
      if (rule.kind == Kind::driver && file.path.starts_with(kBundledDrivers)) {
        rule.choices.push_back(std::filesystem::path(file.path).stem());
      }
    }
    const std::string key = dotted(table_.name, rule.key);
    if (rule.key != folded(rule.key) ||
        !table_.index.emplace(rule.key, table_.rules.size()).second) {
      throw std::logic_error(key + " is declared twice, or not in lower case with underscores");
    }
    try {
      rule.parsed_fallback = read_value(rule, rule.fallback);
    } catch (const InputError& error) {
      throw std::logic_error("the default of " + key + ": " + error.what());
    }
    table_.rules.push_back(std::move(rule));
    return false;
  }

  Table& table_;
};

/// The top-level keys that choose the layers, and so never reach the model.
struct TopLevel : RunConfig {};

void declare(Schema& s, TopLevel& top) {
  int format = 0;
  std::string name;
  s.count(format, {1, kFormat}, {"format", "1", "The version of the file format."});
  s.text(name, {"profile", "generic", "The machine: a bundled name or a path. Empty: none."});
  s.text(name, {"variant", "", "Applies [variants.NAME] of the profile, then of the scenario."});
  s.text(name, {"workload", kAuto,
                "Applies [workloads.NAME] of the profile, if it has that: the app and the client "
                "that were fitted along with the machine. Auto: the name of the scenario's file."});
  nicsim::declare(s, top);
}

template <class Config>
Table record(std::string name, bool of_host = false, Table::Count count = Table::Count::one) {
  Table table{.name = std::move(name), .count = count, .of_host = of_host};
  Recorder recorder(table);
  Config config;
  declare(recorder, config);
  return table;
}

std::vector<Table> record_all() {
  using enum Table::Count;
  constexpr bool kOfHost = true;
  std::vector<Table> all;
  all.push_back(record<TopLevel>(""));
  all.push_back(record<LinkConfig>("link"));
  all.push_back(record<PathConfig>("path"));
  all.push_back(record<CpuConfig>("cpu", kOfHost));
  all.push_back(record<NicConfig>("nic", kOfHost, one_unless_listed));
  all.push_back(record<KernelConfig>("kernel", kOfHost));
  all.push_back(record<QdiscConfig>("qdisc", kOfHost));
  all.push_back(record<HtbClassConfig>("htb_class", kOfHost, none_unless_given));
  all.push_back(record<AppConfig>("app", kOfHost, one_unless_listed));
  all.push_back(record<TrafficConfig>("traffic", !kOfHost, one_unless_listed));
  all.push_back(record<PeerConfig>("peer"));
  all.push_back(record<CostConfig>("costs", kOfHost));
  all.push_back(record<ControlConfig>("control"));
  all.push_back({.name = "policy", .any = Rule{}});
  return all;
}

}  // namespace

const Rule* Table::find(std::string_view key) const {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : &rules[found->second];
}

bool Table::starts_key(std::string_view word) const {
  return std::ranges::any_of(rules, [&](const Rule& rule) {
    return std::string_view(rule.key).substr(0, rule.key.find('.')) == word;
  });
}

std::span<const Table> tables() {
  static const std::vector<Table> all = record_all();
  return all;
}

const Table& driver_facts() {
  static const Table facts = record<Driver>("");
  return facts;
}

const Table* find_table(std::string_view name) {
  const auto found = std::ranges::find(tables(), name, &Table::name);
  return found == tables().end() ? nullptr : &*found;
}

}  // namespace scenario

std::vector<Parameter> parameters() {
  std::vector<Parameter> all;
  for (const scenario::Table& table : scenario::tables()) {
    for (const scenario::Rule& rule : table.rules) {
      all.push_back(describe(rule, scenario::dotted(table.name, rule.key)));
    }
  }
  return all;
}

}  // namespace nicsim
