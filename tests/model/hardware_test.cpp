// What particular NICs do with their rings and their throttles.
#include <set>

#include "receive_bench.hpp"

namespace nicsim::test {

TEST_CASE("ixgbe signals a packet's first descriptor too, below 10 us", "[hardware]") {
  // The request interrupts at 1 us. The reply's descriptors are read by 71, and it has left at 92.
  const auto interrupts = [](const std::string& settings) {
    return slow_link("nic.driver=ixgbe app.kind=echo app.work=50us nic.tx_latency=40us " +
                     settings)["counters.interrupts"];
  };
  CHECK(interrupts("nic.tx_descriptors=3 nic.rx_usecs=8") == 3);
  CHECK(interrupts("nic.tx_descriptors=3 nic.rx_usecs=10") == 2);
  CHECK(interrupts("nic.tx_descriptors=3 nic.adaptive_rx=on") == 2);
  CHECK(interrupts("nic.tx_descriptors=1 nic.rx_usecs=8") == 2);
}

TEST_CASE("mlx5 gives a full poll's buffers back a poll later", "[hardware]") {
  // Frames arrive at 1 to 320 us, and 192 fit: with XDP, three entries of 64. The polls run from
  // 201 to 265, and on to 329.
  const std::string flood =
      "traffic.action=xdp_drop traffic.rate=line traffic.count=320 nic.moderation=timer "
      "nic.rx_usecs=200 nic.rx_frames=0 costs.driver_rx=1us ";
  CHECK(slow_link(flood + "nic.driver=mlx5 nic.rx_ring=256")["packets.delivered"] == 192);
  CHECK(slow_link(flood + "nic.driver=ice nic.rx_ring=192")["packets.delivered"] ==
        191 + (320 - 265));
}

TEST_CASE("LRO keeps what follows an interrupt until the next one", "[hardware]") {
  // The first of ten frames interrupts at 1.2304 us, and all have come when the poll starts.
  const std::string train =
      "app.socket=tcp traffic.count=1 traffic.payload=14480 nic.moderation=throttle "
      "nic.rx_usecs=100 costs.irq=20us ";
  CHECK(ideal(train).time_us(0) == exactly(1.2304 + 20));
  CHECK(ideal(train + "nic.lro=on").time_us(0) == exactly(1.2304 + 100 + 20));
  CHECK(ideal(train + "nic.lro=on app.busy_poll=1ms").time_us(0) < 100);
}

TEST_CASE("After a warm-up, busy throttles are out of step", "[hardware]") {
  // In how many tenths of the period the queues are served.
  const auto tenths = [](const std::string& warmup) {
    const Outcome run = ideal(
        "traffic.action=xdp_drop traffic.rate=2Mpps traffic.flows=16 nic.queues=16 "
        "nic.steering=flow nic.moderation=throttle nic.rx_usecs=100 duration=1ms warmup=" +
        warmup);
    std::set<int> seen;
    for (std::size_t i = 1000; i < 1600; ++i)
      seen.insert(static_cast<int>(run.time_us(i)) / 10 % 10);
    return seen.size();
  };
  CHECK(tenths("0us") == 1);  // The first frames come within 8 us.
  CHECK(tenths("200us") >= 6);
}

}  // namespace nicsim::test
