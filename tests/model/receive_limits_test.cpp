// The NIC's hardware limits, stalls, and traffic that is more than one stream of equal frames.
#include "receive_bench.hpp"

namespace nicsim::test {

TEST_CASE("PCIe carries a frame, its packet headers and its descriptor", "[limits]") {
  // 60 + 24 + 16 bytes, and 1514 + 6 x 24 + 16, at 8 ns each.
  CHECK(slow_link("nic.pcie_speed=1Gbit/s").latency_us(0) == exactly(0.8));
  CHECK(slow_link("nic.pcie_speed=1Gbit/s traffic.frame=1518").latency_us(0) == exactly(13.392));
}

TEST_CASE("DMA transactions queue for one engine", "[limits]") {
  const Outcome run = slow_link("nic.pcie_transaction=3us traffic.rate=line traffic.count=5");
  CHECK(run.time_us(4) == exactly(1 + (5 * 3)));
  // In and out; the frame leaves as it is read.
  CHECK(slow_link("nic.pcie_transaction=3us traffic.action=xdp_tx").latency_us(0) == exactly(6));
}

TEST_CASE("the NIC's buffer overflows behind a slow bus", "[limits]") {
  // 300 bytes hold five frames, and the first DMA outlasts all twelve arrivals.
  const Outcome run =
      slow_link("nic.pcie_transaction=100us nic.rx_fifo=300 traffic.rate=line traffic.count=12");
  CHECK(run["drops.nic"] == 7);
  CHECK(run["counters.rx_missed_errors"] == 7);
}

TEST_CASE("a full ring drops, or fills the buffer, or pauses the link", "[limits]") {
  // Twenty frames for a ring of 8 and a buffer of 5.
  const std::string full = "nic.rx_ring=9 nic.rx_fifo=300" + waiting(20);
  CHECK(slow_link(full)["counters.rx_no_dma_resources"] == 12);

  const Outcome buffered = slow_link(full + "nic.drop_en=off");
  CHECK(buffered["counters.rx_missed_errors"] == 7);
  CHECK(buffered["packets.delivered"] == 13);

  const Outcome paused = slow_link(full + "nic.flow_control=on");
  CHECK(paused["counters.tx_flow_control_xoff"] == 1);
  CHECK(paused["packets.delivered"] == 20);

  // The switch has room for four.
  const Outcome discarded = slow_link(full + "nic.flow_control=on link.buffer=240");
  CHECK(discarded["drops.link"] == 3);
  CHECK(discarded["counters.link_partner_discards"] == 3);
}

TEST_CASE("a full ring that does not drop blocks the other queues", "[limits]") {
  const char* const streams = R"(
    traffic = [{name = "probe", queue = 1}, {name = "flood", queue = 0}])";
  // CPU 0 stalls from 1000 to 1500 us, with nine frames for its ring of 8. The probe is for CPU 1.
  const std::string stalled =
      "nic.queues=2 nic.rx_ring=9 cpu.stall=500us cpu.stall_every=1ms cpu.stall_cpus=[0] "
      "traffic.flood.start=1ms traffic.flood.count=9 traffic.probe.start=1200us ";
  CHECK(slow_link(stalled, streams).time_us(0) == exactly(1201));
  CHECK(slow_link(stalled + "nic.flow_control=on", streams).time_us(0) == exactly(1500));
}

TEST_CASE("frames that wait are pushed out of DDIO's cache", "[limits]") {
  const std::string four_lines = "nic.ddio_cache=256 costs.ddio_miss=10.5us";
  // The first three of eight have 7, 6 and 5 lines written after them, and miss with a chance of
  // 3/7, 2/6 and 1/5.
  const Outcome run = slow_link(four_lines + waiting(8));
  CHECK(cpu_us(run, 0, "softirq") == exactly(4.5 + 3.5 + 2.1));
  CHECK(run["counters.ddio_misses"] == 3);
  CHECK(slow_link(four_lines + " traffic.count=8")["counters.ddio_misses"] == 0);
}

TEST_CASE("a stalled CPU fills the ring, and a stalled app its socket", "[limits]") {
  // Each stalls from 1000 to 1500 us, and 200 frames come from 1011.
  const std::string burst =
      "traffic.start=1010us traffic.rate=line traffic.count=200 nic.rx_ring=64 ";
  const Outcome cpu = slow_link(burst + "cpu.stall=500us cpu.stall_every=1ms");
  CHECK(cpu.time_us(0) == exactly(1500));
  CHECK(cpu["drops.nic"] == 200 - 63);

  const Outcome app = slow_link(burst + "app.stall=500us app.stall_every=1ms");
  CHECK(app.time_us(0) == exactly(1500));
  CHECK(app["counters.UdpRcvbufErrors"] == 200 - 92);  // 212992 / 2304
}

TEST_CASE("sizes are drawn by their weights", "[limits]") {
  const std::string mix = "traffic.frame=[[64,3],[1518,1]] ";
  // Copying at 1 ns a byte shows each payload. 250 of 1000 are large, give or take 14.
  const Outcome run = ideal(mix + "costs.copy=1ns");
  int large = 0;
  for (std::size_t i = 0; i < run.fates.size(); ++i) {
    large += static_cast<int>(run.latency_us(i) > 1);
    REQUIRE(run.latency_us(i) == exactly(run.latency_us(i) > 1 ? 1.472 : 0.018));
  }
  CHECK(large == Approx(250).margin(42));
  // The mean frame takes (3 x 84 + 1538) / 4 = 447.5 bytes of the wire.
  CHECK(ideal(mix + "traffic.rate=358Mbit/s")["packets.offered"] == 1000);
}

TEST_CASE("a datagram needs all its fragments, and is charged for all", "[limits]") {
  // 4008 bytes with the UDP header: 1480 + 1480 + 1048.
  const std::string large = "traffic.payload=4000 nic.rx_usecs=100 traffic.count=1 ";
  const Outcome run = ideal(large + "costs.defrag=1us");
  CHECK(run["counters.IpReasmReqds"] == 3);
  CHECK(run.time_us(0) == exactly(101.2304 + 3));
  CHECK(run["packets.delivered"] == 1);

  const Outcome torn = ideal(large + "nic.rx_ring=3");
  CHECK(torn["counters.rx_packets"] == 2);
  CHECK(torn["drops.nic"] == 1);
  CHECK(torn["packets.delivered"] == 0);

  // 212992 / (3 x 2304) = 30.8
  const Outcome stalled =
      ideal(large + "traffic.count=40 traffic.start=1ms app.stall=900us app.stall_every=1ms");
  CHECK(stalled["packets.delivered"] == 30);
}

TEST_CASE("named streams share the wire and keep their own figures", "[limits]") {
  const Outcome run = slow_link("traffic.count=3 cpu.cores=3 costs.copy=10ns", R"(
    app = [{name = "small", cpus = [1]}, {name = "large", cpus = [2]}]
    traffic = [{name = "large", frame = 400}, {name = "small"}])");
  // Both are due at 0. The large frame takes 420 / 84 = 5 us, and the small one follows it.
  CHECK(to_us(run.fates.at(3).start.time_since_epoch()) == exactly(6));
  CHECK(run["streams.large.latency_us.mean"] == exactly(3.54));
  CHECK(run["streams.small.latency_us.mean"] == exactly(0.18));
  CHECK(run["streams.small.packets.delivered"] == 3);
  CHECK(run["packets.delivered"] == 6);
}

TEST_CASE("what a kernel or a driver refuses is refused, with the reason", "[limits]") {
  const auto [settings, reason] = GENERATE(table<const char*, const char*>({
      {"kernel.version=5.11 kernel.napi=threaded", "needs Linux 5.12"},
      {"kernel.version=6.18 kernel.napi=threaded_busy_poll", "needs Linux 6.19"},
      {"kernel.version=5.7 kernel.napi_defer_hard_irqs=1", "needs Linux 5.8"},
      {"kernel.version=6.12 kernel.irq_suspend_timeout=1ms", "needs Linux 6.13"},
      {"kernel.version=5.10 app.prefer_busy_poll=on", "needs Linux 5.11"},
      {"kernel.version=4.11 app.wait=epoll app.busy_poll=50", "needs Linux 4.12"},
      {"kernel.version=3.8 app.reuseport=on", "needs Linux 3.9"},
      {"kernel.version=3.1 app.socket=packet_v3", "needs Linux 3.2"},
      {"kernel.version=3.0 app.socket=packet_v2 app.fanout=hash", "needs Linux 3.1"},
      {"kernel.version=4.17 app.socket=xdp_copy", "needs Linux 4.18"},
      {"kernel.version=5.3 app.socket=xdp_zerocopy app.need_wakeup=on", "needs Linux 5.4"},
      {"kernel.version=4.7 traffic.action=xdp_drop", "needs Linux 4.8"},
      {"kernel.version=6.14 app.socket=io_uring_zcrx", "needs Linux 6.15"},
      {"kernel.netdev_budget_usecs=5000", "two ticks, which is 8000us"},
      {"kernel.rps_cpus=[2]", "there is no CPU 2"},
      {"nic.irq_cpus=[2]", "there is no CPU 2"},
      {"nic.driver=ixgbe nic.rx_frames=8", "no frame limit"},
      {"nic.driver=ixgbe nic.rx_usecs=2000", "allows 0 to 1022us"},
      {"nic.driver=ixgbe nic.rx_ring=16384", "allows 64 to 8192"},
      {"nic.driver=ixgbe nic.queues=65", "allows 1 to 64"},
      {"nic.driver=i40e nic.lro=on", "has no LRO"},
      {"nic.lro=on traffic.action=xdp_drop", "while LRO is on"},
      {"nic.driver=e1000 traffic.action=xdp_drop", "no native XDP"},
      {"nic.driver=ixgbe nic.mtu=9000 traffic.action=xdp_drop", "native XDP allows at most"},
      {"kernel.napi=off traffic.action=xdp_drop", "native XDP needs NAPI"},
      {"nic.flow_control=on nic.drop_en=on", "never fills its buffer"},
      {"nic.queues=2 nic.rss_table=[0,2]", "there is no queue 2"},
      {"nic.rss_key=6d:5a", "at least 40 bytes"},
      {"nic.numa_node=1", "below cpu.numa_nodes"},
      {"cpu.cores=3 cpu.smt=on", "even number"},
      {"cpu.stall=2ms cpu.stall_every=1ms", "shorter than stall_every"},
      {"traffic.queue=1", "must be below nic.queues"},
      {"traffic.payload=70000", "fit a UDP datagram"},
      {"traffic.pattern=pcap", "needs traffic.file"},
      {"app.socket=xdp_zerocopy nic.xdp_mode=generic", "use xdp_copy"},
      {"app.socket=xdp_copy app.ring_size=100", "power of two"},
      {"app.socket=xdp_copy app.cpus=[0,1]", "a queue of its own"},
      {"app.socket=xdp_copy traffic.action=xdp_pass", "cannot reach an AF_XDP socket"},
      {"app.socket=io_uring_zcrx nic.queues=2", "steered to its own queues"},
      {"app.socket=packet_v2 app.bind_queue=on app.fanout=lb", "not both"},
      {"app.socket=packet_v2 app.buffer_size=1024", "must hold one slot"},
      {"app.socket=packet_v3 app.block_size=5000", "multiple of 4096"},
  }));
  CAPTURE(settings);
  CHECK_THROWS_WITH(simulate(scenario_of(settings)), Catch::Contains(reason));
}

TEST_CASE("a patched kernel may have a later feature", "[limits]") {
  CHECK(slow_link(
            "kernel.version=5.11 kernel.napi=threaded kernel.backports=on")["packets.delivered"] ==
        1);
}

TEST_CASE("a setting draws a warning until it can have an effect", "[limits]") {
  const auto [setting, remedy] = GENERATE(table<std::string, std::string>({
      {"kernel.netdev_max_backlog=5000", "kernel.rps_cpus=[1]"},
      {"kernel.flow_limit_cpus=[0]", "kernel.rps_cpus=[1]"},
      {"kernel.dev_weight=128", "kernel.napi=off"},
      {"kernel.netdev_budget=600 kernel.napi=threaded", "kernel.napi=softirq"},
      {"kernel.napi_priority=5", "kernel.napi=threaded"},
      {"kernel.napi_defer_hard_irqs=2", "kernel.gro_flush_timeout=20us"},
      {"kernel.gro_flush_timeout=20us", "kernel.napi_defer_hard_irqs=2"},
      {"kernel.irq_suspend_timeout=1ms", "app.wait=epoll app.prefer_busy_poll=on"},
      {"kernel.rfs=on", "app.socket=tcp"},
      {"kernel.rmem_max=16MiB", "app.so_rcvbuf=1MiB"},
      {"kernel.rmem_default=4MiB app.so_rcvbuf=64KiB", "app.so_rcvbuf=auto"},
      {"cpu.smt_slowdown=2", "cpu.smt=on"},
      {"nic.rx_usecs=20 nic.adaptive_rx=on", "nic.adaptive_rx=off"},
      {"nic.udp_hash=sdfn", "nic.queues=2"},
      {"nic.lro=on nic.rx_usecs=20", "app.socket=tcp"},
      {"nic.lro=on nic.driver=ixgbe nic.rx_usecs=6 app.socket=tcp", "nic.rx_usecs=8"},
      {"nic.xdp_mode=generic", "traffic.action=xdp_pass"},
      {"app.prefer_busy_poll=on", "app.busy_poll=50us"},
      {"app.busy_poll_budget=64", "app.busy_poll=50us"},
      {"app.busy_poll=50us kernel.napi=off", "kernel.napi=softirq"},
      {"app.so_rcvbuf=64KiB app.socket=packet_v2", "app.socket=udp"},
      {"app.fanout=hash", "app.socket=packet_v2"},
      {"app.bind_queue=on", "app.socket=packet_v2"},
      {"app.block_timeout=1ms app.socket=packet_v2", "app.socket=packet_v3"},
      {"app.ring_size=64", "app.socket=xdp_copy"},
      {"app.umem_frames=2048", "app.socket=xdp_copy"},
      {"app.need_wakeup=off app.socket=xdp_copy", "app.socket=xdp_zerocopy"},
      {"traffic.burst=8", "traffic.pattern=burst"},
  }));
  CAPTURE(setting);
  const std::string warning = setting.substr(0, setting.find('=')) + " has no effect";
  CHECK(slow_link(setting).says(warning));
  CHECK_FALSE(slow_link(setting + " " + remedy).says(warning));
}

}  // namespace nicsim::test
