// Packet sockets, XDP, and the zero-copy sockets.
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

constexpr const char* kTwoPorts = R"(nic = [{name = "in"}, {name = "out"}])";

using Shares = std::pair<long, long>;

/// The packets that each of two threads reads, of a flow on queue 1, which interrupts CPU 0.
Shares fanned_out(const std::string& settings) {
  const Outcome run = slow_link(
      "cpu.cores=4 nic.queues=2 nic.irq_cpus=[1,0] traffic.queue=1 traffic.count=12 "
      "app.socket=packet_v2 app.cpus=[2,3] app.work=1us " +
      settings);
  return {std::lround(cpu_us(run, 2, "user")), std::lround(cpu_us(run, 3, "user"))};
}

}  // namespace

TEST_CASE("a V2 ring copies up to the snap length, and shows each packet at once", "[packet]") {
  const std::string v2 =
      "app.socket=packet_v2 costs.tap=1us costs.packet_v2=2us costs.copy=10ns "
      "costs.ring_user=500ns "
      "traffic.frame=1518 ";
  CHECK(slow_link(v2).latency_us(0) == exactly(1 + 2 + 15.14 + 0.5));
  CHECK(slow_link(v2 + "app.snaplen=96").latency_us(0) == exactly(1 + 2 + 0.96 + 0.5));
}

TEST_CASE("a V2 ring holds its size over the slot size", "[packet]") {
  // Slots of 66 + 190 bytes: 8 in 2048. The reader shares the CPU, so all 12 come before it runs.
  const std::string twelve = "cpu.cores=1 app.socket=packet_v2 app.buffer_size=2048" + waiting(12);
  const Outcome run = slow_link(twelve + "app.snaplen=190");
  CHECK(run["drops.socket"] == 4);
  CHECK(run["counters.tp_drops"] == 4);
  CHECK(run["counters.tp_packets"] == 12);  // With the drops, as PACKET_STATISTICS has it.
  // One byte more rounds up to 272, and 7 slots.
  CHECK(slow_link(twelve + "app.snaplen=191")["drops.socket"] == 5);
}

TEST_CASE("V4 has a ring of descriptors", "[packet]") {
  const std::string v4 =
      "app.socket=packet_v4 app.ring_size=8 costs.packet_v4=2us costs.packet_v2=9us ";
  CHECK(slow_link(v4).latency_us(0) == exactly(2));
  CHECK(slow_link(v4 + "cpu.cores=1" + waiting(12))["counters.tp_drops"] == 4);
}

TEST_CASE("a V3 block shows its packets when it fills", "[packet]") {
  // 4096 - 48 bytes hold 28 packets of 82 + 60, rounded to 144. The 29th, at 281 us, closes it.
  const Outcome run = slow_link("app.socket=packet_v3 app.block_size=4096 traffic.count=29");
  CHECK(run.time_us(0) == exactly(281));
  CHECK(run.time_us(27) == exactly(281));
  // It opens the next, which waits the 8 ms that a link under 1 Gbit/s gets.
  CHECK(run.time_us(28) == exactly(8281));
}

TEST_CASE("a V3 block's timer runs from its opening", "[packet]") {
  const std::string v3 = "app.socket=packet_v3 traffic.start=2500us ";
  CHECK(slow_link(v3 + "app.block_timeout=1ms").time_us(0) == exactly(3000));
  // Before Linux 6.18 it counts ticks, of 4 ms here.
  CHECK(slow_link(v3 + "app.block_timeout=1ms kernel.version=6.12").time_us(0) == exactly(4000));
  // Unset, it is the block's 8 Mibit over 1 Gbit/s, and 1 ms more.
  CHECK(slow_link(v3 + "link.speed=1Gbit/s").time_us(0) == exactly(9000));
}

TEST_CASE("a V3 ring freezes when the reader has every block", "[packet]") {
  const Outcome run = slow_link(
      "app.socket=packet_v3 app.block_size=4096 app.buffer_size=8192 app.work=100us "
      "traffic.count=100");
  // The first block is out from 281 us to 3081, so two blocks of 28 are all that get in.
  CHECK(run["packets.delivered"] == 56);
  CHECK(run["counters.tp_drops"] == 44);
  CHECK(run["counters.tp_freeze_q_cnt"] == 1);
}

TEST_CASE("every packet visits every tap, in both directions", "[packet]") {
  const char* const watched = R"(
    app = [{name = "server"},
           {name = "one", socket = "packet_v2", cpus = [1]},
           {name = "two", socket = "packet_v2", cpus = [1]}])";
  const std::string costs = "cpu.cores=3 costs.tap=1us costs.packet_v2=2us ";
  const Outcome sink = slow_link(costs, watched);
  CHECK(sink.latency_us(0) == exactly(2 * (1 + 2)));
  CHECK(sink["counters.tap_visits"] == 2);
  CHECK(sink["packets.delivered"] == 1);
  // The reply too, and 1 us on the wire each way.
  const Outcome echo = slow_link(costs + "app.server.kind=echo", watched);
  CHECK(echo.latency_us(0) == exactly((4 * (1 + 2)) + 2));
  CHECK(echo["counters.tp_packets"] == 4);
}

TEST_CASE("a tap sees what GRO merged as one packet", "[packet]") {
  const char* const one_slot = R"(
    app = [{name = "server", socket = "tcp"},
           {name = "dump", socket = "packet_v2", cpus = [0], buffer_size = 1584}])";
  // Two messages of ten segments, each with its ACK, before the reader can run.
  const Outcome run = ideal(
      "traffic.payload=14480 traffic.count=2 nic.rx_usecs=100 kernel.bql=off kernel.tcp_cwnd=512",
      one_slot);
  CHECK(run["counters.tp_packets"] == 4);
  CHECK(run["counters.tp_drops"] == 3);
}

TEST_CASE("a socket bound to a queue is visited by the others' packets too", "[packet]") {
  const std::string four =
      "cpu.cores=8 nic.queues=4 nic.steering=flow traffic.flows=4 traffic.count=4 "
      "app.socket=packet_v2 app.cpus=4-7 costs.tap=1us ";
  const Outcome bound = slow_link(four + "app.bind_queue=on");
  CHECK(bound["counters.tap_visits"] == 4 * 4);
  CHECK(bound["counters.tp_packets"] == 4);
  CHECK(bound.latency_us(3) == exactly(4));  // Its socket is the fourth in the list.
  CHECK(slow_link(four + "app.fanout=qm")["counters.tap_visits"] == 4);
  // No one reads queue 3.
  CHECK(slow_link(four + "app.bind_queue=on app.cpus=4-6")["drops.no_socket"] == 1);
}

TEST_CASE("each fanout picks its member", "[packet]") {
  CHECK(fanned_out("app.fanout=qm") == Shares{0, 12});
  CHECK(fanned_out("app.fanout=cpu") == Shares{12, 0});
  CHECK(fanned_out("app.fanout=lb") == Shares{6, 6});
  const auto [first, second] = fanned_out("app.fanout=hash");
  CHECK(std::max(first, second) == 12);
  // 900 tosses give 450, with a standard deviation of 15.
  CHECK(fanned_out("app.fanout=hash traffic.flows=900 traffic.count=900").first ==
        Approx(450).margin(45));
  CHECK(fanned_out("app.fanout=rnd traffic.count=900").first == Approx(450).margin(45));

  // Rollover stays while over 2 of 8 slots are free: 6 each, and then the first fills up.
  const std::string rollover = "app.fanout=rollover app.snaplen=190 app.buffer_size=2048";
  CHECK(fanned_out(rollover) == Shares{12, 0});
  CHECK(fanned_out(rollover + waiting(10)) == Shares{6, 4});
  CHECK(fanned_out(rollover + waiting(20)) == Shares{8, 6});
}

TEST_CASE("the earlier a drop, the less it costs", "[xdp]") {
  const std::string costs =
      "costs.driver_rx=1us costs.xdp=2us costs.skb_alloc=4us costs.skb_free=8us costs.ip_rx=16us "
      "costs.filter=32us ";
  const Outcome native = slow_link(costs + "traffic.action=xdp_drop");
  CHECK(cpu_us(native, 0, "softirq") == exactly(1 + 2));
  CHECK(native["counters.rx_xdp_drop"] == 1);
  CHECK(native["packets.delivered"] == 1);  // The verdict was its intended end.

  const Outcome generic = slow_link(costs + "traffic.action=xdp_drop nic.xdp_mode=generic");
  CHECK(cpu_us(generic, 0, "softirq") == exactly(1 + 4 + 2 + 8));

  const Outcome filter = slow_link(costs + "traffic.action=filter_drop");
  CHECK(cpu_us(filter, 0, "softirq") == exactly(1 + 4 + 16 + 32 + 8));
  CHECK(filter["counters.filter_drops"] == 1);

  for (const char* mode : {"native", "generic"}) {
    const Outcome pass = slow_link(costs + "traffic.action=xdp_pass nic.xdp_mode=" + mode);
    CHECK(pass.latency_us(0) == exactly(1 + 2 + 4 + 16 + 8));
    CHECK(pass["counters.rx_xdp_pass"] == 1);
  }
}

TEST_CASE("generic XDP turns GRO off", "[xdp]") {
  const std::string bulk =
      "app.socket=tcp traffic.count=1 traffic.payload=14480 nic.rx_usecs=100 "
      "traffic.action=xdp_pass kernel.tcp_cwnd=512 ";
  CHECK(ideal(bulk)["counters.gro_merged"] == 9);
  CHECK(ideal(bulk + "nic.xdp_mode=generic")["counters.gro_merged"] == 0);
}

TEST_CASE("XDP transmits and redirects with one doorbell a poll", "[xdp]") {
  const std::string costs =
      "costs.xdp=2us costs.xdp_tx=3us costs.xdp_redirect=5us costs.doorbell=4us ";
  // Four programs and the doorbell from 101, and then 1 us on the wire.
  const Outcome tx = slow_link(costs + "traffic.action=xdp_tx" + waiting(4));
  CHECK(tx.time_us(0) == exactly(101 + (4 * (2 + 3)) + 4 + 1));
  CHECK(tx["counters.rx_xdp_tx"] == 4);
  CHECK(tx["counters.tx_doorbells"] == 1);

  // The other port takes 0.5 us.
  const Outcome redirect = slow_link(
      costs + "traffic.action=xdp_redirect nic.out.speed=1344Mbit/s" + waiting(4), kTwoPorts);
  CHECK(redirect.time_us(0) == exactly(101 + (4 * (2 + 3 + 5)) + 4 + 0.5));
  CHECK(redirect["counters.rx_xdp_redirect"] == 4);

  // Generic XDP rings for each.
  CHECK(slow_link("traffic.action=xdp_tx nic.xdp_mode=generic" +
                  waiting(4))["counters.tx_doorbells"] == 4);
}

TEST_CASE("XDP has no queue in front of a full transmit ring", "[xdp]") {
  const Outcome run = slow_link("traffic.action=xdp_tx nic.tx_ring=32" + waiting(40));
  CHECK(run["drops.tx_ring"] == 40 - 31);
  CHECK(run["counters.rx_xdp_tx_full"] == 9);
}

TEST_CASE("AF_XDP publishes once a poll, and zero copy saves the copy", "[xdp]") {
  const std::string four = "costs.xsk_rx=2us costs.copy=10ns costs.skb_alloc=1us" + waiting(4);
  CHECK(slow_link(four + "app.socket=xdp_zerocopy").time_us(0) == exactly(101 + (4 * 2)));
  CHECK(slow_link(four + "app.socket=xdp_copy").time_us(0) == exactly(101 + (4 * 2.6)));
  // Generic mode makes four sk_buffs first, and publishes each frame by itself.
  CHECK(slow_link(four + "app.socket=xdp_copy nic.xdp_mode=generic").time_us(0) ==
        exactly(101 + 4 + 2.6));
}

TEST_CASE("each AF_XDP ring drops in its own place", "[xdp]") {
  const Outcome rx =
      slow_link("app.socket=xdp_zerocopy app.ring_size=8 app.need_wakeup=false" + waiting(20));
  CHECK(rx["drops.socket"] == 12);
  CHECK(rx["counters.xsk_rx_ring_full"] == 12);

  const Outcome copy = slow_link("app.socket=xdp_copy app.umem_frames=16" + waiting(20));
  CHECK(copy["drops.socket"] == 4);
  CHECK(copy["counters.xsk_rx_dropped"] == 4);
  CHECK(copy["counters.xsk_rx_fill_ring_empty_descs"] == 4);

  // In zero-copy mode the FILL ring stocks the NIC's.
  const Outcome zero_copy = slow_link("app.socket=xdp_zerocopy app.umem_frames=16" + waiting(20));
  CHECK(zero_copy["drops.nic"] == 4);
  CHECK(zero_copy["counters.rx_no_dma_resources"] == 4);
}

TEST_CASE("without need_wakeup a driver spins for buffers", "[xdp]") {
  // The app has all 16 frames from 101 us to 1701.
  const std::string starved =
      "app.socket=xdp_zerocopy nic.rx_ring=17 app.umem_frames=16 app.batch=16 app.work=100us "
      "costs.spin=3us" +
      waiting(16);
  const Outcome waits = slow_link(starved);
  CHECK(cpu_us(waits, 0, "softirq") == 0);
  CHECK(waits["counters.xsk_wakeups"] == 1);
  CHECK(waits["counters.interrupts"] == 2);

  const Outcome spins = slow_link(starved + "app.need_wakeup=off");
  CHECK(cpu_us(spins, 0, "softirq") == exactly(534 * 3));  // The first multiple of 3 past 1600.
  CHECK(spins["counters.xsk_wakeups"] == 0);

  // With ten frames to spare, what is missing is less than a batch, and one more poll ends it.
  CHECK(cpu_us(slow_link(starved + "app.need_wakeup=off app.umem_frames=26"), 0, "softirq") ==
        exactly(3));
}

TEST_CASE("a zero-copy queue passes the stack a copy", "[xdp]") {
  const char* const shared_queue = R"(
    app = [{name = "server"}, {name = "fast", socket = "xdp_zerocopy"}])";
  // The frame's 60 bytes, and then the 18 that the read copies.
  CHECK(slow_link("costs.copy=10ns", shared_queue).latency_us(0) == exactly(0.6 + 0.18));
  CHECK(slow_link("costs.copy=10ns app.fast.socket=xdp_copy", shared_queue).latency_us(0) ==
        exactly(0.18));
}

TEST_CASE("io_uring's zero-copy receive pays by the buffer and not by the byte", "[xdp]") {
  const std::string bulk =
      "traffic.count=1 traffic.payload=14480 nic.rx_usecs=100 costs.copy=1ns costs.zcrx=500ns "
      "costs.tcp_rx=2us kernel.tcp_cwnd=512 ";
  CHECK(cpu_us(ideal(bulk + "app.socket=tcp"), 1, "kernel") == exactly(14.48));
  const Outcome run = ideal(bulk + "app.socket=io_uring_zcrx");
  CHECK(cpu_us(run, 1, "kernel") == exactly(10 * 0.5));
  CHECK(cpu_us(run, 0, "softirq") == exactly(2));  // The headers still cross the stack.
}

TEST_CASE("A driver that stops at a full AF_XDP ring leaves a shared core to the app",
          "[xdp][slow]") {
  const auto mpps = [](const std::string& settings) {
    return ideal(
               "cpu.cores=1 app.kind=forward app.socket=xdp_zerocopy app.wait=spin app.batch=64 "
               "link.speed=40Gbit/s traffic.rate=line nic.rx_usecs=20 costs.driver_rx=40ns "
               "costs.ring_user=10ns costs.spin=1us duration=12ms " +
               settings)["delivered_pps"] /
           1e6;
  };
  CHECK(mpps("kernel.version=6.12") > 10);  // At 60 ns each, 16.7 at best.
  CHECK(mpps("kernel.version=5.10") < 1);
  CHECK(mpps("kernel.version=6.12 app.need_wakeup=false") < 1);
}

}  // namespace nicsim::test
