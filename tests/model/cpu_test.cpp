// Preemption, wake-ups, the scheduler, the clock and idle states.
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

/// The reader shares CPU 1 with a thread that never sleeps.
constexpr std::string_view kBesideHog = R"(
[[app]]
name = "reader"
[[app]]
name = "hog"
wait = "spin"
)";

}  // namespace

TEST_CASE("An interrupt and its softirq preempt a thread", "[cpu]") {
  // Frames arrive at 1 and 51 us. The work on the first starts at 13, and loses 51 to 63.
  const Outcome run = slow_link(
      "app.cpus=[0] app.work=100us costs.irq=2us costs.ip_rx=10us traffic.rate=20kpps "
      "traffic.count=2");
  CHECK(run.time_us(0) == exactly(13));
  CHECK(run.time_us(1) == exactly(13 + 100 + 12));
  CHECK(cpu_us(run, 0, "hardirq") == exactly(4));
  CHECK(cpu_us(run, 0, "softirq") == exactly(20));
  CHECK(cpu_us(run, 0, "user") == exactly(200));
  CHECK(cpu_us(run, 0, "idle") == exactly(10'000 - 224));
}

TEST_CASE("An interrupt preempts a softirq, and a thread does not", "[cpu]") {
  // Two queues interrupt CPU 0 at 1 and 6 us. The first frame's 10 us run from 3 to 6 and 8 to 15.
  const std::string two =
      "nic.queues=2 nic.irq_cpus=[0] nic.steering=flow traffic.flows=2 traffic.rate=200kpps "
      "traffic.count=2 costs.irq=2us costs.ip_rx=10us ";
  const Outcome apart = slow_link(two);
  CHECK(apart.time_us(0) == exactly(15));
  CHECK(apart.time_us(1) == exactly(25));
  CHECK(slow_link(two + "app.cpus=[0] app.priority=99").time_us(0) == exactly(25));
}

TEST_CASE("A wake-up costs more on another core, and most on a busy one", "[cpu]") {
  const std::string costs =
      "traffic.start=100us costs.wakeup=1us costs.ipi_send=2us cpu.ipi_latency=4us "
      "costs.context_switch=8us costs.ipi=16us ";
  CHECK(slow_link(costs + "app.cpus=[0]").latency_us(0) == exactly(1 + 8));

  const Outcome idle = slow_link(costs);
  CHECK(idle.latency_us(0) == exactly(1 + 2 + 4 + 8));
  CHECK(cpu_us(idle, 0, "softirq") == exactly(1 + 2));
  CHECK(idle["counters.ipis"] == 0);

  const Outcome busy = slow_link(costs + "app.reader.priority=1", kBesideHog);
  CHECK(busy.latency_us(0) == exactly(1 + 2 + 4 + 16 + 8));
  CHECK(busy["counters.ipis"] == 1);
}

TEST_CASE("Only a sleeping reader is woken", "[cpu]") {
  const Outcome run = slow_link(waiting(5) + "app.cpus=[0] costs.wakeup=1us");
  CHECK(cpu_us(run, 0, "softirq") == exactly(1));
}

TEST_CASE("Two busy threads take turns, at the first tick after a slice", "[cpu]") {
  // With two CPUs EEVDF's slice is 1.5 ms, so turns last 2 ms. CFS splits 12 ms, so they last 7.
  const auto switches = [](const std::string& settings) {
    return slow_link("app.wait=spin kernel.hz=1000 duration=99ms traffic.start=1s " + settings,
                     kBesideHog)["counters.context_switches"];
  };
  CHECK(switches("kernel.version=6.6") == 1 + 49);
  CHECK(switches("kernel.version=6.5") == 1 + 14);
  CHECK(switches("kernel.version=6.6 kernel.hz=250") == 1 + 24);
  CHECK(switches("kernel.version=6.6 cpu.cores=8") == 1 + 33);  // The slice is 3 ms.
}

TEST_CASE("Fair threads get half each, and a real-time one all", "[cpu]") {
  const auto readers_pct = [](const std::string& settings) {
    return slow_link("app.reader.work=1s duration=1s " + settings, kBesideHog)["cpus.1.user_pct"];
  };
  // To within a turn of 8 ms.
  CHECK(readers_pct("kernel.version=6.5") == Approx(50).margin(0.8));
  CHECK(readers_pct("kernel.version=6.6") == Approx(50).margin(0.8));
  CHECK(readers_pct("app.reader.priority=1") == Approx(100 - 1e-4));
}

TEST_CASE("A woken thread preempts only with a lead", "[cpu]") {
  const auto read_at = [](const std::string& settings) {
    return slow_link("kernel.hz=1000 duration=20ms " + settings, kBesideHog).time_us(0);
  };
  // CFS wants a lead of 2 ms. A long sleep earns 6 ms; after a short one the hog ends its turn.
  CHECK(read_at("kernel.version=6.5 traffic.start=10ms") == exactly(10'001));
  CHECK(read_at("kernel.version=6.5 traffic.start=500us") == exactly(7000));
  // Under EEVDF the hog's deadline, 1.5 ms, is the earlier.
  CHECK(read_at("kernel.version=6.6 traffic.start=500us") == exactly(2000));
}

TEST_CASE("The clock scales cycles and leaves times alone", "[cpu]") {
  const std::string cost = "costs.ip_rx=3000cycles+1us ";
  CHECK(slow_link(cost + "cpu.clock=3GHz").latency_us(0) == exactly(1 + 1));
  CHECK(slow_link(cost + "cpu.clock=1GHz").latency_us(0) == exactly(3 + 1));
  CHECK(slow_link(cost + "cpu.clock=1GHz costs.scale=2").latency_us(0) == exactly(8));
}

TEST_CASE("Each sleeping core on the path adds its exit latency", "[cpu]") {
  const std::string states =
      "cpu.max_cstate=C6 cpu.c1.residency=2us cpu.c1.exit=2us cpu.c6.residency=600us "
      "cpu.c6.exit=100us traffic.rate=1kpps traffic.count=5 traffic.start=1ms ";
  const Outcome two_cores = slow_link(states);
  CHECK(two_cores.latency_us(4) == exactly(200));
  CHECK(two_cores["counters.cpuidle_c6_usage"] == 2 * 5);
  CHECK(slow_link(states + "app.cpus=[0]").latency_us(4) == exactly(100));
  CHECK(slow_link(states + "app.wait=spin").latency_us(4) == exactly(100));
  CHECK(slow_link(states + "cpu.max_cstate=C1").latency_us(4) == exactly(4));
  CHECK(slow_link(states + "cpu.max_cstate=C0").latency_us(4) == 0);
  // Gaps of 100 us are too short for C6.
  CHECK(slow_link(states + "traffic.rate=10kpps traffic.count=50").latency_us(49) == exactly(4));
}

TEST_CASE("A cache grows cold with the idle time", "[cpu]") {
  const std::string cold = "app.cpus=[0] costs.cold_cache=10us cpu.cold_after=1ms ";
  CHECK(slow_link(cold + "traffic.start=499us").latency_us(0) == exactly(5));
  CHECK(slow_link(cold + "traffic.start=5ms").latency_us(0) == exactly(10));
}

}  // namespace nicsim::test
