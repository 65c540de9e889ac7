// The wire, the patterns of traffic and the two kinds of peer.
#include <cmath>

#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

using DueTimes = std::vector<double>;

DueTimes origins_us(const Outcome& run) {
  DueTimes times;
  for (const Fate& fate : run.fates) times.push_back(to_us(fate.start.time_since_epoch()));
  return times;
}

const std::string kPingPong = "app.kind=echo traffic.pattern=closed_loop kernel.bql=false ";

}  // namespace

TEST_CASE("Line rate counts the preamble and the gap", "[traffic]") {
  // Each run lasts a thousand frames of 8 * (L + 20) bits.
  const auto pps = [](const std::string& settings) {
    const Outcome run = ideal("traffic.rate=line " + settings);
    CHECK(run["offered_pps"] == run["delivered_pps"]);
    return std::lround(run["delivered_pps"]);
  };
  CHECK(pps("duration=67.2us") == 14'880'952);
  CHECK(pps("duration=672us link.speed=1Gbit/s") == 1'488'095);
  CHECK(pps("duration=6.72us link.speed=100Gbit/s") == 148'809'524);
  CHECK(pps("duration=1230.4us traffic.frame=1518") == 812'744);
  CHECK(pps("duration=1230.4us traffic.payload=1472") == 812'744);
}

TEST_CASE("Poisson arrivals and constant work give the M/D/1 wait", "[traffic]") {
  // Latency ends before the work, so it is the wait: load * work / (2 * (1 - load)).
  const auto wait_us = [](const std::string& rate) {
    const std::string queue = "link.speed=100Gbit/s traffic.pattern=poisson app.work=5us ";
    return run(scenario_of(queue + "duration=5s traffic.rate=" + rate)).number("latency_us.mean");
  };
  CHECK(wait_us("40kpps") == Approx(0.2 * 5 / (2 * 0.8)).epsilon(0.02));
  CHECK(wait_us("100kpps") == Approx(0.5 * 5 / (2 * 0.5)).epsilon(0.02));
  CHECK(wait_us("150kpps") == Approx(0.75 * 5 / (2 * 0.25)).epsilon(0.02));
}

TEST_CASE("Constant traffic is evenly spaced, and its flows take turns", "[traffic]") {
  const Outcome run = slow_link("traffic.count=3 traffic.rate=100kpps traffic.flows=2");
  CHECK(origins_us(run) == DueTimes{1, 11, 21});
  CHECK(run.fates[1].flow == 1);
  CHECK(run.fates[2].flow == 0);
  // A hundredth of the link is a frame every 100 us.
  CHECK(origins_us(slow_link("traffic.count=2 traffic.rate=6.72Mbit/s")) == DueTimes{1, 101});
  CHECK(origins_us(slow_link("traffic.start=30us link.delay=5us")) == DueTimes{36});
}

TEST_CASE("A burst leaves at line rate, and the rate is the mean", "[traffic]") {
  const Outcome run =
      slow_link("traffic.pattern=burst traffic.burst=3 traffic.rate=100kpps traffic.count=7");
  CHECK(origins_us(run) == DueTimes{1, 2, 3, 31, 32, 33, 61});
}

TEST_CASE("Poisson gaps are exponential", "[traffic]") {
  const DueTimes times =
      origins_us(ideal("traffic.pattern=poisson traffic.rate=100kpps duration=1s"));
  const auto share_over = [&](double us) {
    double longer = 0;
    for (std::size_t i = 1; i < times.size(); ++i) longer += times[i] - times[i - 1] > us ? 1 : 0;
    return longer / static_cast<double>(times.size());
  };
  // Each margin is three standard deviations.
  CHECK(times.size() == Approx(100'000).margin(950));
  CHECK(share_over(10) == Approx(std::exp(-1)).margin(0.0046));
  CHECK(share_over(30) == Approx(std::exp(-3)).margin(0.0021));
}

TEST_CASE("A closed loop keeps so many requests outstanding on each flow", "[traffic]") {
  // A round trip is 2 * (1 + 4) us.
  const std::string loop = kPingPong + "link.delay=4us traffic.count=0 ";
  const Outcome one = slow_link(loop);
  CHECK(one["latency_us.max"] == exactly(10));
  CHECK(one["transactions_per_s"] == Approx(100'000));

  // Replies come at 10 to 15 us, 20 to 25 us and so on, and one more at the very end.
  const Outcome six = slow_link(loop + "traffic.flows=2 traffic.outstanding=3");
  CHECK(six["packets.delivered"] == (999 * 6) + 1);
  CHECK(six["packets.in_flight"] == 6);
}

TEST_CASE("A lost message holds up its loop until the retry", "[traffic]") {
  // The ring holds the first frame until 101 us. The second is lost at 2, and replaced at 2 + 30.
  const Outcome run = slow_link(
      "traffic.pattern=closed_loop traffic.outstanding=2 traffic.retry=30us traffic.count=3 "
      "nic.rx_ring=2 nic.rx_usecs=100");
  CHECK(run.fates[1].dropped_at == "nic");
  CHECK(origins_us(run) == DueTimes{1, 2, 33});
}

TEST_CASE("Changing a knob leaves the arrivals as they were", "[traffic]") {
  const std::string noisy =
      "profile=generic traffic.pattern=poisson traffic.flows=8 "
      "traffic.count=500 app.work=1us app.work_cv=1 ";
  const Outcome base = ideal(noisy);
  REQUIRE(base.fates.size() == 500);
  for (const char* knob : {"nic.rx_usecs=50", "app.wait=spin", "cpu.cores=1", "nic.queues=2",
                           "costs.noise=0.5", "kernel.napi=threaded"}) {
    INFO(knob);
    const Outcome changed = ideal(noisy + knob);
    CHECK(origins_us(changed) == origins_us(base));
    CHECK(std::ranges::equal(changed.fates, base.fates, {}, &Fate::flow, &Fate::flow));
    CHECK(changed["latency_us.mean"] != base["latency_us.mean"]);
  }
  CHECK(origins_us(ideal(noisy + "seed=2")) != origins_us(base));
}

TEST_CASE("An ideal peer costs nothing, and a mirror what the host does", "[traffic]") {
  // 1 us on the wire each way, and an interrupt of 2 us at each end that has one.
  const std::string ping = kPingPong + "costs.irq=2us ";
  CHECK(slow_link(ping).latency_us(0) == exactly(4));

  const Outcome mirrored = slow_link(ping + "peer.model=mirror");
  CHECK(mirrored.latency_us(0) == exactly(6));
  CHECK(mirrored["stages_us.peer"] == exactly(2));
  // The host's figures are its own: an interrupt for the request, and one for the sent reply.
  CHECK(mirrored["counters.interrupts"] == 2);
  CHECK(cpu_us(mirrored, 0, "hardirq") == exactly(4));

  CHECK(slow_link(ping + "peer.model=mirror peer.costs.irq=500ns").latency_us(0) == exactly(4.5));
  // The work is the server's alone.
  CHECK(slow_link(ping + "peer.model=mirror app.work=10us").latency_us(0) == exactly(16));
}

TEST_CASE("A mirror sends no faster than its CPU allows", "[traffic]") {
  // Frames arrive at 11, 21 us and so on.
  const Outcome run =
      slow_link("peer.model=mirror costs.send=10us traffic.rate=line traffic.count=0");
  CHECK(run["packets.delivered"] == 999);
  CHECK(run.says("The peer's CPU 1 is saturated"));
}

}  // namespace nicsim::test
