// io_uring, UDP's offloads and polling from user space, with costs that are easy to add up.
#include "harness.hpp"

namespace nicsim::test {
namespace {

using Catch::Contains;

double most_pps(const std::string& settings) {
  return ideal("warmup=2ms " + settings)["delivered_pps"];
}

}  // namespace

TEST_CASE("io_uring makes one call for a batch, and multishot submits nothing") {
  const std::string reader =
      "traffic.rate=5Mpps app.batch=8 costs.syscall=300ns costs.uring_enter=500ns costs.recv=500ns "
      "costs.uring_sqe=200ns "
      "costs.uring_cqe=200ns app.io=io_uring ";
  CHECK(most_pps(reader) == Approx(1e9 / (100 + 500 + 200 + 200)).epsilon(0.01));
  CHECK(most_pps(reader + "app.multishot=true") == Approx(1e9 / (100 + 500 + 200)).epsilon(0.01));
}

TEST_CASE("With SQPOLL, a kernel thread does the receiving while the app works") {
  const std::string reader =
      "cpu.cores=3 traffic.rate=5Mpps app.batch=8 app.work=1us costs.recv=1us app.wait=spin ";
  CHECK(most_pps(reader + "app.io=io_uring") == Approx(500e3).epsilon(0.01));
  CHECK(most_pps(reader + "app.io=io_uring_sqpoll app.sqpoll_cpus=1") == Approx(1e6).epsilon(0.01));
}

TEST_CASE("Registered buffers spare a zero-copy send its pinning") {
  const std::string sender =
      "app.kind=source app.io=io_uring app.msg_zerocopy=true traffic.rate=2Mpps costs.send=1us "
      "costs.zerocopy_pin=500ns costs.uring_pin=500ns ";
  CHECK(most_pps(sender) == Approx(500e3).epsilon(0.01));
  CHECK(most_pps(sender + "app.registered_buffers=true") == Approx(1e6).epsilon(0.01));
}

TEST_CASE("UDP GSO pays for the stack once a batch, and UDP GRO once a merged packet") {
  const std::string sender = "app.kind=source traffic.rate=8Mpps app.batch=4 costs.udp_tx=1us ";
  CHECK(most_pps(sender) == Approx(1e6).epsilon(0.01));
  CHECK(most_pps(sender + "app.udp_segment=true") == Approx(4e6).epsilon(0.01));

  // An interrupt comes with each tenth datagram.
  const std::string reader =
      "traffic.rate=500kpps nic.rx_frames=10 nic.rx_usecs=1000 costs.recv=1us ";
  CHECK(ideal(reader)["cpu_by_cost_pct.recv"] == Approx(25).epsilon(0.01));
  const Outcome merged = ideal(reader + "app.udp_gro=true");
  CHECK(merged["cpu_by_cost_pct.recv"] == Approx(2.5).epsilon(0.01));
  CHECK(merged["delivered_pps"] == Approx(500e3).epsilon(0.01));
}

TEST_CASE("A poll-mode driver takes no interrupt, keeps its core, and gains by its batch") {
  const std::string poller =
      "app.socket=dpdk traffic.rate=line costs.pmd_poll=400ns costs.pmd_rx=100ns ";
  CHECK(most_pps(poller + "app.batch=1") == Approx(2e6).epsilon(0.01));
  CHECK(most_pps(poller + "app.batch=4") == Approx(5e6).epsilon(0.01));
  CHECK(most_pps(poller + "app.batch=1 nic.queues=2 nic.steering=flow traffic.flows=2") ==
        Approx(4e6).epsilon(0.01));

  const Outcome idle = ideal(poller + "traffic.rate=1kpps");
  CHECK(idle["irqs_per_s"] == 0);
  CHECK(idle["cpus.1.idle_pct"] == 0);
  CHECK_THROWS_WITH(scenario_of("app.socket=dpdk traffic.b.action=xdp_drop",
                                "traffic = [{name = 'a'}, {name = 'b'}]")
                        .check(),
                    Contains("the kernel does not see"));
}

}  // namespace nicsim::test
