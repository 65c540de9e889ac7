#include <algorithm>

#include "qdisc_bench.hpp"

namespace nicsim::test {
namespace {

/// Rates are in packets of 1000 bytes a second.
HtbClassConfig htb_class(int parent, double rate, double ceil) {
  HtbClassConfig c;
  c.parent_index = parent;
  c.rate = {rate * 8000};
  c.ceil = {ceil * 8000};
  c.limit = 10000;
  return c;
}

/// What each of these leaves sends in a second when all of them always have packets.
std::vector<double> shares(const std::vector<HtbClassConfig>& classes,
                           const std::vector<int>& leaves) {
  QdiscBench bench(qdisc_config(QdiscKind::htb), classes);
  for (char name = 'a'; const int leaf : leaves) {
    bench.flow(name).htb_class = leaf;
    bench.offer(name++, 10000);
  }
  std::vector<double> sent(leaves.size());
  for (const char name : bench.order_until(1s)) ++sent[name - 'a'];
  return sent;
}

/// The buckets start full, and a turn is several packets.
auto about(const std::vector<double>& packets) {
  auto matcher = Catch::Approx(packets);
  return matcher.margin(8);
}

}  // namespace

TEST_CASE("htb sends while its bucket is not in debt", "[qdisc]") {
  QdiscConfig config = qdisc_config(QdiscKind::htb);
  config.rate = {8e6};
  config.limit = 4;
  QdiscBench bench(config);
  bench.offer('a', 5);
  CHECK(bench.dropped() == Numbers{5});
  // Unlike tbf it overdraws: 1600 bytes pay for two packets, and leave a debt of 400.
  CHECK(bench.drain() == Numbers{1, 2});
  CHECK(bench.watchdog_us() == 400);
  CHECK(bench.drain(400us) == Numbers{3});
  CHECK(bench.watchdog_us() == 1400);
  CHECK(bench.drain(1400us) == Numbers{4});
  CHECK(bench->empty());
  CHECK(bench->watchdog() == kNever);
}

TEST_CASE("a stream without a class is not shaped, and goes first", "[qdisc]") {
  const std::vector classes{htb_class(-1, 1000, 1000)};
  QdiscBench bench(qdisc_config(QdiscKind::htb), classes);
  bench.flow('a').htb_class = 0;
  bench.offer('a', 3);
  bench.offer('b', 1001);
  CHECK(bench.dropped() == Numbers{1004});
  CHECK(bench.order() == std::string(1000, 'b') + "aa");
}

TEST_CASE("a class without a parent cannot borrow", "[qdisc]") {
  CHECK_THAT(shares({htb_class(-1, 1000, 5000)}, {0}), about({1000}));
}

TEST_CASE("htb lends what its leaves' rates leave over", "[qdisc]") {
  std::vector classes{htb_class(-1, 1000, 1000), htb_class(0, 100, 1000), htb_class(0, 300, 1000)};
  classes[1].quantum = classes[2].quantum = 1000;

  SECTION("all of it to a leaf that is alone") { CHECK_THAT(shares(classes, {1}), about({1000})); }
  SECTION("evenly between equal quanta") { CHECK_THAT(shares(classes, {1, 2}), about({400, 600})); }
  SECTION("in proportion to unequal ones") {
    classes[1].quantum = 2000;
    CHECK_THAT(shares(classes, {1, 2}), about({500, 500}));
  }
  SECTION("to the lowest prio first") {
    classes[2].prio = 1;
    CHECK_THAT(shares(classes, {1, 2}), about({700, 300}));
  }
  SECTION("but never beyond a ceil") {
    classes[2].prio = 1;
    classes[1].ceil = {200 * 8000};
    CHECK_THAT(shares(classes, {1, 2}), about({200, 800}));
  }
}

TEST_CASE("htb's default quantum is the rate over r2q", "[qdisc]") {
  // 10 and 30 kB a second give quanta of 1000 and 3000 bytes, so 960 packets are split 1:3.
  const std::vector classes{htb_class(-1, 1000, 1000), htb_class(0, 10, 1000),
                            htb_class(0, 30, 1000)};
  CHECK_THAT(shares(classes, {1, 2}), about({250, 750}));
}

TEST_CASE("a parent does not hold its leaves below their own rates", "[qdisc]") {
  const std::vector classes{htb_class(-1, 100, 100), htb_class(0, 300, 300),
                            htb_class(0, 200, 200)};
  CHECK_THAT(shares(classes, {1, 2}), about({300, 200}));
}

TEST_CASE("a leaf borrows from the nearest ancestor first", "[qdisc]") {
  // Leaves 3 and 4 are below 1, which is assured 600; leaf 2 is directly below the root.
  std::vector classes{htb_class(-1, 1000, 1000), htb_class(0, 600, 1000), htb_class(0, 100, 1000),
                      htb_class(1, 100, 1000), htb_class(1, 100, 1000)};
  for (HtbClassConfig& c : classes) c.quantum = 1000;

  SECTION("and the root's 300 go to the three leaves alike") {
    CHECK_THAT(shares(classes, {2, 3, 4}), about({200, 400, 400}));
  }
  SECTION("and an inner class's ceil caps its leaves together") {
    classes[1].ceil = classes[1].rate;
    CHECK_THAT(shares(classes, {2, 3, 4}), about({400, 300, 300}));
  }
}

}  // namespace nicsim::test
