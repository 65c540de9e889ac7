// duration = "auto": where it ends, and that finding the end changes nothing.
#include <cmath>

#include "harness.hpp"

namespace nicsim::test {
namespace {

using namespace std::chrono_literals;

/// One server with exponential work of 10 us, at a load of 0.6.
constexpr std::string_view kOneServer =
    "traffic.pattern=poisson traffic.rate=60kpps app.work=10us app.work_cv=1 ";

Scenario auto_scenario(std::string_view settings, std::string_view toml = "") {
  return scenario_of("duration=auto " + std::string(settings), toml);
}

Outcome run_auto(std::string_view settings, std::string_view toml = "") {
  return {run(auto_scenario(settings, toml))};
}

}  // namespace

TEST_CASE("An automatic duration gives every figure of a plain run as long") {
  const std::string settings =
      GENERATE(std::string(kOneServer), "profile=generic warmup=3ms traffic.rate=20kpps",
               "traffic.pattern=closed_loop app.kind=echo app.socket=tcp app.work=20us",
               "app.kind=source traffic.rate=1Mpps app.work=2us");
  INFO(settings);
  const Result found = run_auto(settings).result;
  const Result plain = run(scenario_of(settings).with("duration", found.at("auto.duration_s")));
  CHECK(found.figures.size() == plain.figures.size() + 2);
  for (const auto& [key, value] : plain.figures) {
    INFO(key);
    if (key != "warnings") CHECK(found.at(key) == value);
  }
}

TEST_CASE("A finer precision takes a longer run, and holds against queueing theory") {
  const Outcome rough = run_auto(std::string(kOneServer) + "precision=20%");
  const Outcome fine = run_auto(std::string(kOneServer) + "precision=3%");
  CHECK(fine["auto.duration_s"] >= 8 * rough["auto.duration_s"]);
  CHECK(rough["auto.precision_pct"] <= 20);
  CHECK(fine["auto.precision_pct"] <= 3);
  // Pollaczek and Khinchine's wait: 0.6 / (1 - 0.6) * (1 + 1) / 2 * 10 us.
  CHECK(fine["latency_us.mean"] == Approx(15).epsilon(0.03));
  CHECK(fine["delivered_pps"] == Approx(60e3).epsilon(0.03));
}

TEST_CASE("An automatic duration waits for what is slow") {
  const std::string steady = "traffic.rate=100kpps app.work=1us ";
  REQUIRE(run_auto(steady)["auto.duration_s"] < 0.02);
  const auto [settings, least_s] = GENERATE(table<std::string, double>({
      {"traffic.start=100ms", 0.2},
      {"app.cpu_quota=90ms app.cpu_period=100ms", 0.8},
      {"app.stall=1us app.stall_every=50ms", 0.4},
      {"traffic.on_time=50ms traffic.off_time=1us", 0.4},
      {"cpu.governor=ondemand kernel.hz=100", 0.16},
      {"app.socket=tcp traffic.rate=1kpps link.delay=25ms", 6.4},
  }));
  INFO(settings);
  CHECK(run_auto(steady + settings)["auto.duration_s"] >= least_s);
}

TEST_CASE("Batches that each hold one stall do not make the loss seem precise") {
  // A stall of 20 ms in each 250 ms overflows the socket's buffer.
  const std::string stalls =
      "traffic.rate=20kpps kernel.rmem_default=20000 app.stall=20ms app.stall_every=250ms ";
  const double truth = run(scenario_of(stalls + "duration=50s")).number("loss_pct");
  const Outcome found = run_auto(stalls + "precision=2%");
  REQUIRE(truth > 5);
  CHECK(found["auto.precision_pct"] >= 100 * std::abs(found["loss_pct"] / truth - 1));
  CHECK(found["auto.duration_s"] >= 50 * 0.25);
}

TEST_CASE("An automatic duration outlasts the last event and a stream that stops") {
  const Outcome evented = run_auto("traffic.rate=10kpps app.work=1us",
                                   "[[event]]\nat = '300ms'\nset = {'app.batch' = 2}");
  CHECK(evented["auto.duration_s"] >= 0.6);
  CHECK_FALSE(evented.says("after the run's end"));
  const Outcome mixed = run_auto("traffic.a.rate=100kpps traffic.b.rate=1kpps traffic.b.count=200",
                                 "traffic = [{name = 'a'}, {name = 'b'}]");
  CHECK(mixed["streams.b.packets.delivered"] == 200);
}

TEST_CASE("An automatic duration ends with finite traffic") {
  const std::string ending =
      GENERATE("traffic.count=300", "traffic.stop=5ms",
               "traffic.count=300 traffic.pattern=closed_loop app.kind=echo");
  INFO(ending);
  const Outcome outcome = simulate(auto_scenario(std::string(kOneServer) + ending));
  CHECK(outcome["packets.in_flight"] == 0);
  CHECK(1e6 * outcome["auto.duration_s"] ==
        Approx(outcome.time_us(outcome.fates.size() - 1)).epsilon(0.02));
  CHECK(outcome.says("the traffic had ended; there are too few messages to judge latency_us.p99"));
}

TEST_CASE("An automatic duration gives up on a growing backlog, but not on a buffer that fills") {
  const Outcome growing = run_auto("app.kind=source traffic.rate=1Mpps app.work=2us");
  CHECK(growing["auto.duration_s"] < 0.05);
  CHECK(growing.says("a backlog keeps growing; latency_us.mean cannot settle"));
  CHECK(std::isnan(growing["auto.precision_pct"]));

  const Outcome filling = run_auto("traffic.rate=55kpps app.work=20us");
  CHECK(filling["loss_pct"] == Approx(100.0 * 5 / 55).epsilon(0.05));
  CHECK_FALSE(filling.says("automatic duration"));
}

TEST_CASE("An automatic duration does not wait for a median that lies at a step") {
  // Of each pair, the second waits for the first.
  const Outcome outcome =
      run_auto("traffic.pattern=burst traffic.burst=2 traffic.rate=50kpps app.work=10us");
  CHECK(outcome["packets.offered"] < 500'000);
  CHECK(outcome["auto.precision_pct"] > 50);
  CHECK(outcome.says("lies at a step"));
  CHECK(outcome.says("latency_us.p50 is known only to within"));
}

TEST_CASE("An automatic duration ends at its limit of work, and says what it lacks") {
  // Each millisecond of each core counts as a packet.
  const Outcome outcome = run_auto(std::string(kOneServer) + "traffic.rate=10pps cpu.cores=256");
  CHECK(outcome["auto.duration_s"] == 65.536);
  CHECK(outcome.says("10 million packets, which is its limit"));
  CHECK(outcome.says("is known only to within"));
}

TEST_CASE("Stepping finds the same end, and may then go on") {
  const Scenario scenario = auto_scenario(std::string(kOneServer) + "precision=20%");
  const Result whole = run(scenario);
  Simulation simulation(scenario, Mode::plain);
  CHECK(simulation.end() == Time{24h});
  while (simulation.now() < simulation.end()) simulation.advance_to(simulation.now() + 777us);
  CHECK(simulation.now() == simulation.end());
  for (const char* key : {"auto.duration_s", "auto.precision_pct", "fingerprint"}) {
    CHECK(simulation.result().at(key) == whole.at(key));
  }
  const Time later = simulation.end() + 1s;
  simulation.advance_to(later);
  CHECK(simulation.now() == later);
}

TEST_CASE("An automatic duration is refused where it has no meaning") {
  CHECK_THROWS_WITH(auto_scenario("traffic.pattern=injected").check(),
                    Catch::Contains("works only where nicsim makes the traffic"));
  CHECK_THROWS_WITH(auto_scenario("", "traffic = []").check(), Catch::Contains("needs traffic"));
  CHECK_THROWS_WITH(auto_scenario("precision=5"), Catch::Contains("precision"));
  CHECK(ideal("precision=1%").says("precision has no effect: duration is not auto"));
}

}  // namespace nicsim::test
