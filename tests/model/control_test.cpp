// Runs that are sampled and changed, and traffic that changes by itself.
#include "harness.hpp"

namespace nicsim::test {
namespace {

using Catch::Contains;

class Halver final : public Controller {
 public:
  Settings update(const Sample& sample) override {
    if (sample.number("time_s") > 0.0025) return {};
    return {{"traffic.rate", sample.number("offered_pps") / 2}};
  }
};

double messages_in(const Outcome& run, double from_us, double to_us) {
  return static_cast<double>(std::ranges::count_if(run.fates, [&](const Fate& fate) {
    const double us = nicsim::to_us(fate.start - Time{});
    return us >= from_us && us < to_us;
  }));
}

}  // namespace

TEST_CASE("A sample has the figures of its own interval") {
  Simulation simulation(scenario_of("traffic.rate=100kpps app.work=2us"));
  simulation.advance_to(Time{2ms});
  CHECK(simulation.sample().number("sockets.0.cpu_pct") == Approx(20).margin(0.2));
  simulation.set({{"app.work", "5us"}, {"traffic.rate", "50kpps"}});
  simulation.advance_to(Time{6ms});
  const Sample sample = simulation.sample();
  CHECK(sample.number("time_s") == Approx(0.006));
  CHECK(sample.number("queues.0.packets") == Approx(200).margin(1));
  CHECK(sample.number("sockets.0.cpu_pct") == Approx(25).margin(0.2));
  CHECK(sample.number("cpu_by_cost_pct.work") == Approx(12.5).margin(0.1));
}

TEST_CASE("A new ring size takes the link down, and what comes meanwhile is lost") {
  const Outcome run = ideal("traffic.rate=100kpps nic.reset_time=3ms",
                            "[[event]]\nat = '2ms'\nset = { 'nic.rx_ring' = 128 }");
  CHECK(run["packets.dropped"] == Approx(300).margin(1));
  CHECK(run["counters.carrier_down_count"] == 1);
  CHECK(run.says("The link is down while the NIC resets (carrier_down_count)."));
}

TEST_CASE("A key that a live host cannot change is refused by name, and nothing changes") {
  const Scenario scenario = scenario_of("traffic.rate=100kpps");
  Simulation simulation(scenario);
  CHECK_THROWS_WITH(simulation.set({{"traffic.rate", "1kpps"}, {"cpu.cores", std::int64_t{4}}}),
                    Contains("cpu.cores: cannot change during a run"));
  simulation.advance_to(simulation.end());
  CHECK(simulation.result().at("fingerprint") == run(scenario).at("fingerprint"));
  CHECK_THROWS_WITH(scenario_of("", "[[event]]\nat = '1ms'\nset = { 'cpu.cores' = 4 }").check(),
                    Contains("cpu.cores"));
}

TEST_CASE("A controller is called in each period, and what it returns is set") {
  const MakeController make = [](const PolicySetup&) { return std::make_unique<Halver>(); };
  const Outcome run = simulate(
      scenario_of("traffic.rate=800kpps").with_policy("half", make).with("control.policy", "half"));
  CHECK(messages_in(run, 0, 1000) == Approx(800).margin(2));
  CHECK(messages_in(run, 1000, 2000) == Approx(400).margin(3));
  CHECK(messages_in(run, 2000, 9000) == Approx(1400).margin(15));
}

TEST_CASE("A shorter delay that is set while an interrupt is pending raises it at once") {
  const Outcome run = ideal("traffic.rate=1kpps nic.moderation=cqe nic.rx_usecs=500",
                            "[[event]]\nat = '100us'\nset = { 'nic.rx_usecs' = 10 }");
  CHECK(run.time_us(0) == exactly(100));
}

TEST_CASE("Setting what is already so changes nothing, with TCP under fq too") {
  const std::string flow =
      "traffic.pattern=closed_loop app.socket=tcp app.kind=echo app.work=10us qdisc.kind=fq "
      "kernel.tcp_congestion_control=" +
      std::string(GENERATE("fixed", "cubic", "bbr"));
  CHECK(ideal(flow, "[[event]]\nat = '1us'\nset = { 'app.batch' = 1 }").result.at("fingerprint") ==
        ideal(flow).result.at("fingerprint"));
}

TEST_CASE("A stream stops, ramps, and goes on and off") {
  CHECK(ideal("traffic.rate=100kpps traffic.stop=4ms")["packets.offered"] == 400);

  // The area under a straight line from zero grows with the square of the time.
  const Outcome ramp = ideal("traffic.rate=100kpps traffic.ramp=8ms");
  CHECK(messages_in(ramp, 0, 4000) == Approx(100).margin(1));
  CHECK(messages_in(ramp, 0, 8000) == Approx(400).margin(1));

  const Outcome pulses = ideal("traffic.rate=100kpps traffic.on_time=1ms traffic.off_time=3ms");
  CHECK(messages_in(pulses, 1001, 4000) == 0);
  CHECK(messages_in(pulses, 4000, 8000) == Approx(100).margin(1));
}

TEST_CASE("Bursts of varying size keep the mean rate, and flows follow Zipf's law") {
  CHECK(ideal("duration=1s traffic.rate=100kpps traffic.pattern=burst traffic.burst=10 "
              "traffic.burst_cv=1")["offered_pps"] == Approx(100'000).epsilon(0.04));

  // 1, 1/2 and 1/3 are 6, 3 and 2 elevenths.
  const Outcome run = ideal("duration=110ms traffic.rate=100kpps traffic.flows=3 traffic.zipf=1");
  for (const auto& [flow, expected] : {std::pair{0, 6000}, {1, 3000}, {2, 2000}}) {
    CHECK(std::ranges::count(run.fates, flow, &Fate::flow) == Approx(expected).margin(170));
  }
}

}  // namespace nicsim::test
