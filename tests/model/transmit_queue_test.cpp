// From the send call through the qdisc and the ring. The app is on CPU 1 and the interrupt on CPU
// 0.
#include "harness.hpp"

namespace nicsim::test {
namespace {

/// So many datagrams fall due at once. Each is 1226 bytes to the driver, and 10 us on the wire.
Outcome send_burst(int count, const std::string& settings) {
  const std::string n = std::to_string(count);
  return ideal(
      "app.kind=source link.speed=1Gbit/s traffic.frame=1230 traffic.pattern=burst traffic.burst=" +
      n + " traffic.count=" + n + " " + settings);
}

/// One TCP write. A full segment is 1448 bytes, and 1.2304 us on the wire.
Outcome tcp_write(const std::string& settings) {
  return ideal("app.kind=source app.socket=tcp kernel.tcp_cwnd=512 traffic.count=1 " + settings);
}

constexpr std::string_view kTwoStreams = R"(
link.speed = "1Gbit/s"
app.kind = "source"
traffic = [
  { name = "first", pattern = "burst", burst = 1000, count = 1, frame = 1230 },
  { name = "second", pattern = "burst", burst = 1000, count = 1, frame = 1230 },
]
)";

}  // namespace

TEST_CASE("Each transmit stage is reported with its own cost") {
  const Outcome run = send_burst(1, R"(
      qdisc.bypass=false costs.syscall=1us costs.send=2us costs.skb_alloc=500ns costs.copy=1ns
      costs.udp_tx=3us costs.netfilter=4us costs.qdisc_enqueue=5us costs.qdisc_dequeue=6us
      costs.driver_tx=7us costs.doorbell=8us nic.tx_latency=9us traffic.start=100us
      nic.writeback_latency=2us costs.irq=3us costs.tx_clean=1us)");
  CHECK(run["stages_us.syscall"] == exactly(1));
  CHECK(run["stages_us.route"] == exactly(2.5));
  CHECK(run["stages_us.copy"] == exactly(1.184));  // 1230 bytes less 46 of headers and FCS
  CHECK(run["stages_us.headers"] == exactly(3));
  CHECK(run["stages_us.netfilter"] == exactly(4));
  CHECK(run["stages_us.qdisc_enqueue"] == exactly(5));
  CHECK(run["stages_us.qdisc_dequeue"] == exactly(6));
  CHECK(run["stages_us.driver_tx"] == exactly(7));
  CHECK(run["stages_us.doorbell"] == exactly(8));
  CHECK(run["stages_us.dma"] == exactly(9));
  CHECK(run["stages_us.wire"] == exactly(10));
  CHECK(run.latency_us(0) == exactly(56.684));
  CHECK(run["tx_completion_us"] == exactly(2 + 3 + 1));
}

TEST_CASE("A transmit stage's cost may be a histogram") {
  const Outcome run = ideal(
      "app.kind=source link.speed=1Gbit/s traffic.frame=1230 traffic.rate=20kpps duration=100ms",
      R"(costs.driver_tx = [["1us", 3], ["5us", 1]])");
  int slow = 0;
  for (std::size_t i = 0; i < 2000; ++i) {
    const bool is_slow = run.latency_us(i) > 13;
    REQUIRE(run.latency_us(i) == exactly(is_slow ? 15 : 11));
    slow += static_cast<int>(is_slow);
  }
  CHECK(slow == Approx(500).margin(60));  // Three deviations of the binomial
}

TEST_CASE("An idle qdisc is skipped only if its kind allows") {
  const std::string costs = " costs.qdisc_enqueue=5us costs.qdisc_dequeue=6us";
  for (const std::string kind : {"pfifo", "pfifo_fast", "mq", "fq_codel"}) {
    const Outcome run = send_burst(1, "qdisc.kind=" + kind + costs);
    CHECK(run.latency_us(0) == exactly(10));
    CHECK(run["counters.qdisc_bypassed"] == 1);
  }
  for (const std::string kind : {"fq", "tbf qdisc.rate=1gbit qdisc.burst=10k qdisc.limit=10k",
                                 "htb qdisc.rate=1gbit", "pfifo qdisc.bypass=false"}) {
    const Outcome run = send_burst(1, "qdisc.kind=" + kind + costs);
    CHECK(run.latency_us(0) == exactly(5 + 6 + 10));
    CHECK(run["counters.qdisc_bypassed"] == 0);
  }
}

TEST_CASE("The queue stops below 21 free descriptors and wakes at 42") {
  // Of 63 descriptors, 43 packets leave 20. The other 20 packets wait for 22 completions, 220 us.
  const Outcome run = send_burst(63, "kernel.bql=false nic.tx_ring=64");
  CHECK(run["counters.qdisc_bypassed"] == 43);
  CHECK(run["counters.tx_restart_queue"] == 1);
  CHECK(run["stages_us.qdisc"] == exactly(20 * 220.0 / 63));
  CHECK(run.latency_us(62) == exactly(630));
}

TEST_CASE("A qdisc that has used its quota goes on in the transmit softirq") {
  // The 20 packets that wait for the ring leave in one run, or as 8 + 8 + 4.
  const std::string ring = "kernel.bql=false nic.tx_ring=64";
  CHECK(send_burst(63, ring)["counters.net_tx_softirqs"] == 1);
  CHECK(send_burst(63, ring + " kernel.dev_weight=8")["counters.net_tx_softirqs"] == 3);
}

TEST_CASE("A shaper's timer runs it in the transmit softirq") {
  // A packet takes 100 us of tokens, and the bucket holds one and a half.
  const Outcome run = send_burst(2, R"(
      kernel.bql=false qdisc.kind=tbf qdisc.rate=98.08Mbit/s qdisc.burst=1839 qdisc.limit=10k
      costs.timer=3us costs.softirq=2us)");
  CHECK(run.latency_us(0) == exactly(10));
  CHECK(run.latency_us(1) == exactly(50 + 3 + 2 + 10));
  CHECK(run["counters.qdisc_overlimits"] == 1);
  CHECK(run["counters.net_tx_softirqs"] == 1);
}

TEST_CASE("What the ring cannot take waits in the qdisc, or without one is lost") {
  // Of 31 descriptors, 11 packets leave 20.
  const std::string ring = "kernel.bql=false nic.tx_ring=32 ";
  const Outcome queued = send_burst(20, ring + "qdisc.kind=pfifo qdisc.limit=5");
  CHECK(queued["packets.delivered"] == 11 + 5);
  CHECK(queued["drops.qdisc"] == 4);
  CHECK(queued["counters.qdisc_drops"] == 4);

  const Outcome bare = send_burst(20, ring + "qdisc.kind=noqueue");
  CHECK(bare["packets.delivered"] == 11);
  CHECK(bare["drops.tx_ring"] == 9);
  CHECK(bare["counters.tx_dropped"] == 9);
}

TEST_CASE("A packet may take several descriptors") {
  // 22 packets of two leave 19 of 63.
  const Outcome run =
      send_burst(30, "kernel.bql=false nic.tx_ring=64 nic.tx_descriptors=2 qdisc.kind=noqueue");
  CHECK(run["packets.delivered"] == 22);

  // Ten pages leave 21 of 31 descriptors. One more byte stops the queue.
  const std::string pages = "nic.tx_ring=32 nic.tx_descriptor_bytes=4096 traffic.payload=";
  CHECK(tcp_write(pages + "40960")["counters.tx_restart_queue"] == 0);
  CHECK(tcp_write(pages + "40961")["counters.tx_restart_queue"] == 1);
}

TEST_CASE("Senders queue for a qdisc's lock, unless it is lockless or each has its own") {
  const std::string two =
      "app.cpus=[0,1] traffic.flows=2 kernel.bql=false qdisc.bypass=false costs.qdisc_enqueue=4us ";
  // The first holds the lock until 4 us, and must then wait for the second before it can dequeue.
  const Outcome locked = send_burst(2, two + "qdisc.kind=pfifo");
  CHECK(locked["latency_us.min"] == exactly(8 + 10));
  CHECK(locked["counters.lock_contentions"] == 2);
  CHECK(send_burst(2, two + "qdisc.kind=pfifo_fast kernel.version=4.15")["latency_us.min"] ==
        exactly(18));

  for (const std::string remedy : {"qdisc.kind=pfifo_fast", "qdisc.kind=pfifo nic.queues=2"}) {
    const Outcome run = send_burst(2, two + remedy);
    CHECK(run["latency_us.min"] == exactly(4 + 10));
    CHECK(run["counters.lock_contentions"] == 0);
  }
}

TEST_CASE("A lone sender never waits for a lock, however noisy its costs") {
  const Outcome run = send_burst(50, "kernel.bql=false costs.driver_tx=1us costs.noise=0.5");
  CHECK(run["counters.lock_contentions"] == 0);
}

TEST_CASE("A bulk dequeue takes what BQL has room for, with one doorbell") {
  // The first packet stops the queue and leaves at 11 us. Its completion makes the limit 1226
  // bytes, which the seventh packet of 200 crosses. Each of those is 1.792 us on the wire.
  const std::string seven =
      "traffic.second.frame=204 traffic.second.count=7 traffic.second.start=5us costs.doorbell=1us";
  const Outcome bulk = ideal(seven, kTwoStreams);
  CHECK(bulk["counters.tx_doorbells"] == 2);
  CHECK(bulk["counters.bql_stops"] == 2);
  CHECK(bulk.time_us(7) == exactly(11 + 1 + (7 * 1.792)));
  CHECK(ideal(seven + " kernel.version=3.17", kTwoStreams)["counters.tx_doorbells"] == 8);
}

TEST_CASE("A qdisc that spans queues requeues, and dequeues nine at a time") {
  // 43 packets skip it. One is dequeued, finds its queue stopped and goes alone; then 9 + 9 + 1.
  const std::string shared = "kernel.bql=false nic.tx_ring=64 nic.queues=2 qdisc.mq=false";
  const Outcome run = send_burst(63, shared);
  CHECK(run["counters.qdisc_requeues"] == 1);
  CHECK(run["counters.tx_doorbells"] == 43 + 4);
  CHECK(send_burst(63, shared + " kernel.version=4.7")["counters.tx_doorbells"] == 63);
}

TEST_CASE("Interrupt moderation delays completions") {
  // The packets leave at 10, 20 and 30 us.
  const Outcome timer = send_burst(3, "kernel.bql=false nic.tx_usecs=50");
  CHECK(timer["counters.interrupts"] == 1);
  CHECK(timer["tx_completion_us"] == exactly((50 + 40 + 30) / 3.0));

  const Outcome throttle =
      send_burst(3, "kernel.bql=false nic.moderation=throttle nic.rx_usecs=50");
  CHECK(throttle["counters.interrupts"] == 2);
  CHECK(throttle["tx_completion_us"] == exactly((0 + 40 + 30) / 3.0));
}

TEST_CASE("BQL keeps the backlog in the qdisc, where priority counts") {
  const std::string urgent =
      "traffic.first.count=60 traffic.second.start=205us traffic.second.priority=6";
  // The limit grows by a packet at 10 us and again at 30, and the ring then holds three. The urgent
  // packet enters it at 210 us, behind two.
  CHECK(ideal(urgent, kTwoStreams)["streams.second.latency_us.max"] == exactly(5 + 20 + 10));
  // Without a limit all 60 are in the ring.
  const Outcome bloated = ideal(urgent + " kernel.bql=false", kTwoStreams);
  CHECK(bloated["streams.second.latency_us.max"] == exactly(600 + 10 - 205));
}

TEST_CASE("Streams leave in order of priority, each with its own results") {
  // The first packet holds the others back until 10 us.
  const Outcome run = ideal("traffic.count=1 traffic.frame=1230", R"(
      link.speed = "1Gbit/s"
      app.kind = "source"
      traffic = [
        { name = "first" },
        { name = "low", start = "1us", priority = 2 },
        { name = "normal", start = "2us" },
        { name = "high", start = "3us", priority = 6 },
      ])");
  CHECK(run["streams.high.latency_us.mean"] == exactly(20 - 3));
  CHECK(run["streams.normal.latency_us.mean"] == exactly(30 - 2));
  CHECK(run["streams.low.latency_us.mean"] == exactly(40 - 1));
  CHECK(run["streams.low.packets.delivered"] == 1);
  CHECK(run["latency_us.mean"] == exactly((10 + 17 + 28 + 39) / 4.0));
}

TEST_CASE("XPS brings completions back to the sender's CPU") {
  const std::string flows = "nic.queues=2 traffic.flows=64 ";
  CHECK(send_burst(64, flows)["counters.skb_freed_remotely"] == 0);
  CHECK(send_burst(64, flows + "nic.irq_cpus=[1,0]")["counters.skb_freed_remotely"] == 0);
  // The hash picks each flow's queue, so swapping the interrupts swaps who is remote.
  const double remote = send_burst(64, flows + "nic.xps=false")["counters.skb_freed_remotely"];
  CHECK(remote == Approx(32).margin(12));
  CHECK(send_burst(64, flows + "nic.xps=false nic.irq_cpus=[1,0]")["counters.skb_freed_remotely"] ==
        64 - remote);
}

TEST_CASE("Ten segments are cut by the NIC, before the driver, or in TCP") {
  const std::string ten =
      "traffic.payload=14480 kernel.bql=false costs.tcp_tx=5us costs.gso=2us costs.driver_tx=1us ";
  const Outcome tso = tcp_write(ten);
  CHECK(tso.latency_us(0) == exactly(5 + 1 + 12.304));
  CHECK(tso["counters.tx_packets"] == 10);

  const Outcome gso = tcp_write(ten + "nic.tso=false");
  CHECK(gso.latency_us(0) == exactly(5 + 20 + 10 + 12.304));
  CHECK(gso["counters.tx_doorbells"] == 1);

  // Without xmit_more the first segment leaves while the driver works on the rest.
  const Outcome old = tcp_write(ten + "nic.tso=false kernel.version=3.17");
  CHECK(old.latency_us(0) == exactly(5 + 20 + 1 + 12.304));
  CHECK(old["counters.tx_doorbells"] == 10);

  const Outcome neither = tcp_write(ten + "nic.tso=false nic.gso=false");
  CHECK(neither.latency_us(0) == exactly((10 * (5 + 1)) + 1.2304));
}

TEST_CASE("Before Linux 4.20, BQL stops a GSO packet part-way") {
  // The limit starts at zero, so the first of two segments crosses it.
  const std::string two = "traffic.payload=2896 nic.tso=false nic.tx_usecs=50 kernel.version=";
  CHECK(tcp_write(two + "4.20").latency_us(0) == exactly(2 * 1.2304));
  const Outcome old = tcp_write(two + "4.19");
  CHECK(old.latency_us(0) == exactly(1.2304 + 50 + 1.2304));
  CHECK(old["counters.qdisc_requeues"] == 1);
}

}  // namespace nicsim::test
