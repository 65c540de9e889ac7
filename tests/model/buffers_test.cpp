// How much the receive ring and a UDP socket hold, and when room comes back.
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

/// The reader takes one datagram and works on it for the rest of the run.
double datagrams_held(const std::string& settings) {
  const Outcome run = slow_link("traffic.rate=line traffic.count=1000 app.work=1s " + settings);
  CHECK(run["counters.UdpRcvbufErrors"] == run["drops.socket"]);
  CHECK(run["drops.socket"] == 999 - run["packets.in_flight"]);
  return run["packets.in_flight"];
}

}  // namespace

TEST_CASE("A ring holds one less than its size, and its drops cost no CPU", "[buffers]") {
  const Outcome run = slow_link(waiting(100) + "nic.rx_ring=64 costs.driver_rx=1us");
  CHECK(run["packets.delivered"] == 63);
  CHECK(run["drops.nic"] == 37);
  CHECK(run.fates[63].dropped_at == "nic");
  CHECK(run.time_us(63) == exactly(64));
  CHECK(cpu_us(run, 0, "softirq") == exactly(63));
}

TEST_CASE("Descriptors go back in the driver's batches, and the rest wait", "[buffers]") {
  // Two bursts of 100, each of which is over before its slow interrupt is. The first leaves 63
  // descriptors used, and the second gets those that went back.
  const std::string bursts =
      "traffic.pattern=burst traffic.burst=100 traffic.count=200 nic.rx_ring=64 nic.drop_en=true "
      "costs.irq=200us ";
  const auto second_burst = [&](const std::string& settings) {
    return slow_link(bursts + settings)["packets.delivered"] - 63;
  };
  CHECK(second_burst("nic.driver=ixgbe") == 3 * 16);
  CHECK(second_burst("nic.driver=i40e") == 32);
  CHECK(second_burst("nic.driver=ice") == 63);
  CHECK(second_burst("nic.rx_refill=10") == 6 * 10);

  CHECK(cpu_us(slow_link(waiting(63) + "costs.refill=1us"), 0, "softirq") == exactly(3));
}

TEST_CASE("A socket holds as many datagrams as their truesize allows", "[buffers]") {
  // 212992 / 2304 = 92.4. Before 6.18 the datagram that crosses the limit is let in.
  CHECK(datagrams_held("kernel.version=6.17") == 93);
  CHECK(datagrams_held("kernel.version=6.18") == 92);
  CHECK(datagrams_held("traffic.frame=128") == 92);
  CHECK(datagrams_held("nic.truesize=4096") == 52);
  // The default is not doubled, and a full socket is not yet over its limit.
  CHECK(datagrams_held("kernel.rmem_default=23040") == 10);
  CHECK(datagrams_held("kernel.rmem_default=23040 kernel.version=6.17") == 11);
}

TEST_CASE("SO_RCVBUF is capped, and then doubled", "[buffers]") {
  CHECK(datagrams_held("app.so_rcvbuf=100000") == 86);                        // 200000 / 2304
  CHECK(datagrams_held("app.so_rcvbuf=100000 kernel.rmem_max=50000") == 43);  // 100000 / 2304
  CHECK(datagrams_held("app.so_rcvbuf=1MiB kernel.version=6.17") == 185);     // 425984 / 2304 + 1
  CHECK(datagrams_held("app.so_rcvbuf=1MiB kernel.version=6.18") == 910);     // 2097152 / 2304
  // The floor is 2304, and an empty socket takes anything.
  CHECK(datagrams_held("app.so_rcvbuf=1 nic.truesize=1024") == 2);
  CHECK(datagrams_held("app.so_rcvbuf=1 nic.truesize=4096") == 1);
}

TEST_CASE("Reads give memory back a quarter of the buffer at a time", "[buffers]") {
  // The socket has room for 16. Message i arrives at i + 1 us, and reads are at 101.1, 201.2,
  // 301.3 and 401.4 us.
  const auto admitted_late = [](const std::string& settings) {
    const Outcome run = slow_link(
        "traffic.rate=line traffic.count=450 kernel.rmem_default=36864 app.work=100.1us " +
        settings);
    std::vector<std::int64_t> admitted;
    for (const Fate& fate : run.fates) {
      if (fate.sequence > 20 && fate.dropped_at.empty()) admitted.push_back(fate.sequence);
    }
    return admitted;
  };
  CHECK(admitted_late("kernel.version=4.10") == std::vector<std::int64_t>{401, 402, 403, 404});
  CHECK(admitted_late("kernel.version=4.9") == std::vector<std::int64_t>{101, 201, 301, 401});
}

TEST_CASE("A socket's drop has already paid for the whole softirq", "[buffers]") {
  const Outcome run = slow_link(waiting(100) + "app.work=1s costs.ip_rx=1us costs.udp_rx=2us");
  CHECK(run["drops.socket"] == 100 - 1 - 92);
  CHECK(cpu_us(run, 0, "softirq") == exactly(300));
}

}  // namespace nicsim::test
