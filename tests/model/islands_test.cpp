#include "base/random.hpp"
#include "harness.hpp"
#include "host/partition.hpp"

namespace nicsim::test {
namespace {

using Groups = std::vector<std::vector<int>>;

const std::string kFourQueues =
    "profile=generic duration=6ms cpu.cores=8 nic.queues=4 nic.irq_cpus=0-3 nic.steering=app "
    "app.reuseport=true app.cpus=0-3 traffic.pattern=poisson traffic.rate=2Mpps traffic.flows=64 ";

Groups groups_with(const std::string& settings) {
  return partition(scenario_of(kFourQueues + settings).config());
}

/// Each line is a choice between settings that leave the queues apart.
std::string random_settings(int seed) {
  const std::vector<std::vector<std::string_view>> choices{
      {"profile=ideal", "profile=nominal", "cpu.background_every=1ms"},
      {"warmup=1ms", "traffic.start=2ms", "traffic.stop=3ms", "traffic.count=500"},
      {"traffic.rate=1kpps", "traffic.rate=10kpps", "traffic.rate=400kpps", "traffic.rate=line"},
      {"traffic.pattern=constant", "traffic.pattern=burst traffic.burst=300", "traffic.zipf=1"},
      {"traffic.frame=1500", "traffic.frame=[64,594,1518]"},
      {"kernel.hz=1000", "kernel.hz=1000 kernel.version=5.4", "kernel.napi=threaded"},
      {"nic.rx_usecs=0", "nic.rx_frames=8", "nic.driver=i40e", "nic.driver=mlx5", "nic.rx_ring=64"},
      {"kernel.napi_defer_hard_irqs=2 kernel.gro_flush_timeout=20us", "nic.irq_cpus=0,1,1,5"},
      {"cpu.smt=true", "cpu.governor=schedutil", "cpu.steal=5%",
       "cpu.stall=50us cpu.stall_every=1ms"},
      {"app.socket=xdp_zerocopy app.reuseport=false app.cpus=4-7 nic.steering=rss",
       "app.socket=xdp_copy app.reuseport=false app.cpus=4-6", "app.cpus=0-7", "app.udp_gro=true"},
      {"app.wait=epoll", "app.wait=spin", "app.busy_poll=50us", "app.batch=16"},
      {"app.work=2us app.work_cv=1", "app.stall=200us app.stall_every=1ms"}};
  Random random(seed, "islands");
  std::string settings = "seed=" + std::to_string(seed);
  for (const auto& line : choices) {
    if (random.below(2) == 0) settings.append(" ").append(line[random.below(line.size())]);
  }
  return settings;
}

}  // namespace

TEST_CASE("CPUs are on one island if a queue, a core or a clock joins them") {
  CHECK(groups_with("") == Groups{{0, 4, 5, 6, 7}, {1}, {2}, {3}});
  CHECK(groups_with("app.cpus=4-7") == Groups{{0, 4}, {1, 5}, {2, 6}, {3, 7}});
  CHECK(groups_with("nic.irq_cpus=0,0,2,2 app.cpus=0,2") == Groups{{0, 1, 3, 4, 5, 6, 7}, {2}});
  CHECK(groups_with("cpu.shared_clock=true").empty());
}

TEST_CASE("A host is not divided if its queues can affect each other") {
  const char* joins = GENERATE(
      "nic.steering=rss", "app.reuseport=false", "app.kind=echo", "app.socket=tcp",
      "app.cpu_quota=50ms", "app.threads=4", "app.network=bridge", "kernel.rps_cpus=4-7",
      "kernel.conntrack=true", "nic.drop_en=false", "nic.pcie_speed=8Gbit/s", "nic.ddio_cache=1MiB",
      "traffic.payload=4000", "traffic.outstanding=4", "path.rate=1Gbit/s", "peer.model=mirror");
  INFO(joins);
  CHECK(groups_with(joins).empty());
}

TEST_CASE("Islands give every figure that the plain mode gives, on any number of threads") {
  constexpr int kSeeds = 120;
  int divided = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const std::string settings = random_settings(seed);
    INFO(settings);
    const Scenario scenario = scenario_of(kFourQueues + settings);
    try {
      divided += static_cast<int>(!partition(scenario.config()).empty());
    } catch (const InputError&) {
      continue;
    }
    const Result plain = run(scenario, {.mode = Mode::plain});
    CHECK(first_difference(run(scenario), plain) == "none");
    CHECK(first_difference(run(scenario, {.jobs = 3}), plain) == "none");
  }
  CHECK(divided > kSeeds * 3 / 4);
}

TEST_CASE("Threads that run at once give the result of one") {
  // Stretches must be long for threads to be worth starting.
  const Scenario scenario = scenario_of(kFourQueues + "duration=25ms traffic.rate=line");
  CHECK(first_difference(run(scenario, {.jobs = 2}), simulate(scenario).result) == "none");
  CHECK_THROWS_AS(run(scenario, {.jobs = 0}), InputError);
}

}  // namespace nicsim::test
