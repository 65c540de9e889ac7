// nicsim::Simulation, driven as a program that embeds it would.
#include <stdexcept>

#include "harness.hpp"
#include "nicsim/error.hpp"

namespace nicsim::test {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

/// A payload of 18 bytes takes 1 us on this link, and one of 102 takes 2 us.
struct Driven {
  explicit Driven(const std::string& settings = "")
      : simulation(scenario_of("link.speed=672Mbit/s traffic.pattern=injected " + settings)) {
    simulation.on_output([this](const Fate& fate) { fates.push_back(fate); });
  }

  Simulation simulation;
  std::vector<Fate> fates;
};

}  // namespace

TEST_CASE("An injected message comes out at its time, and no sooner", "[simulation]") {
  Driven host("nic.rx_usecs=50 costs.recv=3us traffic.flows=2");
  host.simulation.inject(Time{10us}, {.flow = 1, .payload = 102});
  CHECK(host.simulation.now() == Time{10us});

  host.simulation.advance_to(Time{65us} - Duration{1});
  CHECK(host.fates.empty());
  CHECK(host.simulation.result().number("packets.in_flight") == 1);

  host.simulation.advance_to(Time{65us});
  REQUIRE(host.fates.size() == 1);
  CHECK(host.fates[0].flow == 1);
  CHECK(host.fates[0].start == Time{12us});
  CHECK(host.fates[0].end == Time{12us + 50us + 3us});
  CHECK(host.fates[0].dropped_at.empty());
}

TEST_CASE("Stepping from deadline to deadline misses no delivery", "[simulation]") {
  const auto [kind, done_us] = GENERATE(table<std::string, int>({
      {"sink", 1 + 50 + 3},
      {"echo", 1 + 50 + 3 + 1},
      {"source", 1},
  }));
  Driven host("nic.rx_usecs=50 costs.recv=3us app.kind=" + kind);
  host.simulation.inject(Time{}, {.payload = 18});
  int steps = 0;
  for (; host.fates.empty() && steps < 100; ++steps) {
    host.simulation.advance_to(host.simulation.next_deadline());
  }
  CHECK(host.simulation.now() == Time{done_us * 1us});
  REQUIRE(host.fates.size() == 1);
  CHECK(host.fates[0].end == host.simulation.now());

  host.simulation.advance_to(Time{1s});
  CHECK(host.simulation.next_deadline() == kNever);
}

TEST_CASE("Injecting a schedule gives what the schedule gives", "[simulation]") {
  const std::string noisy = "profile=generic app.kind=echo ";
  Driven host(noisy);
  for (int i = 0; i < 100; ++i) host.simulation.inject(Time{i * 10us}, {.payload = 18});
  host.simulation.advance_to(host.simulation.end());
  const Result scheduled = run(scenario_of(noisy + "link.speed=672Mbit/s traffic.count=100"));
  CHECK(host.fates.size() == 100);
  CHECK(host.simulation.result().at("fingerprint") == scheduled.at("fingerprint"));
}

TEST_CASE("A drop is reported with its place", "[simulation]") {
  Driven host("nic.rx_ring=2 nic.rx_usecs=50");
  for (int i = 0; i < 2; ++i) host.simulation.inject(Time{}, {.payload = 18});
  host.simulation.advance_to(Time{2us});
  REQUIRE(host.fates.size() == 1);
  CHECK(host.fates[0].sequence == 1);
  CHECK(host.fates[0].dropped_at == "nic");
}

TEST_CASE("A result covers the time from the warm-up until now", "[simulation]") {
  Simulation simulation(scenario_of("warmup=1ms duration=2ms"));
  CHECK(simulation.end() == Time{3ms});
  CHECK(simulation.result().number("delivered_pps") == 0);
  simulation.advance_to(Time{5ms});
  CHECK(simulation.result().number("packets.delivered") == 500);
  CHECK(simulation.result().number("delivered_pps") == Approx(100'000));
}

TEST_CASE("A simulation refuses what it cannot do, and is none the worse", "[simulation]") {
  Driven host;
  Simulation& simulation = host.simulation;
  simulation.advance_to(Time{1ms});
  CHECK_THROWS_AS(simulation.advance_to(Time{1us}), InputError);
  CHECK_THROWS_AS(simulation.advance_to(kNever), InputError);
  CHECK_THROWS_AS(simulation.inject(Time{1us}, {}), InputError);
  CHECK_THROWS_WITH(simulation.inject(Time{2ms}, {.stream = 1}), Contains("stream"));
  CHECK_THROWS_WITH(simulation.inject(Time{2ms}, {.flow = 1}), Contains("traffic.flows"));
  CHECK_THROWS_WITH(simulation.inject(Time{2ms}, {.payload = -1}), Contains("0 to 65507"));
  CHECK_THROWS_WITH(simulation.inject(Time{2ms}, {.payload = 65508}), Contains("0 to 65507"));
  CHECK_THROWS_WITH(Simulation(scenario_of("")).inject(Time{}, {}), Contains("\"injected\""));
  CHECK_THROWS_AS(Simulation(scenario_of("app.cpus=[2]")), InputError);

  simulation.inject(Time{1ms}, {});
  simulation.advance_to(Time{2ms});
  CHECK(host.fates.size() == 1);
}

TEST_CASE("An empty callback ends the reports", "[simulation]") {
  Driven host;
  host.simulation.on_output({});
  host.simulation.inject(Time{}, {});
  host.simulation.advance_to(Time{1ms});
  CHECK(host.fates.empty());
  CHECK(host.simulation.result().number("packets.delivered") == 1);
}

TEST_CASE("A callback that throws or calls back ends the simulation", "[simulation]") {
  Simulation simulation(scenario_of(""));
  SECTION("throws") {
    simulation.on_output([](const Fate& /*fate*/) { throw std::runtime_error("enough"); });
    CHECK_THROWS_WITH(simulation.advance_to(Time{1ms}), "enough");
  }
  SECTION("calls back") {
    simulation.on_output([&](const Fate& /*fate*/) { simulation.advance_to(Time{1ms}); });
    CHECK_THROWS_AS(simulation.advance_to(Time{1ms}), InputError);
  }
  CHECK_THROWS_AS(simulation.advance_to(Time{2ms}), InputError);
  CHECK_THROWS_AS(simulation.result(), InputError);
}

}  // namespace nicsim::test
