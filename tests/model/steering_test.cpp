// Which queue, CPU and socket a packet reaches, and what it costs to share them.
#include <arpa/inet.h>

#include <boost/algorithm/hex.hpp>
#include <boost/endian/conversion.hpp>

#include "kernel/flow_limit.hpp"
#include "nic/rss.hpp"
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

/// From Microsoft's "Verifying the RSS Hash Calculation", and Intel's 82599 datasheet.
struct Vector {
  const char* source;
  std::uint16_t source_port;
  const char* destination;
  std::uint16_t destination_port;
  std::uint32_t of_addresses;
  std::uint32_t with_ports;
};

constexpr std::array<Vector, 6> kVectors{{
    {"66.9.149.187", 2794, "161.142.100.80", 1766, 0x323e8fc2, 0x51ccc178},
    {"199.92.111.2", 14230, "65.69.140.83", 4739, 0xd718262a, 0xc626b0ea},
    {"24.19.198.95", 12898, "12.22.207.184", 38024, 0xd2d0a5de, 0x5c2b394a},
    {"38.27.205.30", 48228, "209.142.163.6", 2217, 0x82989176, 0xafc7327f},
    {"153.39.163.191", 44251, "202.188.127.2", 1303, 0x5d1809c5, 0x10e828a2},
    {"3ffe:2501:200:1fff::7", 2794, "3ffe:2501:200:3::1", 1766, 0x2cc18cd5, 0x40207d3d},
}};

std::array<std::uint8_t, 40> published_key() {
  std::array<std::uint8_t, 40> key{};
  boost::algorithm::unhex(
      "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa",
      key.begin());
  return key;
}

Tuple tuple_in(const Vector& vector) {
  const bool v6 = std::string_view(vector.source).find(':') != std::string_view::npos;
  Tuple tuple;
  tuple.address_size = v6 ? 16 : 4;
  const std::size_t size = tuple.address_size;
  REQUIRE(inet_pton(v6 ? AF_INET6 : AF_INET, vector.source, tuple.bytes.data()) == 1);
  REQUIRE(inet_pton(v6 ? AF_INET6 : AF_INET, vector.destination, &tuple.bytes[size]) == 1);
  boost::endian::store_big_u16(&tuple.bytes[2 * size], vector.source_port);
  boost::endian::store_big_u16(&tuple.bytes[(2 * size) + 2], vector.destination_port);
  return tuple;
}

using Counts = std::vector<long>;

/// How many of these frames, sent 10 us apart, interrupt each of four CPUs.
Counts interrupts_by_cpu(const std::string& settings) {
  const Outcome run = slow_link("cpu.cores=4 costs.irq=1us " + settings);
  Counts counts;
  for (int cpu = 0; cpu < 4; ++cpu) counts.push_back(std::lround(cpu_us(run, cpu, "hardirq")));
  return counts;
}

}  // namespace

TEST_CASE("Toeplitz gives the published hashes", "[steering]") {
  for (const Vector& vector : kVectors) {
    CAPTURE(vector.source);
    const Tuple tuple = tuple_in(vector);
    CHECK(toeplitz(published_key(), tuple.addresses()) == vector.of_addresses);
    CHECK(toeplitz(published_key(), tuple.with_ports()) == vector.with_ports);
  }
}

TEST_CASE("the hash of the chosen fields indexes the table", "[steering]") {
  NicConfig nic;
  nic.queues = 7;
  nic.rss_key_bytes = published_key();
  for (int i = 0; i < 128; ++i) nic.rss_table.push_back(i % 7);
  Tuple tuple = tuple_in(kVectors[0]);

  // The low 7 bits are 0x78 = 120 with ports and 0x42 = 66 without: queues 1 and 3.
  CHECK(rss_queue(nic, tuple, false) == 1);
  CHECK(rss_queue(nic, tuple, true) == 3);
  nic.udp_hash = HashFields::addresses;
  CHECK(rss_queue(nic, tuple, false) == 3);
  tuple.tcp = true;
  CHECK(rss_queue(nic, tuple, false) == 1);
}

TEST_CASE("a scenario's key and table decide the queue", "[steering]") {
  // With only key bit 62 set, the hash's last bit is input bit 31: the source address's last.
  // 10.0.0.1 and 10.0.0.3 then take odd entries, and 10.0.0.2 an even one.
  std::string three_flows = "nic.queues=2 traffic.flows=3 traffic.count=3 nic.rss_key=00";
  for (int byte = 1; byte < 40; ++byte) three_flows += byte == 7 ? ":02" : ":00";
  CHECK(interrupts_by_cpu(three_flows) == Counts{1, 2, 0, 0});
  CHECK(interrupts_by_cpu(three_flows + " nic.rss_table=[1,0]") == Counts{2, 1, 0, 0});
}

TEST_CASE("ixgbe ignores UDP ports until it is told otherwise", "[steering]") {
  const std::string one_sender =
      "nic.driver=ixgbe nic.rx_usecs=0 nic.queues=4 traffic.flows=200 traffic.sources=1 "
      "traffic.count=200";
  CHECK(std::ranges::max(interrupts_by_cpu(one_sender)) == 200);
  // 50 each, with a standard deviation of 6.
  CHECK(std::ranges::min(interrupts_by_cpu(one_sender + " nic.udp_hash=sdfn")) > 30);
}

TEST_CASE("flow steering overrides the hash, and affinity picks the CPU", "[steering]") {
  const std::string six_flows = "nic.queues=4 traffic.flows=6 traffic.count=6 ";
  // Flows 0 and 4, 1 and 5, 2, 3.
  CHECK(interrupts_by_cpu(six_flows + "nic.steering=flow") == Counts{2, 2, 1, 1});
  // Queues 0 and 2 on CPU 3, and 1 and 3 on CPU 1.
  CHECK(interrupts_by_cpu(six_flows + "nic.steering=flow nic.irq_cpus=[3,1]") ==
        Counts{0, 3, 0, 3});
  CHECK(interrupts_by_cpu(six_flows + "traffic.queue=2") == Counts{0, 0, 6, 0});
  CHECK(interrupts_by_cpu(six_flows + "nic.steering=app app.cpus=[1]") == Counts{0, 6, 0, 0});
}

TEST_CASE("two NICs have a wire each, and meet at the CPU", "[steering]") {
  const char* const two_ports = R"(
    nic = [{name = "a"}, {name = "b"}]
    traffic = [{name = "a"}, {name = "b"}])";
  // Both frames arrive at 1 us. On one CPU both 2 us handlers run before the softirq.
  const Outcome shared = slow_link("cpu.cores=3 costs.irq=2us", two_ports);
  CHECK(shared.time_us(0) == exactly(5));
  CHECK(shared.time_us(1) == exactly(5));
  const Outcome apart = slow_link("cpu.cores=3 costs.irq=2us nic.b.irq_cpus=[1]", two_ports);
  CHECK(apart.time_us(0) == exactly(3));
  CHECK(apart.time_us(1) == exactly(3));
}

TEST_CASE("RPS moves the stack to another CPU, for a backlog and an IPI", "[steering]") {
  const Outcome run = slow_link(
      "cpu.cores=3 kernel.rps_cpus=[1] costs.backlog=1us costs.ipi_send=2us cpu.ipi_latency=3us "
      "costs.ipi=4us costs.ip_rx=5us");
  // CPU 0 queues (1) and signals (2); the signal travels (3); CPU 1 takes it (4) and runs IP (5).
  // Waking the reader is another signal: 2 to send and 3 to travel.
  CHECK(run.latency_us(0) == exactly(20));
  CHECK(run["stages_us.backlog"] == exactly(2 + 3 + 4));
  CHECK(cpu_us(run, 0, "softirq") == exactly(1 + 2));
  CHECK(cpu_us(run, 1, "softirq") == exactly(5 + 2));
  CHECK(run["counters.received_rps"] == 1);
}

TEST_CASE("a backlog takes one more than netdev_max_backlog", "[steering]") {
  // The IPI leaves after the poll, so all 25 come first. The test is "already above 9".
  const Outcome run = slow_link("kernel.rps_cpus=[1] kernel.netdev_max_backlog=9" + waiting(25));
  CHECK(run["packets.delivered"] == 10);
  CHECK(run["drops.backlog"] == 15);
  CHECK(run["counters.softnet_dropped"] == 15);
  CHECK(run["counters.received_rps"] == 1);
}

TEST_CASE("the flow limit sheds one flow's packets from a half-full backlog", "[steering]") {
  // One poll queues all 200, which the backlog has room for.
  const std::string burst = waiting(200) +
                            "nic.rx_usecs=300 kernel.napi_weight=256 kernel.rps_cpus=[1] "
                            "kernel.netdev_max_backlog=200 ";
  // The first 100 are not looked at. The next 64 are half of the history, and the last 36 too many.
  const Outcome run = slow_link(burst + "kernel.flow_limit_cpus=[0]");
  CHECK(run["drops.backlog"] == 36);
  CHECK(run["counters.flow_limit_count"] == 36);
  CHECK(run["counters.softnet_dropped"] == 36);
  // Two flows have 50 each.
  CHECK(slow_link(burst + "kernel.flow_limit_cpus=[0] traffic.flows=2")["drops.backlog"] == 0);
  // The limit belongs to the CPU that queues.
  CHECK(slow_link(burst + "kernel.flow_limit_cpus=[1]")["drops.backlog"] == 0);
  CHECK_THROWS_WITH(slow_link(burst + "kernel.flow_limit_cpus=[9]"),
                    Catch::Contains("flow_limit_cpus"));
}

TEST_CASE("the flow limit remembers 128 packets", "[steering]") {
  const std::uint32_t others = GENERATE(63, 64);
  FlowLimit limit;
  for (int i = 0; i < 128; ++i) limit.dominates(0);
  for (std::uint32_t flow = 1; flow <= others; ++flow) REQUIRE_FALSE(limit.dominates(flow));
  // With this one, flow 0 has all of the last 128 but the others'.
  CHECK(limit.dominates(0) == (others == 63));
}

TEST_CASE("RFS follows a connected socket's reader, and leaves UDP to RPS", "[steering]") {
  const std::string rfs = "cpu.cores=3 kernel.rps_cpus=[1] kernel.rfs=on costs.ip_rx=5us ";
  const Outcome tcp = slow_link(rfs + "app.socket=tcp");
  CHECK(cpu_us(tcp, 1, "softirq") == 0);
  CHECK(cpu_us(tcp, 2, "softirq") == exactly(5));
  CHECK(cpu_us(slow_link(rfs), 1, "softirq") == exactly(5));
}

TEST_CASE("SO_REUSEPORT gives a flow to one thread, however busy", "[steering]") {
  const std::string two_threads = "cpu.cores=3 app.cpus=[1,2] app.work=15us traffic.count=10 ";
  // A message every 10 us. Two threads keep up; one falls 5 us further behind with each.
  CHECK(slow_link(two_threads)["latency_us.max"] == 0);
  CHECK(slow_link(two_threads + "app.reuseport=on").latency_us(9) == exactly(45));

  // 900 flows over three sockets: 300 each, with a standard deviation of 14.
  const Outcome many = slow_link(
      "cpu.cores=4 app.cpus=[1,2,3] app.reuseport=on app.work=1us traffic.flows=900 "
      "traffic.count=900");
  for (const int cpu : {1, 2, 3}) CHECK(cpu_us(many, cpu, "user") == Approx(300).margin(45));
}

TEST_CASE("two queues wait for one ring's lock", "[steering]") {
  const Outcome run = slow_link(
      "cpu.cores=3 nic.queues=2 nic.steering=flow traffic.flows=2 traffic.count=2 "
      "traffic.rate=line "
      "app.socket=packet_v2 costs.packet_v2=2us costs.remote_core=250ns");
  // CPU 0 holds it from 1 to 3. CPU 1 comes at 2 and waits; the line moves twice, to the waiter and
  // to the new holder (0.5), and it holds until 5.5. The reader fetches each slot in 0.25.
  CHECK(run.time_us(0) == exactly(3.25));
  CHECK(run.time_us(1) == exactly(5.75));
  CHECK(run["counters.lock_contentions"] == 1);
}

TEST_CASE("a contended lock crosses between NUMA nodes once", "[steering]") {
  const Outcome run = slow_link(
      "cpu.cores=4 cpu.numa_nodes=2 nic.queues=2 nic.irq_cpus=[0,2] nic.steering=flow "
      "traffic.flows=2 "
      "traffic.count=2 traffic.rate=line app.socket=packet_v2 costs.packet_v2=2us "
      "costs.remote_core=250ns costs.remote_node=400ns");
  // As above, with 0.4 more for the handover. The reader is on CPU 2's node.
  CHECK(run.time_us(1) == exactly(5.75 + 0.4));
}

TEST_CASE("a busy SMT sibling slows a CPU, and shares its cache", "[steering]") {
  const std::string smt = "cpu.cores=4 cpu.smt=on cpu.smt_slowdown=1.5 ";
  // CPU 2 is the sibling of CPU 0: 2 us of IP take 3 while it spins.
  CHECK(slow_link(smt + "costs.ip_rx=2us app.cpus=[2] app.wait=spin").latency_us(0) == exactly(3));
  CHECK(slow_link(smt + "costs.ip_rx=2us app.cpus=[1] app.wait=spin").latency_us(0) == exactly(2));
  CHECK(slow_link(smt + "costs.ip_rx=2us app.cpus=[2]").latency_us(0) == exactly(2));
  CHECK(slow_link(smt + "costs.remote_core=1us app.cpus=[2]").latency_us(0) == 0);
}

TEST_CASE("crossing NUMA nodes costs more than crossing cores", "[steering]") {
  const std::string numa =
      "cpu.cores=4 cpu.numa_nodes=2 costs.remote_core=1us costs.remote_node=2us ";
  // The reader fetches the packet and the socket's lock: 2 x 1 on the same node, 2 x 3 across.
  CHECK(slow_link(numa + "app.cpus=[1]").latency_us(0) == exactly(2));
  CHECK(slow_link(numa + "app.cpus=[2]").latency_us(0) == exactly(6));
  // With the NIC on the other node, the driver pays 2 for the descriptor.
  CHECK(slow_link(numa + "app.cpus=[1] nic.numa_node=1").latency_us(0) == exactly(4));
}

}  // namespace nicsim::test
