#include "qdisc_bench.hpp"

namespace nicsim::test {

TEST_CASE("noqueue has no qdisc", "[qdisc]") {
  CHECK(make_qdisc(qdisc_config(QdiscKind::noqueue), {}, NicConfig{}) == nullptr);
}

TEST_CASE("only a qdisc that never holds a lone packet can be bypassed", "[qdisc]") {
  using enum QdiscKind;
  const QdiscKind kind = GENERATE(pfifo, pfifo_fast, mq, fq_codel, fq, tbf, htb);
  QdiscConfig config = qdisc_config(kind);
  config.rate = {8e6};
  config.burst = config.limit = 2000;
  CHECK(QdiscBench(config)->can_bypass() == (kind != fq && kind != tbf && kind != htb));
}

TEST_CASE("pfifo keeps the order and drops at the tail", "[qdisc]") {
  QdiscConfig config = qdisc_config(QdiscKind::pfifo);
  config.limit = 3;
  QdiscBench bench(config);
  bench.flow('b').priority = 6;
  bench.offer('a', 2);
  bench.offer('b', 3);
  CHECK(bench.dropped() == Numbers{4, 5});
  CHECK_FALSE(bench->empty());
  CHECK(bench.drain() == Numbers{1, 2, 3});
  CHECK(bench->empty());
  CHECK(bench->watchdog() == kNever);
}

TEST_CASE("pfifo holds txqueuelen packets by default", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::pfifo));
  bench.offer('a', 1001);
  CHECK(bench.dropped() == Numbers{1001});
}

TEST_CASE("pfifo_fast serves the priomap's bands in strict order", "[qdisc]") {
  QdiscBench bench(qdisc_config(GENERATE(QdiscKind::pfifo_fast, QdiscKind::mq)));
  for (char name = 'a'; name <= 'p'; ++name) {
    bench.flow(name).priority = name - 'a';
    bench.offer(name, 1);
  }
  // Priorities 6 and 7; then 0, 4 and 8 to 15; then 1 to 3 and 5.
  CHECK(bench.order() == "ghaeijklmnopbcdf");
}

TEST_CASE("a full band of pfifo_fast leaves room in the others", "[qdisc]") {
  QdiscBench bench(qdisc_config(QdiscKind::pfifo_fast));
  bench.flow('b').priority = 6;
  bench.offer('a', 1001);
  bench.offer('b', 1001);
  CHECK(bench.dropped() == Numbers{1001, 2002});
  CHECK(bench.order() == std::string(1000, 'b') + std::string(1000, 'a'));
}

}  // namespace nicsim::test
