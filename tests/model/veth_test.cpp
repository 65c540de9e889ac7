#include "harness.hpp"

namespace nicsim::test {
namespace {

// Each cost is a different power of two nanoseconds, so that a sum shows what is in it.
constexpr std::string_view kCosts = R"(
[nic]
driver = "veth"
[costs]
syscall = "1ns"
send = "2ns"
driver_tx = "4ns"
softirq = "8ns"
napi_poll = "16ns"
napi_complete = "32ns"
udp_rx = "64ns"
wakeup = "128ns"
context_switch = "256ns"
recv = "512ns"
irq = "1ms"
doorbell = "1ms"
refill = "1ms"
)";

Outcome veth(const std::string& settings) { return ideal("traffic.start=1ms " + settings, kCosts); }

Outcome free_veth(const std::string& settings) { return ideal("nic.driver=veth " + settings); }

}  // namespace

TEST_CASE("On veth the receive softirq runs inside the send call") {
  const Outcome run = veth("traffic.count=1");
  // CPU 0: the call 1, route 2, veth_xmit 4, softirq 8, poll 16, UDP 64 and the wake-up 128.
  // CPU 1: the switch 256 and the read 512. Completing the poll, 32, overlaps with those.
  CHECK(run.latency_us(0) == exactly(0.991));
  CHECK(run["irqs_per_s"] == 0);
  CHECK(run["cpus.0.softirq_pct"] == Approx(100 * (8 + 16 + 64 + 128 + 32) / 10e6));
  CHECK(run["cpus.1.softirq_pct"] == 0);
}

TEST_CASE("A guest's CPU stays warm for a while, and then cools") {
  const std::string guest =
      "traffic.count=1 cpu.warm_for=200us cpu.cold_after=100us costs.cold_cache=20us ";
  CHECK(free_veth(guest + "traffic.start=200us").latency_us(0) == 0);
  CHECK(free_veth(guest + "traffic.start=250us").latency_us(0) == exactly(10));
  CHECK(free_veth(guest + "traffic.start=900us").latency_us(0) == exactly(20));
}

TEST_CASE("A veth echo crosses the same path twice") {
  const Outcome run = veth("traffic.count=1 app.kind=echo");
  CHECK(run.latency_us(0) == exactly(2 * 0.991));
  CHECK(run["cpus.1.softirq_pct"] == run["cpus.0.softirq_pct"]);
}

TEST_CASE("The sender sets a veth flood's rate, and what it has not sent is not offered") {
  // A send lasts 1 + 2 + 4 + 8 + 16 + 64 + 32 = 127 ns when the reader never sleeps.
  const Outcome run =
      veth("traffic.start=0 traffic.rate=line warmup=1ms duration=1ms app.wait=spin costs.recv=0");
  CHECK(run["delivered_pps"] == Approx(1e9 / 127).epsilon(0.001));
  CHECK(run["offered_pps"] == Approx(run["delivered_pps"]).epsilon(0.01));
  CHECK(run["latency_us.max"] < 0.13);
  CHECK(run.says("cannot keep up"));
}

TEST_CASE("Deferral holds packets in veth's ring, which takes 256") {
  // The first packet is polled at once and starts the timer. Its slot is not yet given back.
  const std::string burst =
      "kernel.napi_defer_hard_irqs=2 kernel.gro_flush_timeout=5ms traffic.rate=100kpps "
      "traffic.count=400 app.so_rcvbuf=1MiB ";
  const Outcome run = free_veth(burst);
  CHECK(run.latency_us(0) == 0);
  CHECK(run.latency_us(1) == exactly(4990));
  CHECK(run["packets.delivered"] == 256);
  CHECK(run["drops.nic"] == 144);
  CHECK(run.says("tx_dropped"));

  SECTION("A qdisc holds the rest, on a kernel whose veth stops its queue") {
    CHECK(free_veth(burst + "qdisc.kind=pfifo")["packets.delivered"] == 400);
    CHECK(free_veth(burst + "qdisc.kind=pfifo kernel.version=6.12")["drops.nic"] == 144);
  }
  SECTION("Packets in the ring stay charged to the sender, so a small buffer blocks it first") {
    const Outcome blocked = free_veth(burst + "app.so_sndbuf=53248 duration=30ms");
    CHECK(blocked["packets.delivered"] == 400);
    CHECK(blocked["counters.sndbuf_waits"] > 0);
  }
}

TEST_CASE("On veth a socket is charged for the sender's allocation") {
  const auto [payload, truesize] =
      GENERATE(table<int, int>({{197, 832}, {198, 1280}, {645, 1280}, {646, 2304}, {1472, 2304}}));
  const Outcome run = free_veth(
      "profile=generic app.stall=4ms app.stall_every=5ms traffic.start=5ms traffic.count=300 "
      "duration=14ms traffic.payload=" +
      std::to_string(payload));
  const int held = 212992 / truesize;
  CHECK(run["packets.delivered"] == held);
}

TEST_CASE("RPS, a NAPI thread and busy polling each take the receive work off the sender's CPU") {
  const std::string load = "traffic.rate=10kpps costs.udp_rx=10us ";
  const auto sender_pct = [&](const std::string& more) {
    const Outcome run = free_veth(load + more);
    CHECK(run["packets.delivered"] >= 99);
    return run["cpus.0.softirq_pct"];
  };
  CHECK(sender_pct("") == Approx(10).margin(0.2));
  CHECK(sender_pct("kernel.rps_cpus=[1]") == 0);
  CHECK(sender_pct("kernel.napi=threaded") == 0);
  CHECK(sender_pct("app.busy_poll=1ms traffic.start=1us") == 0);
}

TEST_CASE("The qdisc of a veth pair is on the sender's side") {
  // 1000-byte frames at 100 Mbit/s leave every 80 us, and a full queue of 100 lasts 8 ms.
  const Outcome run = free_veth(
      "qdisc.kind=tbf qdisc.rate=100Mbit/s qdisc.burst=15000 qdisc.limit=100000 "
      "traffic.payload=958 traffic.rate=25kpps warmup=20ms duration=20ms");
  CHECK(run["delivered_pps"] == Approx(12500).margin(50));
  CHECK(run["latency_us.p50"] == Approx(8000).margin(80));
  CHECK(run["stages_us.qdisc"] == Approx(run["latency_us.mean"]));
  CHECK(run["drops.qdisc"] == run["packets.dropped"]);
}

TEST_CASE("TCP and a source run over veth too") {
  CHECK(free_veth("app.socket=tcp traffic.payload=20000 traffic.count=50")["packets.delivered"] ==
        50);
  // Until veth_xmit has the packet: 1 + 2 + 4.
  CHECK(veth("app.kind=source app.wait=spin traffic.count=1").latency_us(0) == exactly(0.007));
}

TEST_CASE("MSG_ZEROCOPY over veth is copied after all") {
  const Outcome run = free_veth("peer.app.msg_zerocopy=true traffic.count=10");
  CHECK(run["counters.zerocopy_copied"] == 10);
}

TEST_CASE("veth refuses what it does not have") {
  const auto [settings, key] = GENERATE(table<std::string, std::string>({
      {"nic.rx_usecs=50", "nic.rx_usecs"},
      {"nic.rx_ring=512", "nic.rx_ring"},
      {"app.socket=xdp_zerocopy", "app.socket"},
      {"kernel.napi=off", "kernel.napi"},
      {"traffic.action=xdp_drop", "traffic.action"},
      {"peer.cpu.cores=4", "peer.cpu.cores"},
  }));
  CHECK_THROWS_WITH(scenario_of("nic.driver=veth " + settings).check(), Catch::Contains(key));
}

}  // namespace nicsim::test
