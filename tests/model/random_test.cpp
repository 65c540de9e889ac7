// Properties that hold for any scenario. NICSIM_SEEDS=FIRST:COUNT tries other seeds.
#include <cstdlib>
#include <numeric>

#include "harness.hpp"
#include "host/world.hpp"
#include "random_scenario.hpp"

namespace nicsim::test {
namespace {

/// Calls `check` on each random scenario that is not refused.
void for_random_scenarios(const std::function<void(const Scenario&)>& check) {
  const char* wanted = std::getenv("NICSIM_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  const std::string range = wanted == nullptr ? "0:600" : wanted;
  const int first = std::stoi(range);
  const int count = std::stoi(range.substr(range.find(':') + 1));
  int refused = 0;
  for (int seed = first; seed < first + count; ++seed) {
    const std::string text = random_scenario(seed);
    INFO("NICSIM_SEEDS=" << seed << ":1\n" << (count == 1 ? text : ""));
    const Scenario scenario = Scenario::parse(text);
    try {
      static_cast<void>(scenario.check());
    } catch (const InputError&) {
      ++refused;
      continue;
    }
    check(scenario);
  }
  CHECK(refused <= count / 3);
}

double sum_of(const Result& result, const std::string& prefix) {
  double sum = 0;
  for (const Figure& figure : result.figures) {
    if (figure.key.starts_with(prefix)) sum += result.number(figure.key);
  }
  return sum;
}

void check_conservation(const Outcome& run, int cores) {
  CHECK(run["packets.offered"] ==
        run["packets.delivered"] + run["packets.dropped"] + run["packets.in_flight"]);
  CHECK(run["packets.delivered"] + run["packets.dropped"] == run.fates.size());
  CHECK(sum_of(run.result, "drops.") == run["packets.dropped"]);
  CHECK(sum_of(run.result, "cpu_by_cost_pct.") == Approx(run["cpu_busy_pct"]).margin(1e-6));
  if (run["delivered_pps"] > 0) {
    CHECK(sum_of(run.result, "stages_us.") == Approx(run["latency_us.mean"]).epsilon(1e-9));
  }
  for (int id = 0; id < cores; ++id) {
    CHECK(sum_of(run.result, "cpus." + std::to_string(id) + ".") == Approx(100).epsilon(1e-9));
  }
  CHECK(std::ranges::none_of(run.result.figures, [&](const Figure& figure) {
    return std::holds_alternative<double>(figure.value) && std::get<double>(figure.value) < 0;
  }));
}

/// A real-time thread that polls can keep its CPU for ever, in Linux as here.
std::unique_ptr<World> fair_world(const Scenario& scenario, Mode mode) {
  return std::make_unique<World>(scenario.with("app.priority", std::int64_t{0}).config(), mode,
                                 OpenRecording{});
}

void drain(World& world) {
  std::int64_t expected = 0;
  for (const TrafficConfig& traffic : world.config.traffic) expected += traffic.count;
  const auto drained = [&] {
    return world.ledger.messages_alive() == 0 && world.ledger.packets_alive() == 0 &&
           world.measure().total.whole.offered == expected;
  };
  while (world.engine.now() < Time{3000s} && !drained()) {
    world.advance_to(world.engine.now() + 1ms + ((world.engine.now() - Time{}) / 4));
  }
  INFO(world.ledger.messages_alive()
       << " messages, " << world.ledger.packets_alive() << " packets");
  CHECK(drained());
}

/// For half a millisecond, keeps moving the apps' threads. The CPUs have different clocks.
void shuffle(World& world) {
  Random random(1, "shuffle");
  const Machine& machine = world.host().machine;
  const int cores = world.config.host.cpu.cores;
  for (int id = 0; id < cores; ++id) machine.cpu(id).set_clock({1e9 + (2e9 * random.uniform())});
  Node& node = world.host().root();
  while (world.engine.now() < Time{500us}) {
    world.advance_to(world.engine.now() + scaled(10us, random.uniform()));
    const std::size_t app = random.below(node.apps().size());
    if (app == node.apps().size()) continue;
    const AppConfig& config = node.netns.config.apps[app];
    if (!config.allowed.empty() || config.cpu_quota > 0s) continue;  // The scheduler has those.
    const auto thread = static_cast<int>(random.below(config.cpus.size()));
    node.apps()[app].worker(thread).thread().move_to(
        machine.cpu(static_cast<int>(random.below(cores))));
  }
}

/// Makes ten changes in the first 2 ms, and leaves out those that the scenario refuses.
void steer(Simulation& simulation, const Scenario& scenario) {
  const Config config = scenario.config();
  Random random(config.run.seed, "steering");
  for (int i = 0; i < 10; ++i) {
    simulation.advance_to(simulation.now() + scaled(200us, random.uniform()));
    try {
      simulation.set(random_change(random, config.host.cpu.cores));
    } catch (const InputError&) {
      continue;
    }
  }
}

}  // namespace

TEST_CASE("Packets and CPU time are conserved, and the fast mode equals the plain mode") {
  for_random_scenarios([](const Scenario& scenario) {
    const Outcome fast = simulate(scenario, Mode::fast);
    const Outcome plain = simulate(scenario, Mode::plain);
    check_conservation(fast, scenario.config().host.cpu.cores);

    CHECK(std::ranges::equal(fast.fates, plain.fates, [](const Fate& a, const Fate& b) {
      return std::tie(a.sequence, a.end, a.dropped_at) == std::tie(b.sequence, b.end, b.dropped_at);
    }));
    CHECK(first_difference(fast.result, plain.result) == "none");
  });
}

TEST_CASE("Stepping and sampling a run changes no figure, and the samples add up") {
  for_random_scenarios([](const Scenario& scenario) {
    Simulation sliced(scenario);
    double delivered = 0;
    for (int step = 1; sliced.now() < sliced.end(); ++step) {
      sliced.advance_to(std::min(sliced.now() + 7us, sliced.end()));
      if (step % 5 == 0) delivered += sliced.sample().number("packets.delivered");
    }
    delivered += sliced.sample().number("packets.delivered");
    const Result whole = run(scenario);
    CHECK(first_difference(sliced.result(), whole) == "none");
    CHECK(delivered == whole.number("packets.delivered"));
  });
}

TEST_CASE("A run whose settings change conserves packets, agrees in both modes, and drains") {
  for_random_scenarios([](const Scenario& scenario) {
    const Scenario fair = scenario.with("app.priority", std::int64_t{0});
    Simulation fast(fair, Mode::fast);
    Simulation plain(fair, Mode::plain);
    for (Simulation* each : {&fast, &plain}) {
      steer(*each, fair);
      each->advance_to(each->end());
    }
    const Result result = fast.result();
    CHECK(first_difference(result, plain.result()) == "none");
    CHECK(sum_of(result, "drops.") == result.number("packets.dropped"));
    while (fast.now() < Time{3000s} && fast.result().number("packets.in_flight") > 0) {
      fast.advance_to(fast.now() + (fast.now() - Time{}));
    }
    CHECK(fast.result().number("packets.in_flight") == 0);
  });
}

// A lost wake-up or a leaked record shows as something that never leaves.
TEST_CASE("Once the traffic stops, every queue drains") {
  for_random_scenarios([](const Scenario& scenario) { drain(*fair_world(scenario, Mode::fast)); });
}

TEST_CASE("Moving threads and changing clocks loses no packet and no CPU time") {
  for_random_scenarios([](const Scenario& scenario) {
    const auto fast = fair_world(scenario, Mode::fast);
    const auto plain = fair_world(scenario, Mode::plain);
    shuffle(*fast);
    shuffle(*plain);
    CHECK(fast->ledger.fingerprint() == plain->ledger.fingerprint());
    for (int id = 0; id < fast->config.host.cpu.cores; ++id) {
      const CpuTimes times = fast->host().machine.cpu(id).times();
      CHECK(std::accumulate(times.begin(), times.end(), Time{}) == fast->engine.now());
    }
    drain(*fast);
  });
}

}  // namespace nicsim::test
