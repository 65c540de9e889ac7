// Each kind of socket as a source, and each way to forward. A minimum frame takes 0.0672 us.
#include "harness.hpp"

namespace nicsim::test {
namespace {

/// So many messages fall due at once, at 100 us.
Outcome burst(int count, const std::string& settings) {
  const std::string n = std::to_string(count);
  return ideal(
      "app.kind=source kernel.bql=false traffic.start=100us traffic.pattern=burst traffic.burst=" +
      n + " traffic.count=" + n + " " + settings);
}

/// Frames of 10 us, each charged 2304 bytes.
const std::string kSlow = "link.speed=1Gbit/s traffic.frame=1230 ";

Outcome router(const std::string& settings) {
  return ideal("traffic.start=100us traffic.count=1 " + settings,
               R"(nic = [{ name = "in" }, { name = "out" }])");
}

}  // namespace

TEST_CASE("A full send buffer blocks the sender until it is under half") {
  // The buffer holds four. The last two wait for three completions.
  const Outcome run = burst(6, kSlow + "app.so_sndbuf=4608");
  CHECK(run["counters.sndbuf_waits"] == 1);
  CHECK(run["stages_us.send_wait"] == exactly(2 * 30.0 / 6));
  CHECK(run["packets.delivered"] == 6);
}

TEST_CASE("A send that may not block fails on a full buffer") {
  const Outcome run = burst(6, kSlow + "app.so_sndbuf=4608 app.msg_dontwait=true");
  CHECK(run["packets.delivered"] == 4);
  CHECK(run["drops.sndbuf"] == 2);
  CHECK(run["counters.UdpSndbufErrors"] == 2);
}

TEST_CASE("sendmmsg shares the system call but not the doorbell") {
  const std::string costs = "costs.syscall=4us costs.send=1us ";
  CHECK(burst(8, costs).latency_us(7) == exactly((8 * 5) + 0.0672));
  const Outcome batched = burst(8, costs + "app.batch=8");
  CHECK(batched.latency_us(7) == exactly(4 + 8 + 0.0672));
  CHECK(batched["counters.tx_doorbells"] == 8);
}

TEST_CASE("MSG_ZEROCOPY pins pages, and without scatter-gather copies too") {
  const std::string pages =
      "nic.mtu=9000 traffic.payload=8192 costs.copy=1ns costs.zerocopy_pin=500ns ";
  CHECK(burst(1, pages)["stages_us.copy"] == exactly(8.192));

  const Outcome pinned = burst(1, pages + "app.msg_zerocopy=true");
  CHECK(pinned["stages_us.copy"] == exactly(2 * 0.5));
  CHECK(pinned["counters.zerocopy_completions"] == 1);
  CHECK(pinned["counters.zerocopy_copied"] == 0);

  const Outcome copied = burst(1, pages + "app.msg_zerocopy=true nic.sg=false");
  CHECK(copied["stages_us.copy"] == exactly(1 + 8.192));
  CHECK(copied["counters.zerocopy_copied"] == 1);
}

TEST_CASE("Zero-copy completions merge until the app reads them") {
  const std::string sends =
      kSlow + "app.msg_zerocopy=true costs.zerocopy_notify=2us traffic.rate=10kpps ";
  // Each send but the first finds the completion of the one before: 7 x 2 us of 10 ms.
  const Outcome spaced = burst(8, sends + "traffic.burst=1");
  CHECK(spaced["counters.zerocopy_notifications"] == 7);
  CHECK(spaced["cpus.1.kernel_pct"] == Approx(0.14));
  // The fifth finds the first four as one range.
  const Outcome bunched = burst(8, sends + "traffic.burst=4");
  CHECK(bunched["counters.zerocopy_completions"] == 8);
  CHECK(bunched["counters.zerocopy_notifications"] == 1);
}

TEST_CASE("optmem_max limits the zero-copy sends in progress") {
  // There is room for three. The fourth waits 10 us for the first to leave, and reads that.
  const Outcome run =
      burst(4, kSlow + "app.msg_zerocopy=true kernel.optmem_max=2496 costs.zerocopy_notify=2us");
  CHECK(run["counters.sndbuf_waits"] == 1);
  CHECK(run["stages_us.send_wait"] == exactly((10 + 2) / 4.0));
}

TEST_CASE("A zero-copy TCP send completes when it is acknowledged") {
  // It leaves at 102.5 us, and the ACK is back at 302.5.
  const std::string send =
      "app.socket=tcp app.msg_zerocopy=true traffic.payload=2896 link.delay=100us ";
  CHECK(burst(1, send + "duration=302us")["counters.zerocopy_completions"] == 0);
  CHECK(burst(1, send + "duration=303us")["counters.zerocopy_completions"] == 1);

  // The window holds the second back, and the rest share its notification.
  const Outcome shared = burst(10, send + "kernel.tcp_cwnd=2 kernel.optmem_max=2496");
  CHECK(shared["counters.zerocopy_completions"] == 10);
  CHECK(shared["counters.sndbuf_waits"] == 0);
}

TEST_CASE("A packet socket sends its whole ring in one call") {
  // Frames take 1 us on the wire. Only V4 copies their 1226 bytes.
  const std::string ring =
      "app.batch=4 traffic.frame=1230 costs.ring_user=1us costs.syscall=2us costs.packet_tx=3us "
      "costs.copy=1ns costs.udp_tx=50us app.socket=";
  CHECK(burst(4, ring + "packet_v2").latency_us(0) == exactly(4 + 2 + 3 + 1));
  CHECK(burst(4, ring + "packet_v3").latency_us(3) == exactly(4 + 2 + (4 * 3) + 1));
  CHECK(burst(4, ring + "packet_v4").latency_us(3) == exactly(4 + 2 + (4 * 4.226) + 1));
}

TEST_CASE("PACKET_QDISC_BYPASS skips the qdisc and BQL, and a full ring rejects") {
  const std::string socket = kSlow + "app.socket=packet_v2 kernel.bql=true nic.tx_ring=32 ";
  CHECK(burst(20, socket)["packets.delivered"] == 20);
  const Outcome run = burst(20, socket + "app.qdisc_bypass=true");
  CHECK(run["packets.delivered"] == 11);  // They leave 20 of 31 descriptors.
  CHECK(run["drops.tx_ring"] == 9);
}

TEST_CASE("Sockets that are bound to queues do not share a driver's lock") {
  // XPS gives CPUs 1 and 3 the same queue.
  const std::string two =
      "cpu.cores=4 nic.queues=2 app.cpus=[1,3] traffic.flows=2 costs.driver_tx=4us ";
  const std::string packet = two + "app.socket=packet_v2 app.qdisc_bypass=true ";
  const Outcome unbound = burst(2, packet);
  CHECK(unbound["latency_us.max"] == exactly(8 + 0.0672));
  CHECK(unbound["counters.lock_contentions"] == 1);

  for (const std::string& bound : {packet + "app.bind_queue=true", two + "app.socket=xdp_copy"}) {
    const Outcome run = burst(2, bound);
    CHECK(run["latency_us.max"] == exactly(4 + (2 * 0.0672)));
    CHECK(run["counters.lock_contentions"] == 0);
  }
}

TEST_CASE("AF_XDP in copy mode sends 32 frames a call, each with a doorbell") {
  const Outcome run =
      burst(40, "app.socket=xdp_copy app.batch=64 costs.syscall=10us costs.packet_tx=1us");
  CHECK(run.latency_us(31) == exactly(10 + 32 + 0.0672));
  CHECK(run.latency_us(32) == exactly(20 + 33 + 0.0672));
  CHECK(run["counters.tx_doorbells"] == 40);
  CHECK(run["counters.qdisc_bypassed"] == 0);
}

TEST_CASE("AF_XDP in zero-copy mode sends from the NAPI poll") {
  const Outcome run = burst(8, R"(
      app.socket=xdp_zerocopy app.batch=8 costs.ring_user=500ns costs.syscall=2us costs.irq=1us
      costs.xsk_tx=250ns costs.doorbell=1us)");
  CHECK(run.latency_us(0) == exactly((8 * 0.5) + 2 + 1 + (8 * 0.25) + 1 + 0.0672));
  CHECK(run["counters.tx_doorbells"] == 1);
  CHECK(run["counters.xsk_wakeups"] == 1);
  CHECK(run["cpus.0.softirq_pct"] == Approx(0.03));  // 3 us of 10 ms
}

TEST_CASE("pktgen makes a packet only when it has used up its clones") {
  const std::string pktgen =
      "app.socket=pktgen costs.pktgen=2us costs.skb_alloc=1us costs.driver_tx=1us ";
  const Outcome fresh = burst(8, pktgen);
  CHECK(fresh.latency_us(7) == exactly((8 * 3) + 8 + 0.0672));
  CHECK(fresh["counters.skb_freed_remotely"] == 8);

  const Outcome cloned = burst(8, pktgen + "app.clone_skb=4");
  CHECK(cloned.latency_us(7) == exactly((2 * 3) + 8 + 0.0672));
  CHECK(cloned["counters.skb_freed_remotely"] == 2);
  CHECK(burst(8, pktgen + "app.batch=4")["counters.tx_doorbells"] == 2);
}

TEST_CASE("pktgen spins on a full ring") {
  // Eleven frames stop the ring, and so small a ring wakes only when it is empty.
  const Outcome run = burst(12, kSlow + "app.socket=pktgen nic.tx_ring=32 costs.spin=1us");
  CHECK(run.latency_us(11) == Approx(110 + 10).margin(1));
  CHECK(run["counters.tx_restart_queue"] == 1);
  CHECK(run["packets.dropped"] == 0);
}

TEST_CASE("The kernel forwards within the receive softirq") {
  const Outcome run = router(R"(
      traffic.action=ip_forward nic.out.speed=1Gbit/s costs.irq=1us costs.driver_rx=2us
      costs.ip_rx=3us costs.ip_forward=4us costs.netfilter=5us costs.driver_tx=6us
      costs.doorbell=7us)");
  CHECK(run.latency_us(0) == exactly(28 + 0.672));
  CHECK(run["counters.IpForwDatagrams"] == 1);
  CHECK(run["cpus.1.idle_pct"] == 100);
}

TEST_CASE("XDP forwards without an sk_buff, with one doorbell a poll") {
  const std::string costs =
      "costs.irq=1us costs.driver_rx=2us costs.xdp=3us costs.xdp_tx=4us costs.xdp_redirect=5us "
      "costs.doorbell=7us costs.skb_alloc=50us ";
  const Outcome back = router(costs + "traffic.action=xdp_tx");
  CHECK(back.latency_us(0) == exactly(1 + 2 + 3 + 4 + 7 + 0.0672));
  CHECK(back["counters.rx_xdp_tx"] == 1);

  const Outcome on =
      router(costs + "traffic.action=xdp_redirect traffic.rate=line traffic.count=4");
  CHECK(on.latency_us(0) == exactly(1 + (4 * (2 + 3 + 4 + 5)) + 7 + 0.0672));
  CHECK(on["counters.rx_xdp_redirect"] == 4);
  CHECK(on["counters.tx_doorbells"] == 1);
}

TEST_CASE("XDP has no qdisc before a slow port") {
  // All 40 arrive before the first has left, and the ring takes 31.
  const Outcome run = router(
      "traffic.action=xdp_redirect traffic.rate=line traffic.count=40 nic.out.speed=100Mbit/s "
      "nic.out.tx_ring=32");
  CHECK(run["drops.tx_ring"] == 9);
  CHECK(run["counters.rx_xdp_tx_full"] == 9);
}

TEST_CASE("An app forwards from one ring to another") {
  // The app's part is 1 us to read, 3 of work, 1 to write and 2 for the call.
  const std::string app =
      "app.kind=forward app.work=3us costs.driver_rx=1us costs.ring_user=1us costs.syscall=2us ";
  const Outcome packet =
      router(app +
             "app.socket=packet_v2 costs.tap=1us costs.packet_v2=2us costs.packet_tx=4us "
             "costs.driver_tx=5us");
  CHECK(packet.latency_us(0) == exactly((1 + 1 + 2) + 7 + (4 + 5) + 0.0672));
  CHECK(packet["counters.tp_packets"] == 1);

  const Outcome xsk =
      router(app + "app.socket=xdp_zerocopy costs.xdp=1us costs.xsk_rx=1us costs.xsk_tx=4us");
  CHECK(xsk.latency_us(0) == exactly((1 + 1 + 1) + 7 + 4 + 0.0672));
  CHECK(xsk["counters.tx_packets"] == 1);
}

TEST_CASE("A buffer costs more to free on another CPU, unless it is recycled") {
  // For 100 packets in 10 ms, each microsecond is 1%.
  const std::string hundred =
      "traffic.action=ip_forward traffic.count=100 traffic.rate=20kpps costs.skb_alloc=1us "
      "costs.skb_free=2us costs.skb_free_remote=4us costs.skb_recycle=500ns ";
  const Outcome local = router(hundred);
  CHECK(local["cpus.0.softirq_pct"] == Approx(1 + 2));
  CHECK(local["counters.skb_freed_remotely"] == 0);

  const Outcome remote = router(hundred + "nic.out.irq_cpus=[1]");
  CHECK(remote["cpus.0.softirq_pct"] == Approx(1));
  CHECK(remote["cpus.1.softirq_pct"] == Approx(2 + 4));
  CHECK(remote["counters.skb_freed_remotely"] == 100);

  const Outcome recycled = router(hundred + "nic.out.irq_cpus=[1] nic.in.recycle=true");
  CHECK(recycled["cpus.0.softirq_pct"] == Approx(0.5));
  CHECK(recycled["cpus.1.softirq_pct"] == 0);
}

TEST_CASE("Without XPS a forwarded packet keeps its queue's number") {
  // CPU 0 receives on queue 1, and the output's queue 1 interrupts CPU 1.
  const std::string crossed =
      "traffic.action=ip_forward traffic.count=20 traffic.flows=20 nic.queues=2 traffic.queue=1 "
      "nic.in.irq_cpus=[0] ";
  CHECK(router(crossed)["counters.skb_freed_remotely"] == 0);
  CHECK(router(crossed + "nic.xps=false")["counters.skb_freed_remotely"] == 20);
}

}  // namespace nicsim::test
