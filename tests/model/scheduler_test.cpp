// Threads that move, nice levels, CPU quotas, and what else takes a CPU away.
#include "config/config.hpp"
#include "harness.hpp"

namespace nicsim::test {
namespace {

const std::string kNoTraffic = "traffic.action=filter_drop traffic.rate=1pps ";
const std::string kCompute = kNoTraffic + "app.kind=compute ";

const std::string kReaderAndHog = R"(
  [[app]]
  name = "reader"
  [[app]]
  name = "hog"
  kind = "compute"
)";

double user_pct(const Outcome& run, int cpu) {
  return run["cpus." + std::to_string(cpu) + ".user_pct"];
}

}  // namespace

TEST_CASE("N floating threads do N cores' work, up to the CPUs that they may use", "[scheduler]") {
  for (const int threads : {1, 3, 4, 9}) {
    const Outcome run = ideal(kCompute + "cpu.cores=4 app.threads=" + std::to_string(threads));
    CHECK(run["app_cpu_pct"] == Approx(100 * std::min(threads, 4)));
  }
  const Outcome confined = ideal(kCompute + "cpu.cores=4 app.threads=4 app.cpus=1,2");
  CHECK(confined["app_cpu_pct"] == Approx(200));
  CHECK(user_pct(confined, 0) + user_pct(confined, 3) == 0);
}

TEST_CASE("N floating readers serve N times the rate of one", "[scheduler]") {
  const std::string flood = "cpu.cores=4 app.work=10us traffic.rate=1Mpps warmup=1ms app.threads=";
  CHECK(ideal(flood + "1")["delivered_pps"] == Approx(100e3).epsilon(0.002));
  CHECK(ideal(flood + "3")["delivered_pps"] == Approx(300e3).epsilon(0.002));
  CHECK(ideal(flood + "8")["delivered_pps"] == Approx(400e3).epsilon(0.01));
}

TEST_CASE("A floating reader wakes on an idle CPU, and a pinned one waits for its turn",
          "[scheduler]") {
  const std::string beside =
      "cpu.cores=3 app.hog.cpus=2 traffic.pattern=poisson "
      "traffic.rate=2kpps app.reader.work=100us duration=400ms ";
  const Outcome pinned = ideal(beside + "app.reader.cpus=2", kReaderAndHog);
  const Outcome floating = ideal(beside + "app.reader.threads=1", kReaderAndHog);
  CHECK(pinned["latency_us.p99"] > 2000);
  CHECK(floating["latency_us.p99"] < 300);
  CHECK(pinned["counters.nr_migrations"] == 0);
}

TEST_CASE("Wake-ups look for an idle CPU only behind the same last-level cache", "[scheduler]") {
  // The interrupt and the reader start on the hog's CPU, and only CPU 0 is idle.
  const std::string crowded =
      "cpu.cores=2 nic.irq_cpus=1 app.hog.cpus=1 app.reader.threads=1 "
      "traffic.rate=10kpps traffic.start=100us duration=3ms ";
  CHECK(ideal(crowded, kReaderAndHog)["counters.nr_migrations"] == 1);
  CHECK(ideal(crowded + "cpu.llc_map=0,1", kReaderAndHog)["counters.nr_migrations"] == 0);
}

TEST_CASE("Balancing moves a thread that never sleeps to an idle CPU", "[scheduler]") {
  const std::string two =
      "[[app]]\nname = 'a'\nkind = 'compute'\n"
      "[[app]]\nname = 'b'\nkind = 'compute'\n";
  const std::string both = kNoTraffic + "cpu.llc_map=0,1 app.a.cpus=1 app.b.threads=1 ";
  const Outcome run = ideal(both + "warmup=40ms costs.migration=7us", two);
  CHECK(run["app_cpu_pct"] == Approx(200));
  CHECK(run["counters.nr_migrations"] == 1);
  // Behind another cache it pays twice.
  CHECK(ideal(both + "duration=100ms costs.migration=7us", two)["cpus.0.kernel_pct"] ==
        Approx(100 * 14e-6 / 0.1));
  CHECK(ideal(both + "warmup=40ms cpu.isolated=0 app.b.cpus=0,1", two)["app_cpu_pct"] ==
        Approx(100));
}

TEST_CASE("Nice levels share a CPU by their weights", "[scheduler][slow]") {
  const std::string version = GENERATE("6.1", "6.12");
  const std::string shared =
      "app.cpus=1 app.reader.work=10us traffic.rate=200kpps duration=2s "
      "kernel.version=" +
      version + " app.hog.nice=";
  // 1024 against 1024, 335 and 3121.
  CHECK(ideal(shared + "0", kReaderAndHog)["delivered_pps"] == Approx(50e3).epsilon(0.02));
  CHECK(ideal(shared + "5", kReaderAndHog)["delivered_pps"] == Approx(75.3e3).epsilon(0.02));
  CHECK(ideal(shared + "-5", kReaderAndHog)["delivered_pps"] == Approx(24.7e3).epsilon(0.03));
}

TEST_CASE("A quota caps work exactly", "[scheduler]") {
  const std::string limited = kCompute + "cpu.cores=4 warmup=100ms duration=4s ";
  const Outcome one = ideal(limited + "app.cpu_quota=20ms");
  CHECK(one["app_cpu_pct"] == Approx(20));
  CHECK(one["counters.nr_periods"] == 41);
  CHECK(one["counters.nr_throttled"] == 41);
  CHECK(one["counters.throttled_usec"] == 41 * 80'000);
  CHECK(one.says("ran out in 41 of 41 periods"));

  // What a CPU overruns until its tick, it owes to the next period.
  CHECK(ideal(limited + "app.cpu_quota=21ms")["app_cpu_pct"] == Approx(21).margin(0.1));
  CHECK(ideal(limited + "app.cpu_quota=150ms app.threads=4")["app_cpu_pct"] ==
        Approx(150).margin(0.4));
  CHECK(ideal(limited + "app.cpu_quota=3ms app.cpu_period=10ms")["app_cpu_pct"] ==
        Approx(30).margin(0.1));
}

TEST_CASE("Threads share a quota that is shorter than a turn", "[scheduler]") {
  const Outcome run = ideal(
      "app.cpus=1,1,1 app.reuseport=true app.work=10us app.cpu_quota=1ms "
      "app.cpu_period=4ms kernel.hz=10000 traffic.flows=12 duration=200ms "
      "traffic.rate=1Mpps warmup=20ms");
  CHECK(run["delivered_pps"] == Approx(25e3).epsilon(0.02));
  CHECK_FALSE(run.says("delivered nothing"));
}

TEST_CASE("A load under its quota is never throttled", "[scheduler]") {
  const std::string load =
      "cpu.cores=4 app.threads=4 app.work=100us traffic.rate=4kpps duration=2s ";
  const Outcome under = ideal(load + "app.cpu_quota=50ms");
  CHECK(under["counters.nr_periods"] == 20);
  CHECK(under["counters.nr_throttled"] == 0);
  CHECK(under["latency_us.max"] == 0);

  const Outcome over = ideal(load + "app.cpu_quota=30ms");
  CHECK(over["delivered_pps"] == Approx(3000).epsilon(0.02));
  CHECK(over.says("the reader is throttled by its CPU quota"));
}

TEST_CASE("A quota that runs out holds requests until the period ends", "[scheduler]") {
  // A burst of 30 ms of work in each second, under 20 ms in each 100.
  const Outcome run = ideal(
      "app.work=1ms app.cpu_quota=20ms traffic.pattern=burst "
      "traffic.burst=30 traffic.rate=30pps duration=500ms");
  // The tick at 20 ms finds a moment left, so the next one stops it.
  CHECK(run.latency_us(23) == Approx(23'000).margin(3));
  CHECK(run.latency_us(25) == Approx(101'000).margin(3));
}

TEST_CASE("The tick falls on busy CPUs, unless they are isolated", "[scheduler]") {
  const std::string ticking = kCompute + "costs.tick=4us warmup=2ms duration=100ms ";
  const Outcome run = ideal(ticking);
  CHECK(run["cpus.1.hardirq_pct"] == Approx(0.1));  // 250 a second.
  CHECK(run["cpus.0.hardirq_pct"] == 0);
  CHECK(ideal(ticking + "cpu.isolated=1")["cpus.1.hardirq_pct"] == 0);
  CHECK(ideal(ticking + "cpu.isolated=1 app.cpus=1,1")["cpus.1.hardirq_pct"] == Approx(0.1));
}

TEST_CASE("Background work takes its share of each CPU that is not isolated", "[scheduler]") {
  const std::string noisy = kCompute +
                            "costs.background=100us cpu.background_every=20ms "
                            "duration=20s ";
  const Outcome run = ideal(noisy);
  CHECK(run["cpus.0.kernel_pct"] == Approx(0.5).epsilon(0.1));
  CHECK(run["cpus.1.kernel_pct"] == Approx(0.5).epsilon(0.1));
  CHECK(ideal(noisy + "cpu.isolated=1")["app_cpu_pct"] == Approx(100));
}

TEST_CASE("Stolen time is the share that was asked for, and no thread's", "[scheduler]") {
  const Outcome run = ideal(kCompute + "cpu.steal=10% duration=20s");
  CHECK(run["cpus.1.steal_pct"] == Approx(10).epsilon(0.06));
  CHECK(run["app_cpu_pct"] == Approx(100 - run["cpus.1.steal_pct"]));
}

TEST_CASE("irqbalance spreads queues over whole cores of the NIC's node", "[scheduler]") {
  const auto placed = [](const std::string& settings) {
    return scenario_of("nic.irqbalance=true cpu.cores=8 nic.queues=3 " + settings)
        .config()
        .host.nics[0]
        .irq_cpus;
  };
  CHECK(placed("cpu.numa_nodes=2 nic.numa_node=1") == std::vector{4, 5, 6});
  CHECK(placed("cpu.smt=true cpu.smt_stride=1") == std::vector{0, 2, 4});
  CHECK(placed("cpu.llc_map=0,0,0,0,1,1,1,1 cpu.isolated=0") == std::vector{1, 4, 2});
}

TEST_CASE("A tick that falls while the only busy CPU wakes is not the last") {
  // The quota's period begins 1 us before a tick, and the CPU takes 2 us to leave C1.
  const Outcome run = ideal(
      "duration=100ms kernel.hz=1000 cpu.max_cstate=C1 cpu.c1.exit=2us cpu.c1.residency=1ns "
      "traffic.rate=1pps app.wait=spin app.cpu_quota=5ms app.cpu_period=9999us");
  CHECK(run["app_cpu_pct"] == Approx(50).margin(2));
}

}  // namespace nicsim::test
