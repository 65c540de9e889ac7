// Memory does not grow with the length of a run.
#include <malloc.h>

#include "harness.hpp"

#ifdef __SANITIZE_ADDRESS__
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace nicsim::test {
namespace {

using namespace std::chrono_literals;

std::int64_t heap_bytes() {
#ifdef __SANITIZE_ADDRESS__
  return static_cast<std::int64_t>(__sanitizer_get_current_allocated_bytes());
#else
  const auto heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
#endif
}

}  // namespace

// Pools never shrink, so the heap at any time shows their peak so far.
TEST_CASE("A run ten times as long takes no more memory", "[memory]") {
  const std::string settings = GENERATE(
      "traffic.rate=500kpps", "traffic.rate=3Mpps app.work=2us", "traffic.rate=3Mpps app.kind=echo",
      "traffic.rate=3Mpps link.speed=500Mbit/s", "traffic.rate=3Mpps kernel.napi=off",
      "traffic.rate=3Mpps app.socket=packet_v3 app.work=2us app.buffer_size=2MiB",
      "traffic.rate=3Mpps app.kind=source", "traffic.rate=3Mpps peer.model=mirror app.kind=echo",
      "traffic.rate=3Mpps app.kind=source qdisc.kind=fq_codel link.speed=100Mbit/s",
      "traffic.rate=3Mpps app.socket=tcp traffic.payload=1000",
      "traffic.rate=3Mpps app.socket=tcp traffic.payload=1000 app.kind=source",
      "traffic.rate=3Mpps traffic.outstanding=4", "traffic.rate=3Mpps nic.driver=veth",
      "traffic.pattern=closed_loop app.kind=echo app.socket=tcp traffic.flows=16");
  INFO(settings);
  const Scenario scenario = scenario_of("profile=generic " + settings);
  const std::int64_t before = heap_bytes();
  Simulation simulation(scenario);
  simulation.advance_to(Time{40ms});
  const std::int64_t short_run = heap_bytes() - before;
  simulation.advance_to(Time{400ms});
  const std::int64_t long_run = heap_bytes() - before;

  // A pool may meet a rare peak late, and a histogram grows with the logarithm of its longest
  // latency. One pointer kept for each message would take far more.
  CHECK(short_run > 0);
  CHECK(simulation.result().number("packets.offered") > 50'000);
  CHECK(long_run - short_run < 128 * 1024);
}

TEST_CASE("An automatic duration takes no more memory as it doubles", "[memory]") {
  Simulation simulation(scenario_of(
      "duration=auto precision=0.1% traffic.pattern=poisson traffic.rate=500kpps app.work=1us"));
  simulation.advance_to(Time{64ms});
  const std::int64_t short_run = heap_bytes();
  simulation.advance_to(Time{1024ms});
  CHECK(simulation.now() == Time{1024ms});
  CHECK(heap_bytes() - short_run < 128 * 1024);
}

TEST_CASE("TCP's memory follows its windows through losses and new connections", "[memory]") {
  const std::string settings =
      GENERATE("traffic.payload=64KiB traffic.outstanding=16 kernel.tcp_congestion_control=bbr",
               "traffic.payload=64KiB traffic.outstanding=16 app.kind=source",
               "traffic.flows=64 app.kind=echo traffic.requests_per_connection=2");
  INFO(settings);
  Simulation simulation(
      scenario_of("profile=generic app.socket=tcp traffic.pattern=closed_loop link.delay=200us "
                  "path.rate=200Mbit/s path.loss=0.2% duration=10s " +
                  settings));
  simulation.advance_to(Time{1s});
  const std::int64_t short_run = heap_bytes();
  simulation.advance_to(Time{10s});
  const std::int64_t long_run = heap_bytes();
  CHECK(simulation.result().number("tcp_segments_lost") > 100);
  // The report's own history grows to a fixed size.
  CHECK(long_run - short_run < 512 * 1024);
}

TEST_CASE("100,000 connections fit in a gigabyte", "[memory]") {
  const std::int64_t before = heap_bytes();
  Simulation simulation(
      scenario_of("profile=generic peer.model=mirror app.socket=tcp app.kind=echo app.wait=epoll "
                  "traffic.flows=100000 traffic.requests_per_connection=1000 "
                  "traffic.pattern=closed_loop duration=200ms"));
  simulation.advance_to(simulation.end());
  CHECK(simulation.result().number("packets.offered") >= 100'000);
  CHECK(heap_bytes() - before < 1'000'000'000);
}

}  // namespace nicsim::test
