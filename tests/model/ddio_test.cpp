// Which of a NIC's writes find their line in the cache.
#include <cmath>

#include "harness.hpp"

namespace nicsim::test {
namespace {

/// Frames of 16 lines, and a cache that holds 1,024 of them.
double hit_pct(const std::string& settings) {
  return ideal("traffic.frame=1028 traffic.rate=1Mpps nic.ddio_cache=1MiB warmup=2ms " +
               settings)["ddio_write_hit_pct"];
}

}  // namespace

TEST_CASE("Without sets, writes hit until the rings overflow the cache", "[ddio]") {
  CHECK(hit_pct("nic.rx_ring=1024") == 100);
  CHECK(hit_pct("nic.rx_ring=4096") == Approx(25));
  CHECK(hit_pct("nic.rx_ring=1024 nic.ddio_buffer=2048") == Approx(50));
  CHECK(std::isnan(hit_pct("nic.ddio_cache=0")));
}

TEST_CASE("Only the rings that get frames take room", "[ddio]") {
  const std::string four = "nic.rx_ring=1024 nic.queues=4 nic.steering=flow ";
  CHECK(hit_pct(four + "traffic.flows=4") == Approx(25).epsilon(0.001));
  CHECK(hit_pct(four + "traffic.flows=1") == 100);
}

TEST_CASE("With few ways, sets overflow before the cache does", "[ddio]") {
  // With one way a line survives only alone in its set.
  CHECK(hit_pct("nic.rx_ring=512 nic.ddio_ways=1") == Approx(100 * std::exp(-0.5)));
  const double two_ways = hit_pct("nic.rx_ring=512 nic.ddio_ways=2");
  CHECK(two_ways > 100 * std::exp(-1) * (1 + 1));  // The sets with at most one other line.
  CHECK(two_ways < hit_pct("nic.rx_ring=512 nic.ddio_ways=16"));
}

}  // namespace nicsim::test
