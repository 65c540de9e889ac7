#include "qdisc_bench.hpp"

namespace nicsim::test {
namespace {

/// Dequeues a packet each millisecond, and returns the milliseconds at which CoDel dropped.
Numbers drop_times(QdiscBench& bench, std::chrono::milliseconds from,
                   std::chrono::milliseconds to) {
  Numbers times;
  for (auto now = from; now < to; ++now) {
    bench.dequeue(now);
    times.insert(times.end(), bench.dropped().size(), now.count());
  }
  return times;
}

}  // namespace

TEST_CASE("fq_codel shares bytes, not packets", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq_codel));
  bench.offer('a', 3, 1514);
  bench.offer('b', 6, 757);
  CHECK(bench.order() == "abbabbabb");
  CHECK(bench->empty());
}

TEST_CASE("fq_codel carries a deficit over to the next turn", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq_codel));
  bench.offer('a', 5);
  bench.offer('b', 5);
  // Turns begin with 1514, 1028 and 542 bytes.
  CHECK(bench.order() == "aabbaabbab");
}

TEST_CASE("a new flow goes first in fq_codel, but not twice running", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq_codel));
  bench.offer('a', 10);
  CHECK(bench.order(0s, 3) == "aaa");
  bench.offer('b', 1, 100);
  CHECK(bench.order(0s, 1) == "b");
  // This finds b empty and puts it behind a, which has 28 bytes of its turn left.
  CHECK(bench.order(0s, 1) == "a");
  bench.offer('c', 1, 100);
  bench.offer('b', 1, 100);
  CHECK(bench.order(0s, 3) == "cba");
}

TEST_CASE("flows whose hashes share their high bits share a queue", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq_codel));
  bench.flow('b').hash = bench.flow('a').hash + (1 << 22) - 1;
  bench.offer('a', 3, 1514);
  bench.offer('b', 3, 1514);
  CHECK(bench.order() == "aaabbb");
}

TEST_CASE("fq_codel overflows from the head of the fattest flow", "[qdisc]") {
  QdiscConfig config = qdisc_config(QdiscKind::fq_codel);
  Numbers expected{7, 8};
  SECTION("half of its bytes, past the packet limit") { config.limit = 10; }
  SECTION("or past the memory limit") { config.memory_limit = std::int64_t{10} * 2304; }
  SECTION("but no more than a batch") {
    config.limit = 10;
    config.drop_batch = 1;
    expected = {7};
  }
  QdiscBench bench(config);
  bench.offer('a', 6, 100);
  bench.offer('b', 4, 1000);
  CHECK(bench.dropped().empty());
  bench.offer('a', 1, 100);
  CHECK(bench.dropped() == expected);
}

TEST_CASE("CoDel waits for an interval and then drops ever faster", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq_codel));
  bench.offer('a', 1000);
  // The delay reaches the target at 5 ms, so 106 ms is the first moment past the interval. Newton
  // steps from 1 give 0.5, 0.5625, 0.4878 and 0.4415 for 1/sqrt(2) to 1/sqrt(5), and the drops are
  // due at 206, 256, 312.25, 361.03 and 405.18 ms.
  CHECK(drop_times(bench, 0ms, 420ms) == Numbers{106, 206, 256, 313, 362, 406});
  bench.drain(420ms);

  SECTION("a queue that returns soon resumes at the earlier rate") {
    bench.offer('a', 1000, 1000, 500ms);
    // Five drops were added to the count, and one step from 0.4041 towards 1/sqrt(5) is 0.4412.
    CHECK(drop_times(bench, 500ms, 660ms) == Numbers{606, 651});
  }
  SECTION("one that returns after 16 intervals starts afresh") {
    bench.offer('a', 1000, 1000, 2000ms);
    CHECK(drop_times(bench, 2000ms, 2210ms) == Numbers{2106, 2206});
  }
}

TEST_CASE("drops at an overflow raise CoDel's count", "[qdisc]") {
  QdiscConfig config = qdisc_config(QdiscKind::fq_codel);
  config.limit = 1000;
  config.drop_batch = 2;
  QdiscBench bench(config);
  bench.offer('a', 1000);
  CHECK(drop_times(bench, 0ms, 210ms) == Numbers{106, 206});
  bench.offer('a', 213, 1000, 210ms);
  CHECK(bench.dropped().size() == 2);
  // The drop at 256 ms makes the count 5, not 3, and the step from 0.5 gives 0.4375, not 0.5625.
  CHECK(drop_times(bench, 210ms, 305ms) == Numbers{256, 300});
}

TEST_CASE("CoDel leaves a queue of one frame alone, however late", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq_codel));
  bench.offer('a', 1, 1514);
  for (auto now = 0ms; now < 1s; now += 20ms) {
    bench.offer('a', 1, 1514, now);
    REQUIRE(bench.dequeue(now + 20ms) != nullptr);
  }
  CHECK(bench.dropped().empty());
}

}  // namespace nicsim::test
