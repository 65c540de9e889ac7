// The delivered clock, its governors and power.
#include <cmath>

#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

/// One core at 3 GHz that is busy for 300,000 cycles in each millisecond.
const std::string kTenth =
    "cpu.cores=1 cpu.min_clock=1GHz app.work=300000cycles traffic.rate=1kpps traffic.count=0 "
    "cpu.max_cstate=C1E cpu.c1e.residency=20us warmup=10ms ";
const std::string kWatts =
    "cpu.watts.package=10 cpu.watts.uncore=9 cpu.watts.core=4.5 cpu.watts.halted=0.9 ";

}  // namespace

TEST_CASE("Power is the package's, the uncore's and each core's by its state", "[clock]") {
  const Outcome tenth = slow_link(kTenth + kWatts);
  CHECK(tenth["cpu_unhalted_pct"] == Approx(10));
  CHECK(tenth["clock_ghz"] == 3);
  CHECK(tenth["idle_entries_per_s.c1e"] == 1000);
  CHECK(tenth["power_w"] == Approx(10 + 9 + (0.1 * 4.5) + (0.9 * 0.9)));

  const auto watts = [](const std::string& settings) {
    return slow_link(kTenth + kWatts + settings)["power_w"];
  };
  CHECK(watts("app.wait=spin") == Approx(10 + 9 + 4.5));
  CHECK(watts("cpu.max_cstate=C0") == Approx(10 + 9 + 4.5));
  CHECK(watts("cpu.max_cstate=C6 cpu.c6.residency=100us") == Approx(10 + 9 + (0.1 * 4.5)));
  CHECK(watts("cpu.clock=1GHz") == Approx(10 + ((9 + (0.3 * 4.5) + (0.7 * 0.9)) / 9)));
  const std::string polling = "cpu.max_cstate=C0 cpu.cores=4 ";
  CHECK(watts(polling) == Approx(10 + 9 + (4 * 4.5)));
  CHECK(watts(polling + "cpu.smt=true") == Approx(10 + 9 + (2 * 4.5)));
  CHECK(watts(polling + "cpu.numa_nodes=2") == Approx((2 * (10 + 9)) + (4 * 4.5)));
  CHECK(std::isnan(slow_link(kTenth)["power_w"]));
}

TEST_CASE("A core wakes from C1E at its lowest clock", "[clock]") {
  // 60 us at 1 GHz leave 240,000 cycles, or 80 us.
  const std::string ramp = kTenth + "cpu.clock_ramp=60us ";
  const Outcome run = slow_link(ramp);
  CHECK(run["cpu_unhalted_pct"] == Approx(14));
  CHECK(run["clock_ghz"] == Approx(300.0 / 140));
  CHECK(slow_link(ramp + "app.work=100us")["cpu_unhalted_pct"] == Approx(10));
  CHECK(slow_link(ramp + "cpu.max_cstate=C1 cpu.c1.residency=2us")["clock_ghz"] == 3);
  // The voltage has sunk for only as long as the core slept: 30 us, in each 150.
  const Outcome brief = slow_link(ramp + "traffic.rate=6666.667pps");
  CHECK(brief["cpu_unhalted_pct"] == Approx(100 * (30 + 90) / 150.0).epsilon(0.01));
}

TEST_CASE("One awake core keeps a shared clock up", "[clock]") {
  const std::string beside = kTenth + "cpu.clock_ramp=60us cpu.cores=2 app.a.cpus=[0] ";
  constexpr std::string_view kSpinner =
      "[[app]]\nname='a'\n[[app]]\nname='b'\nwait='spin'\ncpus=[1]\n";
  CHECK(cpu_us(slow_link(beside, kSpinner), 0, "user") == Approx(1400));
  CHECK(cpu_us(slow_link(beside + "cpu.shared_clock=true", kSpinner), 0, "user") == Approx(1000));
}

TEST_CASE("Each governor settles where its rule puts it", "[clock]") {
  const auto ghz = [](const std::string& settings) {
    return slow_link(kTenth + "warmup=500ms duration=100ms " + settings)["clock_ghz"];
  };
  CHECK(ghz("cpu.governor=performance") == 3);
  CHECK(ghz("cpu.governor=powersave") == 1);
  CHECK(ghz("cpu.governor=powersave cpu.clock=0.5GHz") == 0.5);
  // A load of 40% whatever the clock: 1 + 0.4 * (3 - 1).
  CHECK(ghz("cpu.governor=ondemand app.work=400us") == Approx(1.8));
  CHECK(ghz("cpu.governor=ondemand app.work=960us") == 3);
  // 1.5 GHz of work and a quarter to spare, rounded up.
  CHECK(ghz("cpu.governor=schedutil app.work=1500000cycles") == Approx(1.9));
  CHECK(ghz("cpu.governor=schedutil") == 1);
  CHECK(ghz("cpu.governor=schedutil app.wait=spin") == 3);
}

}  // namespace nicsim::test
