// What a large server adds: a client that takes time, caches that overflow, and long slices.
#include "harness.hpp"

namespace nicsim::test {

TEST_CASE("Replies queue for the thread of the load generator") {
  const std::string three = "app.kind=echo traffic.pattern=burst traffic.burst=3 traffic.count=3 ";
  // The first reply is back after two frames of 67.2 ns. Each then takes 10 us, one at a time.
  const Outcome run = ideal(three + "peer.work=10us");
  for (int i = 0; i < 3; ++i) CHECK(run.latency_us(i) == exactly(0.1344 + (10 * (i + 1))));
}

TEST_CASE("A closed loop waits for the load generator") {
  const Outcome run = ideal("app.kind=echo traffic.pattern=closed_loop peer.work=9865.6ns");
  CHECK(run["transactions_per_s"] == Approx(100'000));
  CHECK(run["stages_us.peer"] == exactly(9.8656));
}

TEST_CASE("A packet costs more to read behind a backlog that overflows the cache") {
  // Four wait, and the cache holds two: the first misses half the time, and the second a third.
  const std::string four =
      "traffic.pattern=burst traffic.burst=4 traffic.count=4 nic.rx_usecs=10 app.cpus=0 "
      "cpu.cache_packets=2 costs.cache_miss=6us ";
  for (const std::string socket : {"app.socket=udp", "app.socket=tcp traffic.flows=4"}) {
    const Outcome run = ideal(four + socket);
    CHECK(run["stages_us.recv"] == exactly((3.0 + 2.0) / 4));
  }
}

TEST_CASE("Sending a packet on costs more once the rings' buffers overflow DDIO's cache") {
  // A ring of 128 buffers, of one cache line each, is four times the cache.
  const std::string rings =
      "traffic.count=1 nic.rx_ring=128 nic.ddio_cache=2048 costs.ddio_miss_tx=1us ";
  CHECK(ideal(rings + "traffic.action=xdp_tx")["stages_us.driver"] == exactly(0.75));
  CHECK(ideal(rings + "traffic.action=ip_forward")["stages_us.route"] == exactly(0.75));
  CHECK(
      ideal(rings + "app.kind=forward app.socket=xdp_zerocopy traffic.queue=0")["stages_us.copy"] ==
      exactly(0.75));
  // A reply from an ordinary socket is written to a new buffer.
  CHECK(ideal(rings + "app.kind=echo")["latency_us.mean"] == exactly(2 * 0.0672));
  CHECK(ideal(rings + "traffic.action=xdp_drop")["stages_us.driver"] == 0);
}

TEST_CASE("Receive and transmit DMA take turns, each for its own time") {
  const Outcome run = ideal(
      "traffic.action=xdp_tx traffic.rate=line link.speed=100Gbit/s warmup=100us duration=1ms "
      "nic.pcie_transaction=30ns nic.pcie_tx_transaction=10ns");
  CHECK(run["delivered_pps"] == Approx(1e9 / 40).epsilon(0.001));
}

TEST_CASE("CFS's slices grow with the CPUs online") {
  // A spinning reader and ksoftirqd take turns. Half the 6 ms period is up at the fourth tick of
  // 1 ms; with eight CPUs the period is 24 ms, and a turn lasts 13 ticks.
  const std::string flood =
      "kernel.version=5.10 kernel.hz=1000 cpu.cores=1 app.wait=spin traffic.rate=200kpps "
      "costs.driver_rx=10us duration=520ms ";
  CHECK(ideal(flood)["counters.context_switches"] == Approx(520.0 / 4).epsilon(0.1));
  CHECK(ideal(flood + "cpu.online=8")["counters.context_switches"] ==
        Approx(520.0 / 13).epsilon(0.1));
}

}  // namespace nicsim::test
