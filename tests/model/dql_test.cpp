#include "qdisc/dql.hpp"

#include <catch2/catch.hpp>

namespace nicsim {
namespace {

using namespace std::chrono_literals;

/// Queues packets of 1000 bytes until the queue stops, as a backlogged qdisc does.
int fill(Dql& dql) {
  int bytes = 0;
  for (; dql.available() >= 0; bytes += 1000) dql.queued(1000);
  return bytes;
}

/// Brings the limit to 10000 at time zero, with nothing in flight.
Dql grown() {
  Dql dql;
  dql.queued(10000);
  dql.completed(10000, Time{});
  return dql;
}

}  // namespace

TEST_CASE("BQL starts at zero and lets one packet cross the limit", "[dql]") {
  Dql dql;
  CHECK(dql.limit() == 0);
  CHECK(fill(dql) == 1000);
  CHECK(dql.available() == -1000);
}

TEST_CASE("a ring that runs dry while stopped gains what it sent", "[dql]") {
  Dql dql;
  for (const int limit : {1000, 3000, 7000, 15000}) {
    dql.completed(fill(dql), Time{});
    CHECK(dql.limit() == limit);
  }
}

TEST_CASE("a ring that runs dry without having stopped gains nothing", "[dql]") {
  Dql dql = grown();
  dql.queued(10000);
  dql.completed(10000, Time{});
  CHECK(dql.limit() == 10000);
}

TEST_CASE("a ring that may have run dry before it was refilled gains too", "[dql]") {
  Dql dql = grown();
  CHECK(fill(dql) == 11000);
  dql.completed(8000, Time{});
  CHECK(dql.limit() == 10000);
  CHECK(fill(dql) == 8000);
  // All of the 3000 older bytes are done. It gains the 2000 newer ones and the 1000 it was over.
  dql.completed(5000, Time{});
  CHECK(dql.limit() == 13000);
  CHECK(dql.available() == 7000);
}

TEST_CASE("the limit falls by the least slack of a second", "[dql]") {
  Dql dql = grown();
  const auto clean = [&](int bytes, Duration at) {
    fill(dql);
    dql.completed(bytes, Time{at});
    return dql.limit();
  };
  // Slack is the limit, plus the 1000 bytes over it, less twice the cleaning.
  CHECK(clean(1000, 100ms) == 10000);
  CHECK(clean(3000, 200ms) == 10000);  // 5000
  CHECK(clean(1000, 1000ms) == 10000);
  CHECK(clean(1000, 1001ms) == 5000);
  // The next second starts there.
  CHECK(clean(1000, 2001ms) == 5000);
}

TEST_CASE("the part of the limit that the last packet took up is slack", "[dql]") {
  Dql dql = grown();
  dql.queued(9000);
  dql.queued(1500);
  dql.completed(4000, Time{});
  // 10000 + 500 - 2 x 6000 is no slack, but 1000 bytes of that packet were below the limit.
  dql.completed(6000, Time{2s});
  CHECK(dql.limit() == 9000);
}

TEST_CASE("a cleaning that frees nothing changes nothing", "[dql]") {
  Dql dql;
  fill(dql);
  dql.completed(0, Time{});
  dql.completed(1000, Time{});
  CHECK(dql.limit() == 1000);
}

}  // namespace nicsim
