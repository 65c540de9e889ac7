// Containers' paths, connection tracking, guests, the proxy and multicast.
#include "harness.hpp"

namespace nicsim::test {
namespace {

const std::string kOne = "traffic.count=1 traffic.start=10us ";
// Each a power of two, so that a sum says which were paid.
const std::string kCosts =
    "costs.veth=1us costs.bridge=2us costs.nat=4us costs.tunnel=8us "
    "costs.macvlan=16us costs.tun=32us costs.conntrack=64us "
    "costs.conntrack_new=128us ";
const std::string kBulk =
    "app.socket=tcp traffic.rate=line traffic.payload=64KiB warmup=10ms "
    "duration=20ms link.delay=5us ";

}  // namespace

TEST_CASE("A packet pays for each device on its way into a container", "[container]") {
  const auto way_in = [](const std::string& network) {
    return ideal(kOne + kCosts + "app.network=" + network).latency_us(0);
  };
  CHECK(way_in("host") == 0);
  CHECK(way_in("bridge") == exactly(1 + 2 + 4 + 64 + 128));
  CHECK(way_in("vxlan") == exactly(1 + 2 + 8));
  CHECK(way_in("macvlan") == exactly(16));
  CHECK(way_in("tun app.relay_work=3us app.relay_work_per_byte=100ns") == exactly(32 + 3 + 6));
}

TEST_CASE("The way out has the same devices", "[container]") {
  const auto way_out = [](const std::string& network) {
    const Outcome run = ideal(kOne + kCosts + "app.kind=source app.network=" + network);
    return run.latency_us(0) - run["stages_us.wire"];
  };
  CHECK(way_out("bridge") == exactly(1 + 2 + 4 + 64 + 128));
  CHECK(way_out("vxlan") == exactly(1 + 2 + 8));
  CHECK(way_out("macvlan") == exactly(16));
  CHECK(way_out("tun") == exactly(32));
  CHECK(way_out("host kernel.conntrack=true") == exactly(64));
}

TEST_CASE("A tunnel's headers take room on the link and in each frame", "[container]") {
  const std::string kind = GENERATE("sink", "source");
  const auto gbps = [&](const std::string& more) {
    return ideal(kBulk + "app.kind=" + kind + " " + more)["delivered_gbps"];
  };
  CHECK(gbps("app.network=bridge") == Approx(10.0 * 1448 / 1538).epsilon(0.005));
  CHECK(gbps("app.network=vxlan") == Approx(10.0 * 1398 / 1538).epsilon(0.005));
  CHECK(gbps("app.network=vxlan app.tunnel_mtu=1376") == Approx(10.0 * 1324 / 1464).epsilon(0.005));
  CHECK(gbps("app.network=tun") == Approx(10.0 * 1388 / 1538).epsilon(0.005));

  const std::string datagram = kOne + "app.network=vxlan traffic.payload=";
  CHECK(ideal(datagram + "1422")["counters.rx_packets"] == 1);
  CHECK(ideal(datagram + "1423")["counters.rx_packets"] == 2);
}

TEST_CASE("A VPN hides its flows from RSS and its segments from GRO", "[container]") {
  const std::string flows = "cpu.cores=4 nic.queues=4 traffic.flows=64 costs.driver_rx=100ns ";
  const auto polling_cpus = [&](const std::string& network) {
    const Outcome run = ideal(flows + "app.network=" + network);
    int count = 0;
    for (int cpu = 0; cpu < 4; ++cpu)
      count += static_cast<int>(run["cpus." + std::to_string(cpu) + ".softirq_pct"] > 0);
    return count;
  };
  CHECK(polling_cpus("vxlan") == 4);
  CHECK(polling_cpus("tun") == 1);
  CHECK(ideal(kBulk + "nic.rx_usecs=20 app.network=vxlan")["counters.gro_merged"] > 0);
  CHECK(ideal(kBulk + "nic.rx_usecs=20 app.network=tun")["counters.gro_merged"] == 0);
}

TEST_CASE("A socket's back-pressure ends at a bridge, and survives macvlan", "[container]") {
  // The sender can make two frames for each that the link carries.
  const std::string flood =
      "app.kind=source link.speed=1Gbit/s traffic.frame=1230 "
      "traffic.rate=200kpps qdisc.kind=pfifo qdisc.limit=1000 "
      "warmup=30ms duration=30ms app.network=";
  CHECK(ideal(flood + "host")["packets.dropped"] == 0);
  CHECK(ideal(flood + "macvlan")["packets.dropped"] == 0);
  const Outcome bridged = ideal(flood + "bridge");
  CHECK(bridged["loss_pct"] == Approx(50).margin(0.1));
  CHECK(bridged["drops.qdisc"] == bridged["packets.dropped"]);
}

TEST_CASE("tun holds txqueuelen packets for its relay, and drops the rest", "[container]") {
  const Outcome run = ideal(
      "app.kind=source app.network=tun app.relay_cpus=0 app.relay_work=10us "
      "app.txqueuelen=100 traffic.rate=200kpps warmup=2ms");
  CHECK(run["delivered_pps"] == Approx(100e3).epsilon(0.002));
  CHECK(run["latency_us.p50"] == Approx(1010).margin(10));
  CHECK(run["drops.tun"] == run["packets.dropped"]);
  CHECK(run.says("tun_tx_dropped"));
  CHECK(run.says("relay has no time to spare"));
}

TEST_CASE("A full table admits as many connections as expire", "[conntrack]") {
  const std::string churn =
      "app.kind=echo app.socket=tcp kernel.conntrack=true traffic.requests_per_connection=1 "
      "traffic.flows=2000 traffic.rate=2kpps link.delay=10us duration=500ms "
      "kernel.nf_conntrack_tcp_timeout_time_wait=100s kernel.nf_conntrack_max=";
  CHECK(ideal(churn + "262144")["counters.conntrack_drop"] == 0);
  const Outcome full = ideal(churn + "100000");
  CHECK(full["counters.conntrack_drop"] == Approx(500).margin(15));
  CHECK(full["transactions_per_s"] == Approx(1000).epsilon(0.03));
  CHECK(full.says("connection tracking table is full"));
}

TEST_CASE("Flows that were never answered make way in a full table", "[conntrack]") {
  const std::string flows =
      "kernel.conntrack=true kernel.nf_conntrack_max=3 traffic.flows=4 "
      "traffic.count=8 traffic.rate=10kpps ";
  const Outcome one_way = ideal(flows);
  CHECK(one_way["packets.dropped"] == 0);
  CHECK(one_way["counters.conntrack_early_drop"] == 2);
  CHECK(ideal(flows + "app.kind=echo")["drops.conntrack"] == 2);
}

TEST_CASE("The raw table comes before tracking, and the filter table after", "[conntrack]") {
  const std::string drop = kOne + kCosts + "costs.route=1us kernel.conntrack=true traffic.action=";
  CHECK(ideal(drop + "filter_drop").latency_us(0) == 0);
  CHECK(ideal(drop + "input_drop").latency_us(0) == exactly(64 + 128 + 1));
}

TEST_CASE("A cloud's allowances cap each direction", "[guest]") {
  const std::string flood = "traffic.rate=1Mpps warmup=10ms ";
  const Outcome in = ideal(flood + "nic.pps_allowance=400kpps");
  CHECK(in["delivered_pps"] == Approx(400e3).epsilon(0.002));
  CHECK(in["drops.allowance"] == in["packets.dropped"]);
  CHECK(in["latency_us.p50"] == Approx(2000).epsilon(0.01));
  CHECK(in.says("pps_allowance_exceeded"));
  CHECK(in.says("is assumed"));
  // 60 bytes a frame.
  CHECK(ideal(flood + "nic.bw_allowance=96Mbit/s")["delivered_pps"] ==
        Approx(200e3).epsilon(0.002));
  const Outcome out = ideal(flood + "app.kind=source nic.bw_allowance=96Mbit/s");
  CHECK(out["delivered_pps"] == Approx(200e3).epsilon(0.002));
  CHECK(out.says("nic.bw_allowance"));
  CHECK(ideal("traffic.rate=300kpps nic.pps_allowance=400kpps")["latency_us.max"] == 0);
}

TEST_CASE("virtio kicks a vhost thread only while it sleeps", "[guest]") {
  const std::string sender =
      "nic.driver=virtio nic.vhost_time=1us nic.vhost_wakeup=5us "
      "kernel.bql=false app.kind=source traffic.count=100 traffic.rate=";
  const Outcome sparse = ideal(sender + "100kpps");
  CHECK(sparse["counters.kicks"] == 100);
  CHECK(sparse["stages_us.dma"] == exactly(6));
  CHECK(ideal(sender + "2Mpps")["counters.kicks"] == 1);

  const std::string flood =
      "nic.driver=virtio nic.vhost_time=2us traffic.rate=2Mpps warmup=2ms "
      "traffic.flows=2 nic.steering=flow nic.queues=";
  CHECK(ideal(flood + "1")["delivered_pps"] == Approx(500e3).epsilon(0.002));
  CHECK(ideal(flood + "2")["delivered_pps"] == Approx(1e6).epsilon(0.002));
}

TEST_CASE("A guest pays an exit for its interrupt, and one to wake another CPU", "[guest]") {
  const std::string exits = kOne + "costs.vm_exit=1us ";
  CHECK(ideal(exits).latency_us(0) == 0);
  CHECK(ideal(exits + "cpu.guest=true").latency_us(0) == exactly(2));
  CHECK(ideal(exits + "nic.driver=gve").latency_us(0) == exactly(2));
}

TEST_CASE("A proxy's request goes to the backend and back", "[proxy]") {
  const std::string proxy =
      "app.kind=proxy app.socket=tcp traffic.payload=100 app.reply=1000 "
      "link.delay=10us app.backend_delay=300us app.work=7us ";
  const Outcome run = ideal(proxy + kOne + "app.work_per_byte=10ns");
  CHECK(run["stages_us.backend"] == exactly(300));
  // It reads and writes both the request and the reply.
  CHECK(run.latency_us(0) - run["stages_us.wire"] == Approx(300 + 7 + 22).margin(0.1));
  CHECK(run["stages_us.wire"] == Approx(40 + (2 * 0.152) + (2 * 0.872)).margin(0.1));
  CHECK(run["delivered_gbps"] == Approx(8000 / 0.01 / 1e9));

  // Its thread is free while the backend works.
  const Outcome loaded = ideal(proxy + "traffic.pattern=closed_loop traffic.flows=200 warmup=5ms");
  CHECK(loaded["transactions_per_s"] == Approx(1 / 7e-6).epsilon(0.02));
  CHECK_THROWS_WITH(ideal(proxy + "peer.model=mirror"), Catch::Contains("ideal peer"));
}

TEST_CASE("Work for each connection is paid once for each", "[proxy]") {
  const std::string kind = GENERATE("echo", "proxy", "source");
  const Outcome run = ideal(
      "app.socket=tcp app.work_per_connection=50us traffic.count=20 "
      "traffic.rate=5kpps link.delay=5us traffic.requests_per_connection=4 "
      "app.kind=" +
      kind);
  CHECK(run["app_cpu_pct"] == Approx(100 * 5 * 50e-6 / 0.01));
}

TEST_CASE("Every member of a multicast group gets each datagram", "[multicast]") {
  const std::string group = "cpu.cores=4 app.cpus=1-3 app.multicast=true costs.udp_rx=1us ";
  const Outcome run = ideal(group + kOne + "costs.recv=2us");
  CHECK(run.latency_us(0) == exactly(3 + 2));
  CHECK(run["app_cpu_pct"] == Approx(100 * 3 * 2e-6 / 0.01));
  CHECK(run["packets.delivered"] == 1);

  // Two of the members share a CPU, and each of those loses a third.
  const Outcome slow = ideal(
      "cpu.cores=3 app.cpus=1,2,2 app.multicast=true app.work=7.5us "
      "traffic.rate=100kpps kernel.hz=10000 duration=200ms");
  CHECK(slow["loss_pct"] > 33);
  CHECK(slow["counters.UdpRcvbufErrors"] >= slow["packets.dropped"]);
}

}  // namespace nicsim::test
