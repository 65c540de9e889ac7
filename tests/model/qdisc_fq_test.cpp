#include <algorithm>

#include "qdisc_bench.hpp"

namespace nicsim::test {
namespace {

/// A byte takes a microsecond.
QdiscConfig paced() {
  QdiscConfig config = qdisc_config(QdiscKind::fq);
  config.maxrate = {8e6};
  return config;
}

}  // namespace

TEST_CASE("fq holds 100 packets a flow beyond the 8 of its fast path", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq));
  bench.offer('a', 109);
  bench.offer('b', 101);
  CHECK(bench.dropped() == Numbers{109, 210});
  CHECK(bench.drain().size() == 208);
  CHECK(bench->empty());
}

TEST_CASE("fq's limit applies to each band", "[qdisc]") {
  QdiscConfig config = paced();
  config.limit = 3;
  QdiscBench bench(config);
  bench.flow('c').priority = 6;
  bench.offer('a', 2);
  bench.offer('b', 2);
  bench.offer('c', 4);
  CHECK(bench.dropped() == Numbers{4, 8});
}

TEST_CASE("a new flow gets ten frames from fq, and then two a turn", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::fq));
  bench.offer('z', 8);
  bench.offer('a', 14, 1514);
  bench.offer('b', 14, 1514);
  CHECK(bench.order() == "zzzzzzzzaaaaaaaaaabbbbbbbbbbaabbaabb");
}

TEST_CASE("fq tops up the credit of a flow that was idle for refill_delay", "[qdisc]") {
  const auto [pause, expected] =
      GENERATE(table<Duration, std::string>({{40ms, "abba"}, {41ms, "aabb"}}));
  QdiscBench bench(qdisc_config(QdiscKind::fq));
  bench.offer('z', 8);
  bench.offer('a', 9, 1514);
  bench.offer('c', 14, 1514);
  bench.drain();  // a is left with the credit for one frame.

  bench.offer('z', 8, 1000, pause);
  bench.offer('a', 2, 1514, pause);
  bench.offer('b', 2, 1514, pause);
  CHECK(bench.order(pause).substr(8) == expected);
}

TEST_CASE("fq's bands share the link 9:3:1", "[qdisc]") {
  QdiscConfig config = qdisc_config(QdiscKind::fq);
  config.flow_limit = 2000;
  QdiscBench bench(config);
  bench.flow('a').priority = 6;
  bench.flow('c').priority = 1;
  bench.offer('z', 8);
  for (const char name : {'a', 'b', 'c'}) bench.offer(name, 2000, 1024);
  bench.order(0s, 8);
  // A round is 13 times 64 KiB.
  const std::string round = bench.order(0s, std::size_t{13} * 64);
  CHECK(std::ranges::count(round, 'a') == 9 * 64);
  CHECK(std::ranges::count(round, 'b') == 3 * 64);
  CHECK(std::ranges::count(round, 'c') == 64);
}

TEST_CASE("fq paces a quantum at a time, and makes up for a late timer", "[qdisc]") {
  QdiscBench bench(paced());
  bench.offer('a', 20, 1514);
  CHECK(bench.drain().size() == 10);
  CHECK(bench.watchdog_us() == 3028 + 10);
  CHECK(bench.drain(3027us).empty());
  CHECK(bench.drain(3038us) == Numbers{11, 12});
  CHECK(bench.watchdog_us() == (2 * 3028) + 10);

  // Another flow need not wait for it.
  bench.offer('b', 1, 1514, 4ms);
  CHECK(bench.order(4ms) == "b");

  // However late, it makes up only half of the next wait.
  CHECK(bench.drain(100ms) == Numbers{13, 14});
  CHECK(bench.watchdog_us() == 100'000 + 1514 + 10);
}

TEST_CASE("fq paces TCP and slow flows packet by packet", "[qdisc]") {
  QdiscConfig config = paced();
  const bool tcp = GENERATE(true, false);
  if (!tcp) config.maxrate = {400e3};
  QdiscBench bench(config);
  bench.offer('a', 3, Packet{.length = 1000, .tcp = tcp});
  CHECK(bench.drain() == Numbers{1});
  CHECK(bench.watchdog_us() == (tcp ? 1010 : 20'010));
}

TEST_CASE("forwarded flows share a queue of fq if their hashes' low bits agree", "[qdisc]") {
  QdiscBench bench(paced());
  const Packet forwarded{.length = 1000, .forwarded = true};
  bench.offer('a', 100, forwarded);
  bench.offer('b', 1, forwarded);
  CHECK(bench.dropped() == Numbers{101});
}

}  // namespace nicsim::test
