// When a queue interrupts: timers, throttles, frame limits and ixgbe's adaptive rule.
#include "nic/adaptive.hpp"
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

Traffic batch_of(std::int64_t packets, int length = 60) { return {packets, packets * length}; }

/// ixgbe's rule after its first interrupt, which always leaves it at 10 us.
class Ixgbe {
 public:
  explicit Ixgbe(double bits_per_s = 10e9) {
    NicConfig nic;
    nic.speed = {bits_per_s};
    rule_ = make_ixgbe_itr(nic);
    CHECK(rule_->setting().rx.usecs == 50us);
    CHECK(interrupt(batch_of(1000)) == 10);
  }

  /// Returns the delay after one interrupt.
  std::int64_t interrupt(Traffic rx, Traffic tx = {}) {
    rule_->update({Time{}, jiffies, rx, tx});
    return rule_->setting().rx.usecs / 1us;
  }

  std::int64_t jiffies = 0;

 private:
  std::unique_ptr<AdaptiveModeration> rule_;
};

}  // namespace

TEST_CASE("A timer delays every sparse packet, and a throttle none", "[moderation]") {
  const std::string sparse = "traffic.rate=10kpps traffic.count=5 nic.rx_usecs=50 ";
  const Outcome timer = slow_link(sparse + "nic.moderation=timer");
  CHECK(timer["latency_us.min"] == exactly(50));
  CHECK(timer["latency_us.max"] == exactly(50));
  CHECK(timer["counters.interrupts"] == 5);

  const Outcome throttle = slow_link(sparse + "nic.moderation=throttle");
  CHECK(throttle["latency_us.max"] == 0);
  CHECK(throttle["counters.interrupts"] == 5);
}

TEST_CASE("Under dense traffic a timer's period includes the wait for a packet", "[moderation]") {
  // Frames arrive at 1, 11, ... 991 us.
  const std::string dense = "traffic.rate=100kpps traffic.count=100 nic.rx_usecs=45 ";

  // At 46, 96 and so on, for five frames that have waited 45, 35, 25, 15 and 5 us.
  const Outcome timer = slow_link(dense + "nic.moderation=timer");
  CHECK(timer["counters.interrupts"] == 20);
  CHECK(timer["latency_us.mean"] == exactly(25));

  // At 1, 46, ... 991. After the first, every nine frames wait 0, 5, ... 40 us in some order.
  const Outcome throttle = slow_link(dense + "nic.moderation=throttle");
  CHECK(throttle["counters.interrupts"] == 23);
  CHECK(throttle["latency_us.mean"] == exactly(11 * 180 / 100.0));
}

TEST_CASE("A throttle interrupts again for what came while it was masked", "[moderation]") {
  // The second frame comes during the handler, and the first poll takes it.
  const std::string two = "traffic.rate=line traffic.count=2 costs.irq=5us ";
  const Outcome throttle = slow_link(two + "nic.moderation=throttle");
  CHECK(throttle.time_us(1) == exactly(6));
  CHECK(throttle["counters.interrupts"] == 2);
  CHECK(slow_link(two + "nic.moderation=timer")["counters.interrupts"] == 1);
}

TEST_CASE("A frame limit interrupts early, and zero disables a term", "[moderation]") {
  const Outcome both = slow_link(waiting(10) + "nic.rx_frames=4");
  CHECK(both.time_us(0) == exactly(4));
  CHECK(both.time_us(4) == exactly(8));
  CHECK(both.time_us(9) == exactly(9 + 100));

  const Outcome frames_only = slow_link(waiting(10) + "nic.rx_frames=4 nic.rx_usecs=0");
  CHECK(frames_only.time_us(0) == exactly(4));
  CHECK(frames_only["packets.in_flight"] == 2);
  CHECK(slow_link(waiting(10) + "nic.rx_frames=1")["latency_us.max"] == 0);
}

TEST_CASE("Transmit completions share the receive vector", "[moderation]") {
  // Requests are due at 0 and 80 us.
  const std::string echo = "app.kind=echo traffic.rate=12.5kpps traffic.count=2 nic.rx_usecs=50 ";

  // The first reply has left at 52, so its timer fires at 102 and takes the second request along.
  const Outcome timer = slow_link(echo);
  CHECK(timer.latency_us(0) == exactly(52));
  CHECK(timer.latency_us(1) == exactly(102 + 1 - 80));
  CHECK(timer["tx_completion_us"] == exactly(50));
  CHECK(slow_link(echo + "nic.tx_usecs=500").latency_us(1) == exactly(52));

  // The first reply's completion interrupts at 51, which holds the next one back until 101.
  const Outcome throttle = slow_link(echo + "nic.moderation=throttle");
  CHECK(throttle.latency_us(0) == exactly(2));
  CHECK(throttle.latency_us(1) == exactly(101 + 1 - 80));
}

TEST_CASE("ixgbe's gap is 1.024 times the setting, and 1 means adaptive", "[moderation]") {
  const std::string two = "nic.driver=ixgbe traffic.rate=line traffic.count=2 ";
  CHECK(slow_link(two + "nic.rx_usecs=50").time_us(1) == exactly(1 + 51.2));
  CHECK(slow_link(two + "nic.rx_usecs=1").time_us(1) == exactly(1 + 10.24));
  CHECK(slow_link(two + "nic.rx_usecs=0").time_us(1) == exactly(2));
}

TEST_CASE("ixgbe's way to ask for its adaptive mode draws no warning", "[moderation]") {
  CHECK_FALSE(ideal("nic.driver=ixgbe nic.rx_usecs=1").says("no effect"));
  CHECK(ideal("nic.driver=ixgbe nic.rx_usecs=2 nic.adaptive_rx=true").says("no effect"));
}

TEST_CASE("ixgbe's rule follows the packets of each interrupt", "[moderation]") {
  Ixgbe itr;
  CHECK(itr.interrupt(batch_of(4)) == 12);
  CHECK(itr.interrupt(batch_of(47)) == 14);
  CHECK(itr.interrupt({}) == 16);
  CHECK(itr.interrupt(batch_of(3, 3000)) == 18);  // Few, but not under 9000 bytes.
  CHECK(itr.interrupt(batch_of(48)) == 18);
  CHECK(itr.interrupt(batch_of(95)) == 18);
  CHECK(itr.interrupt(batch_of(96)) == 10);  // Half, but at least 10.

  CHECK(itr.interrupt(batch_of(256, 1514)) == 118);
  CHECK(itr.interrupt(batch_of(255)) == 58);  // 59, in a register that counts in twos.

  CHECK(itr.interrupt(batch_of(256, 2000)) == 126);
  CHECK(itr.interrupt(batch_of(4)) == 126);

  itr.jiffies += 1;
  CHECK(itr.interrupt(batch_of(48)) == 126);
  itr.jiffies += 2;
  CHECK(itr.interrupt(batch_of(48)) == 10);
}

TEST_CASE("ixgbe's size rule is 2 * ceil(W / 512) at 10 Gbit/s", "[moderation]") {
  Ixgbe itr;
  CHECK(itr.interrupt(batch_of(256, 60)) == 20);     // 5120
  CHECK(itr.interrupt(batch_of(256, 316)) == 60);    // 40 * 316 + 2720 = 15360
  CHECK(itr.interrupt(batch_of(256, 700)) == 86);    // 15 * 700 + 11452 = 21952
  CHECK(itr.interrupt(batch_of(256, 1514)) == 118);  // 5 * 1514 + 22420 = 29990
  CHECK(itr.interrupt(batch_of(3, 1514)) == 60);     // Halved for latency.
  CHECK(itr.interrupt(batch_of(1, 60)) == 10);

  Ixgbe gigabit(1e9);
  CHECK(gigabit.interrupt(batch_of(256, 60)) == 80);     // 2 * 5120 / 128
  CHECK(gigabit.interrupt(batch_of(256, 1514)) == 126);  // W is capped at 8064.
}

TEST_CASE("Between ixgbe's rings bulk beats latency, and then the shorter wins", "[moderation]") {
  Ixgbe itr;
  CHECK(itr.interrupt(batch_of(1, 1514)) == 12);  // The idle ring keeps its flag, and adds 2.
  CHECK(itr.interrupt(batch_of(1, 1514), batch_of(1, 1514)) == 60);
  CHECK(itr.interrupt(batch_of(1), batch_of(256, 1514)) == 118);
  CHECK(itr.interrupt(batch_of(256), batch_of(256, 1514)) == 20);
}

TEST_CASE("ixgbe's interrupts lag from rx-usecs 6", "[moderation]") {
  const auto latency_us = [](const std::string& settings) {
    return ideal("traffic.count=1 traffic.start=1ms nic.irq_lag=3us " + settings).latency_us(0);
  };
  CHECK(latency_us("nic.driver=ixgbe nic.rx_usecs=4") == 0);
  CHECK(latency_us("nic.driver=ixgbe nic.rx_usecs=6") == exactly(3));
  CHECK(latency_us("nic.driver=i40e nic.rx_usecs=6") == 0);
}

}  // namespace nicsim::test
