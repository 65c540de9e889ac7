// Costs that a batch pays once.
#include "receive_bench.hpp"

namespace nicsim::test {

TEST_CASE("Going idle takes time after the work, and delays what comes meanwhile", "[batch]") {
  // The reader sleeps at 0 us, and after each of the frames that arrive at 101 and 102.
  const Outcome run =
      slow_link("costs.idle_entry=3us traffic.start=100us traffic.rate=line traffic.count=2");
  CHECK(run.time_us(0) == exactly(101));
  CHECK(run.time_us(1) == exactly(104));
  CHECK(cpu_us(run, 1, "kernel") == exactly(3 * 3));
  CHECK(cpu_us(run, 0, "kernel") == 0);
}

TEST_CASE("Only a poll's first packet to the stack finds it cold", "[batch]") {
  const std::string three = waiting(3) + "costs.cold_stack=5us costs.driver_rx=1us ";
  CHECK(cpu_us(slow_link(three), 0, "softirq") == exactly(5 + 3));
  CHECK(cpu_us(slow_link(three + "kernel.napi_weight=2"), 0, "softirq") == exactly(5 + 5 + 3));
  CHECK(cpu_us(slow_link(three + "traffic.action=xdp_drop"), 0, "softirq") == exactly(3));
}

}  // namespace nicsim::test
