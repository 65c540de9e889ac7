// What TCP costs a host, with a fixed window. At 10 Gbit/s a full segment of 1448 bytes
// takes 1.2304 us, and a bare ACK 0.072 us.
#include "harness.hpp"

namespace nicsim::test {
namespace {

Outcome tcp(const std::string& settings) {
  return ideal("app.socket=tcp kernel.tcp_cwnd=512 kernel.bql=false traffic.count=1 " + settings);
}

const std::string kEcho = "app.kind=echo traffic.pattern=closed_loop link.delay=10us ";

}  // namespace

TEST_CASE("Every second segment is acknowledged at once, and an odd one late") {
  // 4000 bytes are 1448 + 1448 + 1104, and the last arrives after 3.4 us. The reader is held up.
  const std::string three = "traffic.payload=4000 costs.syscall=50ms ";
  const Outcome early = tcp(three + "duration=40003us");
  CHECK(early["counters.rx_packets"] == 3);
  CHECK(early["counters.tcp_pure_acks"] == 1);

  const Outcome late = tcp(three + "duration=40004us");
  CHECK(late["counters.tcp_pure_acks"] == 2);
  CHECK(late["counters.DelayedACKs"] == 1);
}

TEST_CASE("A reader that has caught up acknowledges the end of a write at once") {
  const Outcome run = tcp("traffic.payload=4000 duration=50ms");
  CHECK(run["counters.tcp_pure_acks"] == 2);
  CHECK(run["counters.DelayedACKs"] == 0);
}

TEST_CASE("A reply carries the ACK of a small request") {
  // 100 bytes take 0.152 us on the wire.
  const std::string ten = kEcho + "traffic.payload=100 traffic.count=10 app.work=5us ";
  const Outcome run = tcp(ten);
  CHECK(run.latency_us(9) == exactly((2 * (0.152 + 10)) + 5));
  CHECK(run["counters.tcp_pure_acks"] == 0);
  CHECK(run["counters.rx_packets"] == 10);
  CHECK(tcp(ten + "peer.quickack=true")["counters.rx_packets"] == 20);
}

TEST_CASE("A request and its reply may have any size") {
  // The ACK of the tenth segment leaves just before the one-byte reply.
  const Outcome upload = tcp(kEcho + "traffic.payload=14480 app.reply=1");
  CHECK(upload.latency_us(0) == exactly(12.304 + 10 + 0.072 + 0.0728 + 10));
  CHECK(upload["counters.tcp_pure_acks"] == 5);

  // A thousand segments, in many large packets and more than one window.
  const Outcome download = tcp(kEcho + "traffic.payload=1 app.reply=1448000");
  CHECK(download.latency_us(0) == exactly(0.0728 + 10 + 1230.4 + 10));
  CHECK(download["counters.tx_packets"] == 1000);
}

TEST_CASE("A mirror pays the host's costs at its own end") {
  const std::string costs = kEcho + "traffic.payload=100 costs.tcp_tx=3us costs.tcp_rx=2us ";
  CHECK(tcp(costs).latency_us(0) == exactly((2 * 10.152) + 5));
  const Outcome mirrored = tcp(costs + "peer.model=mirror");
  CHECK(mirrored.latency_us(0) == exactly(2 * (10.152 + 5)));
  CHECK(mirrored["stages_us.peer"] == exactly(5));
  CHECK(tcp(costs + "peer.model=mirror peer.costs.tcp_rx=9us")["stages_us.peer"] == exactly(12));
}

TEST_CASE("GRO gives TCP one packet to process and acknowledge") {
  // The interrupt comes 50 us after the first of ten segments, and latency counts from the last.
  const std::string ten = "traffic.payload=14480 nic.rx_usecs=50 costs.tcp_rx=2us ";
  const Outcome merged = tcp(ten);
  CHECK(merged.latency_us(0) == exactly(50 - (9 * 1.2304) + 2));
  CHECK(merged["counters.gro_merged"] == 9);
  CHECK(merged["counters.tcp_pure_acks"] == 1);

  const Outcome apart = tcp(ten + "nic.gro=false");
  CHECK(apart.latency_us(0) == exactly(50 - (9 * 1.2304) + 20));
  CHECK(apart["counters.tcp_pure_acks"] == 5);
}

TEST_CASE("The congestion window makes a sender wait a round trip") {
  const std::string four = "app.kind=source traffic.payload=5792 link.delay=500us ";
  CHECK(tcp(four).latency_us(0) == exactly(4 * 1.2304));
  CHECK(tcp(four + "kernel.tcp_cwnd=2").latency_us(0) == exactly((4 * 1.2304) + 1000 + 0.072));
}

TEST_CASE("A reader that stops closes the window, and nothing is lost") {
  // It has read one message, so 101448 bytes may come: 70 whole segments.
  const Outcome run =
      tcp("traffic.payload=1448 traffic.count=200 app.so_rcvbuf=100000 app.work=1s");
  CHECK(run["counters.rx_packets"] == 70);
  CHECK(run["packets.delivered"] == 1);
  CHECK(run["packets.dropped"] == 0);
}

TEST_CASE("A TCP writer blocks until ACKs free a third of its buffer") {
  // The buffer holds two messages of two segments, so the third waits for the first's ACK.
  const Outcome run = tcp(
      "app.kind=source traffic.payload=2896 traffic.count=3 traffic.pattern=burst link.delay=500us "
      "app.so_sndbuf=2896");
  CHECK(run.latency_us(2) == exactly(2.4608 + 1000 + 0.072 + 2.4608));
  CHECK(run["counters.sndbuf_waits"] == 1);
}

TEST_CASE("Small queues hold a connection to three packets below TCP") {
  // Ten segments leave as 3 + 3 + 3 + 1. Each group waits for an interrupt, which comes 1 ms after
  // the first of the group before has left. No ACK is back in that time.
  const std::string ten =
      "app.kind=source traffic.payload=14480 nic.tso=false nic.gso=false nic.tx_usecs=1000 "
      "link.delay=4ms ";
  const Outcome run = tcp(ten);
  CHECK(run.latency_us(0) == exactly((3 * 1001.2304) + 1.2304));
  CHECK(run["counters.tcp_tsq_throttled"] == 3);
  CHECK(tcp(ten + "kernel.version=3.5").latency_us(0) == exactly(12.304));
}

TEST_CASE("Many connections share their threads") {
  // A thread serves 100,000 a second, so by Little's law each of 500 requests takes 5 ms.
  const std::string many = kEcho +
                           "traffic.count=0 traffic.flows=500 traffic.payload=100 app.wait=epoll "
                           "app.work=10us warmup=10ms duration=20ms ";
  const Outcome one = tcp(many);
  CHECK(one["transactions_per_s"] == Approx(100'000).epsilon(0.001));
  CHECK(one["latency_us.mean"] == exactly(5000));
  CHECK(tcp(many + "app.cpus=[0,1]")["latency_us.mean"] == exactly(2500));
}

TEST_CASE("A bulk stream fills the link in either direction, with either peer") {
  const std::string kind = GENERATE("source", "sink");
  const std::string peer = GENERATE("ideal", "mirror");
  const Outcome run = tcp(
      "traffic.count=0 traffic.pattern=closed_loop traffic.outstanding=64 traffic.payload=14480 "
      "kernel.bql=true link.delay=10us warmup=2ms app.kind=" +
      kind + " peer.model=" + peer);
  CHECK(run["delivered_gbps"] == Approx(10 * 1448.0 / 1538).epsilon(0.002));
  CHECK(run["packets.dropped"] == 0);
}

TEST_CASE("A fixed window repairs its losses too") {
  // Twenty segments arrive before the interrupt, and the ring holds seven.
  const Outcome run = tcp("traffic.payload=28960 nic.rx_usecs=100 nic.rx_ring=8 duration=1s");
  CHECK(run["packets.delivered"] == 1);
  CHECK(run["packets.dropped"] == 0);
  CHECK(run["tcp_segments_lost"] >= 13);
  CHECK(run["retransmits_per_s"] == run["tcp_segments_lost"]);
  CHECK(run.says("TCP sends segments again, because the NIC's receive ring overflows"));
}

}  // namespace nicsim::test
