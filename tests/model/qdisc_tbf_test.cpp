#include "qdisc_bench.hpp"

namespace nicsim::test {
namespace {

/// A byte takes a microsecond.
QdiscConfig tbf(std::int64_t burst, std::int64_t limit) {
  QdiscConfig config = qdisc_config(QdiscKind::tbf);
  config.rate = {8e6};
  config.burst = burst;
  config.limit = limit;
  return config;
}

}  // namespace

TEST_CASE("tbf sends its burst at once, and then at its rate", "[qdisc]") {
  QdiscBench bench(tbf(2500, 10000));
  bench.offer('a', 4);
  CHECK(bench.drain() == Numbers{1, 2});
  // 500 bytes are left in the bucket, and the third packet needs 500 more.
  CHECK(bench.watchdog_us() == 500);
  CHECK(bench.drain(499us).empty());
  CHECK(bench.drain(500us) == Numbers{3});
  CHECK(bench.watchdog_us() == 1500);
  CHECK(bench.drain(1500us) == Numbers{4});
  CHECK(bench->watchdog() == kNever);
}

TEST_CASE("tbf saves up no more than its burst", "[qdisc]") {
  QdiscBench bench(tbf(2500, 10000));
  bench.offer('a', 4, 1000, 1s);
  CHECK(bench.drain(1s) == Numbers{1, 2});
  CHECK(bench.watchdog_us() == 1'000'500);
}

TEST_CASE("a late timer costs tbf rate only if the bucket overflows", "[qdisc]") {
  // The second packet is due at 1000 us less the spare bytes, and is fetched 50 us late.
  const auto [burst, third_due] = GENERATE(table<int, double>({{1100, 1900}, {1020, 2010}}));
  QdiscBench bench(tbf(burst, 10000));
  bench.offer('a', 3);
  CHECK(bench.drain() == Numbers{1});
  CHECK(bench.drain(bench->watchdog().time_since_epoch() + 50us) == Numbers{2});
  CHECK(bench.watchdog_us() == third_due);
}

TEST_CASE("tbf's limit counts bytes", "[qdisc]") {
  QdiscConfig config = tbf(1500, 2500);
  SECTION("as given") {}
  SECTION("as burst + rate x latency") {
    config.limit = kAutoCount;
    config.latency = 1ms;
  }
  QdiscBench bench(config);
  bench.offer('a', 3);
  bench.offer('a', 1, 501);
  bench.offer('a', 1, 500);
  CHECK(bench.dropped() == Numbers{3, 4});
}

TEST_CASE("tbf drops a packet larger than its burst, counting every segment's headers", "[qdisc]") {
  QdiscBench bench(tbf(3028, 100000));
  CHECK(bench->largest_packet() == 3028);
  // 66 bytes of headers and two segments of 1448 go out as two frames of 1514.
  bench.offer('a', 1, Packet{.length = 2963, .segments = 2, .tcp = true});
  bench.offer('a', 1, Packet{.length = 2962, .segments = 2, .tcp = true});
  bench.offer('a', 1, 100);
  CHECK(bench.dropped() == Numbers{1});
  CHECK(bench.drain() == Numbers{2});
  CHECK(bench.watchdog_us() == 100);
}

TEST_CASE("the largest burst at the lowest rate does not overflow the clock", "[qdisc]") {
  QdiscConfig config = tbf(INT32_MAX, 10000);
  config.rate = {1e3};
  QdiscBench bench(config);
  bench.offer('a', 3);
  CHECK(bench.drain() == Numbers{1, 2, 3});
}

}  // namespace nicsim::test
