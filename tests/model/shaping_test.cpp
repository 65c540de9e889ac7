// tbf and htb against Linux. The figures were measured on a veth pair, not on a NIC, in a 2-vCPU
// KVM guest, each the median of five runs. Nothing is fitted to them: the host is `ideal`, and the
// link is as fast as can be and BQL is off, because a veth has neither a line rate nor BQL.
#include <catch2/catch.hpp>

#include <string>

#include "nicsim/run.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {
namespace {

/// The qdisc counts a payload of 958 as 1000 bytes.
constexpr std::string_view kVeth = R"(
profile = "ideal"
warmup = "200ms"
duration = "1s"
link.speed = "10000Gbit/s"
kernel = { bql = false, wmem_max = "64MiB" }
app = { kind = "source", so_sndbuf = "64MiB" }
traffic = { rate = "25kpps", payload = 958 }
)";

Scenario tbf() {
  return Scenario::parse(std::string(kVeth) +
                         "qdisc = { kind = 'tbf', rate = '100Mbit/s', burst = 15000 }")
      .with("qdisc.limit", 100000);
}

struct Measured {
  double delivered_pps;
  double loss_pct;
  double p50_ms;
};

Result check_within_3_percent(const Scenario& scenario, const Measured& measured) {
  Result result = run(scenario);
  CHECK(result.number("delivered_pps") == Approx(measured.delivered_pps).epsilon(0.03));
  CHECK(result.number("loss_pct") == Approx(measured.loss_pct).epsilon(0.03));
  CHECK(result.number("latency_us.p50") / 1000 == Approx(measured.p50_ms).epsilon(0.03));
  return result;
}

}  // namespace

TEST_CASE("veth: tbf below its rate holds nothing back", "[shaping]") {
  const Result result = run(tbf().with("traffic.rate", "10kpps"));
  CHECK(result.number("delivered_pps") == Approx(10000).epsilon(0.03));
  CHECK(result.number("loss_pct") == 0);
  // The 2.4 us measured are the host's own costs, which are zero here.
  CHECK(result.number("latency_us.max") < 2.4);
}

TEST_CASE("veth: tbf at twice its rate", "[shaping]") {
  check_within_3_percent(tbf(), {12500, 50, 7.98});
}

TEST_CASE("veth: tbf with small frames", "[shaping]") {
  check_within_3_percent(tbf().with("traffic.payload", 64).with("traffic.rate", "150kpps"),
                         {117925, 21.4, 8.00});
}

TEST_CASE("veth: tbf with bursts of 200", "[shaping]") {
  // The bucket and the queue take 15 + 50 of each. Linux took 67, for which 160 us of tokens must
  // have come in while it sent the burst; here sending takes no time.
  check_within_3_percent(tbf()
                             .with("qdisc.limit", 50000)
                             .with("traffic.rate", "4kpps")
                             .with("traffic.pattern", "burst")
                             .with("traffic.burst", 200),
                         {1340, 66.5, 1.47});
}

TEST_CASE("veth: tbf with a bucket of one frame", "[shaping]") {
  // This bucket overflows if its timer is over 1.6 us late. An ideal host's never is.
  check_within_3_percent(tbf().with("qdisc.burst", 1020), {12315, 50.7, 8.09});
}

TEST_CASE("veth: the default send buffer fills before tbf does", "[shaping]") {
  const Scenario scenario =
      tbf().with("qdisc.limit", 1000000).with("app.so_sndbuf", 0).with("app.msg_dontwait", true);
  const Result result = check_within_3_percent(scenario, {12500, 50, 7.42});
  CHECK(result.number("drops.qdisc") == 0);
  CHECK(result.number("drops.sndbuf") == result.number("packets.dropped"));
}

TEST_CASE("veth: tbf at 10 Mbit/s", "[shaping]") {
  check_within_3_percent(
      tbf().with("qdisc.rate", "10Mbit/s").with("qdisc.limit", 50000).with("traffic.rate", 2500),
      {1250, 50, 39.6});
}

TEST_CASE("veth: htb over a pfifo of 100", "[shaping]") {
  const std::string htb = "qdisc = { kind = 'htb', rate = '100Mbit/s', limit = 100 }";
  check_within_3_percent(Scenario::parse(std::string(kVeth) + htb), {12500, 50, 7.99});
}

TEST_CASE("veth: a FIFO alone builds no queue", "[shaping]") {
  const Result result =
      run(Scenario::parse(kVeth).with("qdisc.kind", GENERATE("pfifo", "pfifo_fast")));
  CHECK(result.number("loss_pct") == 0);
  CHECK(result.number("stages_us.qdisc") == 0);
}

}  // namespace nicsim
