// Whole connections, between hosts and across a path.
#include <cmath>

#include "harness.hpp"

namespace nicsim::test {
namespace {

const std::string kBulk = "app.socket=tcp traffic.rate=line traffic.payload=64KiB ";
const std::string kRequests = "app.socket=tcp app.kind=echo traffic.pattern=closed_loop ";

Outcome nominal(const std::string& settings, std::string_view toml = "") {
  return simulate(scenario_of("profile=nominal " + settings, toml));
}

}  // namespace

TEST_CASE("Reno's rate goes with the inverse square root of the loss", "[tcp]") {
  // Random losses give 1.31 / sqrt(p) segments a round trip: Ott, Kemperman and Mathis, 1996.
  const double loss = GENERATE(0.0005, 0.002, 0.008);
  const Outcome run = nominal(kBulk + "kernel.tcp_congestion_control=reno link.delay=10ms " +
                              "warmup=5s duration=200s path.loss=" + std::to_string(loss));
  CHECK(run["delivered_gbps"] ==
        Approx(1.31 / std::sqrt(loss) * 1448 * 8 / 0.02 / 1e9).epsilon(0.1));
  CHECK(run.says("losses keep it small: the path loses frames at random"));
}

TEST_CASE("Two flows share a bottleneck fairly, though one starts late", "[tcp]") {
  const std::string controller = GENERATE("reno", "cubic", "bbr", "dctcp");
  INFO(controller);
  const Outcome run = nominal(kBulk + "path.rate=50Mbit/s link.delay=5ms warmup=20s duration=60s " +
                                  "kernel.tcp_congestion_control=" + controller,
                              R"(traffic = [{name = "first"}, {name = "second", start = "2s"}])");
  CHECK(run["delivered_gbps"] == Approx(0.05 * 1448 / 1514).epsilon(0.03));
  CHECK(run["streams.first.delivered_gbps"] / run["delivered_gbps"] == Approx(0.5).margin(0.08));
  CHECK(run.says("path's bottleneck (path.rate) is full"));
}

TEST_CASE("Under random loss every message arrives once and in order", "[tcp]") {
  const std::string controller = GENERATE("reno", "cubic", "bbr", "dctcp", "fixed");
  const std::string ends = GENERATE("app.kind=sink", "app.kind=echo peer.model=mirror",
                                    "app.kind=source traffic.requests_per_connection=20");
  const std::string loss = GENERATE("1%", "10%");
  INFO(controller << ' ' << ends << ' ' << loss);
  Simulation simulation(scenario_of(
      "profile=generic app.socket=tcp traffic.flows=3 traffic.count=900 traffic.rate=5kpps "
      "traffic.payload=[1,1448,5000,40000] link.delay=1ms duration=3000s path.loss=" +
      loss + " kernel.tcp_congestion_control=" + controller + ' ' + ends));
  std::array<std::int64_t, 3> last{-1, -1, -1};
  int out_of_order = 0;
  simulation.on_output([&](const Fate& fate) {
    out_of_order +=
        static_cast<int>(std::exchange(last.at(fate.flow), fate.sequence) >= fate.sequence);
  });
  simulation.advance_to(simulation.end());
  const Result result = simulation.result();
  CHECK(out_of_order == 0);
  CHECK(result.number("packets.delivered") == 900);
  CHECK(result.number("packets.in_flight") == 0);
  CHECK(result.number("tcp_segments_lost") > 20);
}

TEST_CASE("A ring that is too small for the bursts costs goodput and idles the CPU", "[tcp]") {
  const std::string host = kBulk + "nic.rx_usecs=100 link.speed=25Gbit/s link.delay=200us " +
                           "warmup=100ms duration=300ms nic.rx_ring=";
  const Outcome small = nominal(host + "64");
  const Outcome large = nominal(host + "1024");
  CHECK(large["delivered_gbps"] == Approx(25 * 1448.0 / 1538).epsilon(0.01));
  CHECK(large["retransmits_per_s"] == 0);
  CHECK(small["delivered_gbps"] < large["delivered_gbps"] / 4);
  CHECK(small["cpu_busy_pct"] < large["cpu_busy_pct"] / 2);
  CHECK(small.says("losses keep it small: the NIC's receive ring overflows"));
}

TEST_CASE("fq_codel keeps a sparse flow short beside bulk TCP at 10 Mbit/s, with TSO", "[tcp]") {
  const char* const two = R"(
    app = [{name = "bulk", kind = "source", socket = "tcp"}, {name = "ping", kind = "echo"}]
    traffic = [{name = "bulk", rate = "line", payload = "64KiB"},
               {name = "ping", pattern = "poisson", rate = 50}])";
  const std::string link = "link.speed=10Mbit/s link.delay=10ms warmup=3s duration=30s ";
  const Outcome run = nominal(link + "qdisc.kind=fq_codel", two);
  // The target is 5 ms, and a frame takes 1.23.
  const double queued_ms = (run["streams.ping.latency_us.p99"] / 1000) - 20;
  CHECK(queued_ms < 5 + (3 * 1.23));
  CHECK(run["streams.bulk.delivered_gbps"] > 0.009);
  const Outcome unsized = nominal(link + "qdisc.kind=fq_codel kernel.tcp_cwnd=512", two);
  CHECK(unsized["streams.ping.latency_us.p50"] > 60'000);
}

TEST_CASE("A long path is limited by each buffer in turn, and then by the link", "[tcp]") {
  const std::string path =
      kBulk + "peer.model=mirror link.speed=1Gbit/s link.delay=25ms warmup=4s duration=1s ";
  const Outcome locked = nominal(path + "app.so_rcvbuf=200000 kernel.version=6.1");
  CHECK(locked["delivered_gbps"] == Approx(200'000 * 8 / 0.05 / 1e9).epsilon(0.1));
  CHECK(locked.says("receive window (kernel.tcp_rmem, app.so_rcvbuf) is the limit"));
  const Outcome sender = nominal(path + "kernel.tcp_rmem=32MiB kernel.tcp_wmem=1MiB");
  // The writer keeps it between two thirds full and full.
  CHECK(sender["delivered_gbps"] == Approx(5.0 / 6 * 1048576 * 8 / 0.05 / 1e9).epsilon(0.2));
  CHECK(sender.says("send buffer (kernel.tcp_wmem, app.so_sndbuf) is the limit"));
  const Outcome both =
      nominal(path + "kernel.tcp_rmem=[4096,131072,33554432] kernel.tcp_wmem=32MiB");
  CHECK(both["delivered_gbps"] == Approx(1448.0 / 1538).epsilon(0.01));
}

TEST_CASE("max_pacing_rate holds, by fq or by TCP's own timer", "[tcp]") {
  const std::string qdisc = GENERATE("fq", "pfifo_fast");
  const std::string controller = GENERATE("cubic", "bbr", "fixed");
  const Outcome run =
      nominal(kBulk + "app.kind=source app.max_pacing_rate=2Gbit/s link.delay=1ms " +
              "warmup=100ms duration=100ms qdisc.kind=" + qdisc +
              " kernel.tcp_congestion_control=" + controller);
  CHECK(run["delivered_gbps"] == Approx(2).epsilon(0.01));
  CHECK(run.says("pacing (app.max_pacing_rate) is the limit"));
}

TEST_CASE("BIG TCP sends and receives fewer, larger packets", "[tcp]") {
  const std::string stream = kBulk + "traffic.payload=1MiB app.kind=source peer.model=mirror " +
                             "link.speed=40Gbit/s nic.rx_usecs=50 warmup=20ms nic.gso_max_size=";
  const auto frames_a_packet = [&](const std::string& size) {
    const Outcome run = nominal(stream + size);
    return run["counters.tx_packets"] / run["counters.rx_packets"];  // An ACK for each.
  };
  CHECK(frames_a_packet("185000") > 1.3 * frames_a_packet("65536"));
}

TEST_CASE("Many senders overflow a shallow buffer, unless DCTCP heeds its marks", "[tcp]") {
  const std::string incast =
      "app.socket=tcp traffic.pattern=closed_loop traffic.payload=64KiB traffic.flows=32 "
      "path.rate=10Gbit/s path.buffer=256KiB link.delay=20us warmup=20ms duration=300ms ";
  const Outcome cubic = nominal(incast);
  CHECK(cubic["retransmits_per_s"] > 1000);
  CHECK(cubic["latency_us.max"] > 200'000);
  CHECK(nominal(incast + "traffic.flows=1")["tcp_segments_lost"] == 0);
  const Outcome dctcp = nominal(incast + "kernel.tcp_congestion_control=dctcp");
  CHECK(dctcp["retransmits_per_s"] < cubic["retransmits_per_s"] / 20);
  CHECK(dctcp["delivered_gbps"] > 9);
}

TEST_CASE("fq_codel marks what it would drop, once the ends use ECN", "[tcp]") {
  const std::string slow =
      kBulk + "app.kind=source traffic.flows=8 link.speed=10Mbit/s " +
      "qdisc.kind=fq_codel link.delay=2ms duration=5s traffic.pattern=closed_loop ";
  CHECK(nominal(slow)["counters.qdisc_drops"] > 10);
  const Outcome marked = nominal(slow + "kernel.tcp_ecn=1");
  CHECK(marked["counters.qdisc_drops"] == 0);
  CHECK(marked["counters.TCPDeliveredCE"] > 10);
  CHECK(nominal(slow + "kernel.tcp_ecn=1 qdisc.ecn=false")["counters.qdisc_drops"] > 10);
}

TEST_CASE("A request's latency includes its connection's", "[tcp]") {
  // A SYN takes 0.0784 us on the wire, a bare ACK 0.072, and 100 bytes 0.152.
  const std::string four = kRequests + "traffic.payload=100 traffic.count=4 link.delay=50us " +
                           "kernel.bql=false traffic.requests_per_connection=2 ";
  const Outcome run = ideal(four);
  // The third packet of the handshake and the server's first, quick ACK go before the data.
  CHECK(run.latency_us(0) == exactly((2 * 50.0784) + (2 * 0.072) + (2 * 50.152)));
  // And so does the client's first ACK.
  CHECK(run.latency_us(1) == exactly(0.072 + (2 * 50.152)));
  CHECK(run.latency_us(2) == Approx(run.latency_us(0)).margin(0.2));
  CHECK(run["counters.TcpPassiveOpens"] == 2);

  const Outcome costly =
      ideal(four + "costs.tcp_handshake=3us costs.tcp_accept=7us costs.tcp_close=5us");
  // The reader's CPU accepts while the softirq is still charged for the second handshake.
  CHECK(costly.latency_us(0) - run.latency_us(0) == Approx(3 + 7).margin(0.3));
  CHECK(costly["app_cpu_pct"] == exactly(2 * (7 + 5) / 100.0));
}

TEST_CASE("A full accept queue drops SYNs, which are sent again after a second", "[tcp]") {
  // The thread is held up, so five fit into a backlog of four.
  const std::string eight =
      "app.socket=tcp app.kind=echo traffic.requests_per_connection=1 "
      "traffic.flows=8 traffic.count=8 traffic.rate=1kpps costs.syscall=20ms "
      "duration=3s ";
  for (const char* limit : {"app.backlog=4", "kernel.somaxconn=4 app.backlog=100"}) {
    const Outcome run = ideal(eight + limit);
    CHECK(run["counters.ListenOverflows"] == 3);
    CHECK(run["packets.delivered"] == 8);
    CHECK(run.latency_us(4) < 1e6);
    CHECK(run.latency_us(5) > 1e6);
    CHECK(run.says("accept queue overflows (ListenOverflows)"));
  }
  CHECK(ideal(eight)["counters.ListenOverflows"] == 0);
}

TEST_CASE("A full SYN queue answers with cookies", "[tcp]") {
  const Outcome run = ideal(kRequests + "traffic.requests_per_connection=1 traffic.flows=8 " +
                            "traffic.count=8 link.delay=100us app.backlog=4");
  CHECK(run["counters.SyncookiesSent"] == 3);
  CHECK(run["packets.delivered"] == 8);
}

TEST_CASE("Nagle's algorithm makes a second small request wait a round trip", "[tcp]") {
  const std::string pairs =
      "app.socket=tcp app.kind=echo traffic.pattern=burst traffic.burst=2 "
      "traffic.count=2 traffic.payload=100 link.delay=1ms duration=100ms ";
  CHECK(ideal(pairs).latency_us(1) < 2010);
  CHECK(ideal(pairs + "app.tcp_nodelay=false").latency_us(1) > 3990);
}

TEST_CASE("A router with GRO drops a large packet whole", "[tcp]") {
  // Ten frames of 1514 bytes leave as one packet, and the buffer holds six.
  const std::string ten =
      "app.socket=tcp kernel.tcp_cwnd=512 traffic.payload=14480 traffic.count=1 "
      "path.rate=100Mbit/s path.buffer=9100 duration=1ms ";
  CHECK(ideal(ten)["tcp_segments_lost"] == 3);
  CHECK(ideal(ten + "path.gro=true")["tcp_segments_lost"] == 10);
}

TEST_CASE("A path drops and delays datagrams too", "[tcp]") {
  const std::string flood = "traffic.frame=1004 traffic.rate=20kpps duration=1s warmup=100ms ";
  const Outcome narrow = ideal(flood + "path.rate=80Mbit/s path.buffer=10000");
  CHECK(narrow["delivered_pps"] == Approx(10'000).margin(1));
  CHECK(narrow["drops.path"] == narrow["packets.dropped"]);
  CHECK(narrow.says("The path's buffer overflows: the path's bottleneck (path.rate) is full"));
  CHECK(ideal(flood + "path.loss=10%")["loss_pct"] == Approx(10).margin(0.7));
}

}  // namespace nicsim::test
