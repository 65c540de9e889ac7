// Traces and records against the result of the same run, on random scenarios.
#include <map>
#include <sstream>

#include "harness.hpp"
#include "random_scenario.hpp"

namespace nicsim::test {
namespace {

/// The first value under this key in an event's line, without quotes.
std::string field(const std::string& line, const std::string& key) {
  std::size_t at = line.find('"' + key + "\":");
  if (at == std::string::npos) return {};
  at += key.size() + 3;
  if (line[at] == '"') ++at;
  return line.substr(at, line.find_first_of("\",}", at) - at);
}

/// Goes through a trace as a viewer would.
struct Viewer {
  struct Cpu {
    std::vector<std::string> open;  ///< Categories.
    double at_us = 0;
    std::map<std::string, double> mode_us;
  };

  std::map<int, Cpu> cpus;  ///< By thread id.
  std::map<std::string, double> counts;
  std::vector<std::string> faults;

  explicit Viewer(const std::string& trace) {
    std::istringstream lines(trace);
    for (std::string line; std::getline(lines, line);) read(line);
  }

  static std::string mode_of(const std::vector<std::string>& open) {
    const std::string& top = open.back() == "poll" ? open[open.size() - 2] : open.back();
    return top == "thread" ? "kernel" : top;
  }

  void read(const std::string& line) {
    const std::string phase = field(line, "ph");
    if (phase == "C" && line.find(":-") != std::string::npos) faults.push_back(line);
    if (phase != "B" && phase != "E") return;
    Cpu& cpu = cpus[std::stoi(field(line, "tid"))];
    const double us = std::stod(field(line, "ts"));
    if (us < cpu.at_us || (phase == "E" && cpu.open.empty())) return faults.push_back(line);
    if (!cpu.open.empty()) cpu.mode_us[mode_of(cpu.open)] += us - cpu.at_us;
    cpu.at_us = us;
    if (phase == "E") return cpu.open.pop_back();

    const std::string category = field(line, "cat");
    const bool outermost = category == "thread" || category == "idle";
    if (outermost && !cpu.open.empty()) faults.push_back(line);
    cpu.open.push_back(category);
    const std::string name = field(line, "name");
    if (field(line, "pid") == "1" && name != "poll backlog") ++counts[category];
  }
};

std::vector<Scenario> random_scenarios(int count) {
  std::vector<Scenario> scenarios;
  for (int seed = 0; std::ssize(scenarios) < count; ++seed) {
    const Scenario scenario =
        Scenario::parse(random_scenario(seed), "seed " + std::to_string(seed));
    try {
      static_cast<void>(scenario.check());
      scenarios.push_back(scenario);
    } catch (const InputError&) {
      continue;
    }
  }
  return scenarios;
}

struct Traced {
  std::string text;
  Result result;
};

Traced traced(const Scenario& scenario, TraceOptions trace = {}, Mode mode = Mode::fast) {
  Traced out;
  trace.write = [&](std::string_view piece) { out.text += piece; };
  out.result = run(scenario, {.mode = mode, .trace = trace});
  return out;
}

bool same(const Result& a, const Result& b) {
  return std::ranges::equal(a.figures, b.figures, [](const Figure& x, const Figure& y) {
    return x.key == y.key && x.value == y.value;
  });
}

}  // namespace

TEST_CASE("A trace changes no result, nests, and has the result's CPU times") {
  for (const Scenario& random : random_scenarios(60)) {
    INFO(random.source());
    const Scenario scenario = random.with("warmup", "300us").with("duration", "1ms");
    const auto [text, result] = traced(scenario);
    CHECK(same(result, run(scenario)));
    Viewer viewer(text);
    CAPTURE(viewer.faults);
    CHECK(viewer.faults.empty());
    for (auto& [thread, cpu] : viewer.cpus) {
      CHECK(cpu.open.empty());
      double total_us = 0;
      for (const auto& [mode, us] : cpu.mode_us) total_us += us;
      CHECK(total_us == exactly(1000));
      if (thread >= 20'000) continue;  // The peer's.
      for (const char* mode :
           {"hardirq", "softirq", "kernel", "user", "polling", "idle", "steal"}) {
        const std::string key = "cpus." + std::to_string(thread - 10'000) + '.' + mode + "_pct";
        CHECK(cpu.mode_us[mode] == exactly(10 * result.number(key)));
      }
    }
  }
}

TEST_CASE("A trace from time zero has every poll and context switch") {
  for (const Scenario& random : random_scenarios(30)) {
    INFO(random.source());
    const auto [text, result] = traced(random.with("warmup", 0).with("duration", "1ms"));
    Viewer viewer(text);
    CHECK(viewer.counts["poll"] == result.number("counters.napi_polls"));
    CHECK(viewer.counts["thread"] == result.number("counters.context_switches"));
  }
}

TEST_CASE("Lazy arrivals and skipped spins are traced as the plain mode has them") {
  for (const Scenario& random : random_scenarios(30)) {
    INFO(random.source());
    const Scenario scenario = random.with("warmup", "300us").with("duration", "500us");
    CHECK((traced(scenario).text == traced(scenario, {}, Mode::plain).text));
  }
}

TEST_CASE("A trace that reaches its limit says where it was cut, and the run goes on") {
  const Scenario scenario = scenario_of("profile=generic");
  Time cut = kNever;
  const auto [text, result] =
      traced(scenario, {.max_events = 1000, .on_cut = [&](Time time) { cut = time; }});
  CHECK(same(result, run(scenario)));
  CHECK(std::ranges::count(text, '\n') < 1050);
  CHECK(text.find("cut at 1000 events") != std::string::npos);
  for (const auto& [thread, cpu] : Viewer(text).cpus) {
    CHECK(cpu.open.empty());
    CHECK(cpu.at_us == exactly(to_us(cut - Time{})));
  }
}

TEST_CASE("Records hold each message that ended, with stages that add up to its latency") {
  for (const Scenario& scenario : random_scenarios(60)) {
    INFO(scenario.source());
    Records records;
    const Result result = run(scenario, {.records = &records});
    CHECK(same(result, run(scenario)));
    const auto delivered = std::ranges::count(records.dropped_at, Records::kDelivered);
    CHECK(delivered == result.number("packets.delivered"));
    CHECK(std::ssize(records.end) - delivered == result.number("packets.dropped"));
    int wrong = 0;
    for (std::size_t row = 0; row < records.end.size(); ++row) {
      Time end = records.start[row];
      for (const auto& stage : records.stages) end += stage.times[row];
      if (records.dropped_at[row] == Records::kDelivered && end != records.end[row]) ++wrong;
    }
    CHECK(wrong == 0);
  }
}

}  // namespace nicsim::test
