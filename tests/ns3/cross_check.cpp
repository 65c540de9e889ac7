// nicsim's whole transmit path, at zero cost, against ns-3's queue discs on the same arrivals.
// Every stream must agree within 2% in packets delivered and dropped, and 5% in mean delay.
#include <catch2/catch.hpp>

#include <boost/format.hpp>
#include <iostream>
#include <string>

#include "nicsim/run.hpp"
#include "nicsim/scenario.hpp"
#include "reference.hpp"

namespace nicsim::test {
namespace {

/// The link carries 12,207 frames a second with a payload of 958, which a qdisc counts as 1000.
constexpr std::string_view kHost = R"(
profile = "ideal"
warmup = "0s"
duration = "10s"
link.speed = "100Mbit/s"
kernel.wmem_max = "512MiB"
app = { kind = "source", so_sndbuf = "512MiB" }
)";

std::string poisson(const std::string& name, int rate, int payload, int priority = 0) {
  return str(boost::format("[[traffic]]\nname = '%s'\npattern = 'poisson'\nrate = %d\n"
                           "payload = %d\npriority = %d\n") %
             name % rate % payload % priority);
}

Outcome outcome_of(const Result& result, const std::string& stream) {
  const auto figure = [&](const char* key) { return result.number("streams." + stream + key); };
  return {.offered = figure(".packets.offered"),
          .delivered = figure(".packets.delivered"),
          .dropped = figure(".packets.dropped"),
          .mean_delay_us = figure(".latency_us.mean")};
}

struct Comparison {
  Outcome ours;
  Outcome theirs;
};

/// Returns, and prints, a comparison for each stream.
std::vector<Comparison> run_both(const std::string& toml) {
  const Scenario scenario = Scenario::parse(std::string(kHost) + toml);
  const Config config = scenario.config();
  const Result result = run(scenario);
  std::vector<Comparison> streams;
  std::cout << Catch::getResultCapture().getCurrentTestName() << " (nicsim / ns-3)\n";
  for (const Outcome& theirs : run_in_ns3(config)) {
    const std::string& name = config.traffic[streams.size()].name;
    const Outcome ours = outcome_of(result, name);
    std::cout << boost::format(
                     "  %-8s delivered %d / %d, dropped %d / %d, delay %.1f / %.1f us\n") %
                     name % ours.delivered % theirs.delivered % ours.dropped % theirs.dropped %
                     ours.mean_delay_us % theirs.mean_delay_us;
    streams.push_back({.ours = ours, .theirs = theirs});
  }
  return streams;
}

void check_counts(const Comparison& stream) {
  REQUIRE(stream.ours.offered == stream.theirs.offered);
  CHECK(stream.ours.delivered == Approx(stream.theirs.delivered).epsilon(0.02));
  CHECK(stream.ours.dropped == Approx(stream.theirs.dropped).epsilon(0.02));
}

void check_delay(const Comparison& stream) {
  CHECK(stream.ours.mean_delay_us == Approx(stream.theirs.mean_delay_us).epsilon(0.05));
}

/// Returns nicsim's outcomes, so that a case can show that it exercised what it is named after.
std::vector<Outcome> cross_check(const std::string& toml) {
  std::vector<Outcome> ours;
  for (const Comparison& stream : run_both(toml)) {
    check_counts(stream);
    check_delay(stream);
    ours.push_back(stream.ours);
  }
  return ours;
}

}  // namespace

// ns-3's limit covers the three bands together, and Linux's each band. They are the same while only
// one band is in use, or none is full.
TEST_CASE("pfifo_fast in overload") {
  CHECK(cross_check(poisson("bulk", 15000, 958))[0].dropped > 0);
}

TEST_CASE("pfifo_fast with three bands") {
  const auto ours = cross_check(poisson("urgent", 3000, 200, 6) + poisson("normal", 5000, 958) +
                                poisson("bulk", 3000, 1472, 1));
  CHECK(ours[0].mean_delay_us < ours[1].mean_delay_us);
  CHECK(ours[1].mean_delay_us < ours[2].mean_delay_us);
}

// ns-3 spares a flow whose own queue is down to one frame, and Linux only when the whole qdisc is.
// ns-3 also has no bypass.
TEST_CASE("fq_codel in mild overload") {
  const auto ours = cross_check("qdisc.kind = 'fq_codel'\n" + poisson("large", 4400, 1472) +
                                poisson("small", 11500, 500) + poisson("sparse", 100, 100));
  CHECK(ours[0].dropped > 0);
  CHECK(ours[2].dropped == 0);
}

std::string flood() { return poisson("flood", 20000, 958) + poisson("modest", 3000, 958); }

TEST_CASE("fq_codel at its limit, with a target that is never reached") {
  const auto ours =
      cross_check("qdisc = { kind = 'fq_codel', limit = 1000, target = '1s' }\n" + flood());
  CHECK(ours[0].dropped > 0);
  CHECK(ours[1].dropped == 0);
}

// Here Linux and ns-3 part. Linux adds the packets dropped at an overflow to CoDel's count, so that
// CoDel soon drops fast enough to shorten the flood's queue. In ns-3 that queue stays at the limit.
TEST_CASE("fq_codel at its limit, with CoDel dropping too") {
  const auto streams = run_both("qdisc = { kind = 'fq_codel', limit = 1000 }\n" + flood());
  check_counts(streams[0]);
  CHECK(streams[0].ours.mean_delay_us < 0.95 * streams[0].theirs.mean_delay_us);
  check_counts(streams[1]);
  check_delay(streams[1]);
}

constexpr const char* kTbf =
    "qdisc = { kind = 'tbf', rate = '50Mbit/s', burst = 15000, limit = 100000 }\n";

TEST_CASE("tbf in overload") {
  CHECK(cross_check(kTbf + poisson("bulk", 9000, 958))[0].dropped > 0);
}

TEST_CASE("tbf below its rate") {
  CHECK(cross_check(kTbf + poisson("large", 3000, 1472) + poisson("small", 4000, 200))[0].dropped ==
        0);
}

// An urgent packet passes the qdisc's backlog but not the ring's, so its delay measures the limit
// that BQL has found, and that grows with the time between completions.
TEST_CASE("BQL under interrupt moderation") {
  const int usecs = GENERATE(0, 250, 1000);
  std::cout << "tx_usecs " << usecs << ": ";
  const auto ours = cross_check(
      "nic = { moderation = 'timer', tx_usecs = " + std::to_string(usecs) + " }\n" +
      "qdisc.limit = 100000\n" + poisson("bulk", 13000, 958) + poisson("urgent", 200, 100, 6));
  CHECK(ours[1].mean_delay_us > usecs);
  CHECK(ours[1].mean_delay_us < (3 * usecs) + 400);
}

}  // namespace nicsim::test
