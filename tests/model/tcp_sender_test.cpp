// A sender, segment by segment. The round trip is 100 ms, so the first timeout is 100 + 200 ms, and
// a timer expires one tick after its time.
#include <numeric>

#include "tcp_bench.hpp"

namespace nicsim::test {
namespace {

Segments run_of(int first, int count) {
  Segments segments(count);
  std::iota(segments.begin(), segments.end(), first);
  return segments;
}

/// Writes so much, and lets a round trip pass after the first ten segments have left.
void start(TcpBench& tcp, int segments) {
  REQUIRE(tcp.write(segments) == run_of(0, std::min(segments, 10)));
  tcp.set_time(100);
}

/// The first of ten is lost, and three SACKs have brought its repeat.
void lose_the_first(TcpBench& tcp) {
  start(tcp, 100);
  // The first two only make room for new data.
  REQUIRE(tcp.ack({0, {{1, 2}}}) == Segments{10});
  REQUIRE(tcp.ack({0, {{1, 3}}}) == Segments{11});
  REQUIRE(tcp.state().state == CaState::disorder);
  REQUIRE(tcp.ack({0, {{1, 4}}}) == Segments{0});
  REQUIRE(tcp.state().state == CaState::recovery);
}

}  // namespace

TEST_CASE("Slow start sends two segments for each that is acknowledged", "[tcp]") {
  TcpBench tcp;
  start(tcp, 100);
  CHECK(tcp.ack({2}) == run_of(10, 4));
  CHECK(tcp.ack({10}) == run_of(14, 16));
  CHECK(tcp.state().cwnd == 20);
}

TEST_CASE("A window that the app does not use does not grow", "[tcp]") {
  TcpBench tcp;
  start(tcp, 4);
  tcp.ack({4});
  CHECK(tcp.state().cwnd == 10);
}

TEST_CASE("Recovery sends one segment for every two delivered, and ends at half", "[tcp]") {
  TcpBench tcp;
  lose_the_first(tcp);
  CHECK(tcp.state().ssthresh == 5);
  // After n deliveries, 5n/10 rounded up may have left, the repeat among them.
  CHECK(tcp.ack({0, {{1, 5}}}).empty());
  CHECK(tcp.ack({0, {{1, 6}}}) == Segments{12});
  CHECK(tcp.ack({0, {{1, 7}}}).empty());
  CHECK(tcp.ack({0, {{1, 8}}}) == Segments{13});
  CHECK(tcp.ack({0, {{1, 9}}}).empty());
  CHECK(tcp.ack({0, {{1, 10}}}).empty());
  // Five are in flight, and from here each delivery sends one.
  tcp.set_time(200);
  CHECK(tcp.ack({0, {{1, 11}}}) == Segments{14});
  CHECK(tcp.ack({0, {{1, 12}}}) == Segments{15});
  CHECK(tcp.ack({12}) == Segments{16});
  CHECK(tcp.state().state == CaState::open);
  CHECK(tcp.state().cwnd == 5);
  CHECK(tcp.count(Counter::tcp_retrans_segs) == 1);
}

TEST_CASE("After a burst of losses, recovery climbs back no faster than slow start", "[tcp]") {
  TcpBench tcp;
  start(tcp, 100);
  // Seven are lost, and nothing is in flight. Three were delivered.
  CHECK(tcp.ack({0, {{7, 10}}}) == run_of(0, 3));
  tcp.set_time(200);
  // One more delivery, and one extra because it has moved the left edge.
  CHECK(tcp.ack({1, {{7, 10}}}) == run_of(3, 2));
}

TEST_CASE("RACK waits a quarter of a round trip for what may only be reordered", "[tcp]") {
  TcpBench tcp;
  start(tcp, 10);
  CHECK(tcp.ack({0, {{1, 2}}}).empty());
  SECTION("and then sends it again") {
    // Eight are still in flight, and the first repeat is always allowed.
    CHECK(tcp.next_timer() == Segments{0});
    CHECK(tcp.now_ms() == 100 + 25 + 2 + 1);
    CHECK(tcp.state().ssthresh == 5);
  }
  SECTION("and loses nothing if it comes") {
    tcp.set_time(120);
    CHECK(tcp.ack({10}).empty());
    CHECK(tcp.state().state == CaState::open);
    CHECK(tcp.state().ssthresh == kLargestCwnd);
  }
}

TEST_CASE("RACK finds a lost repeat without a timeout", "[tcp]") {
  TcpBench tcp;
  lose_the_first(tcp);
  tcp.set_time(101);
  CHECK(tcp.ack({0, {{1, 10}}}) == run_of(12, 2));
  // Segment 12 left after the repeat, and has arrived.
  tcp.set_time(201);
  CHECK(tcp.ack({0, {{1, 13}}}).front() == 0);
  CHECK(tcp.count(Counter::tcp_retrans_segs) == 2);
  CHECK(tcp.count(Counter::tcp_timeouts) == 0);
}

TEST_CASE("A lost tail is probed after two round trips", "[tcp]") {
  TcpBench tcp;
  start(tcp, 10);
  CHECK(tcp.ack({7}).empty());
  CHECK(tcp.next_timer() == Segments{9});
  CHECK(tcp.now_ms() == 100 + 200 + 2 + 1);
  CHECK(tcp.state().state == CaState::open);
  // Its SACK shows the two before it lost. The one delivery allows one repeat.
  tcp.set_time(403);
  CHECK(tcp.ack({7, {{9, 10}}}) == Segments{7});
  tcp.set_time(503);
  CHECK(tcp.ack({8, {{9, 10}}}) == Segments{8});
  CHECK(tcp.count(Counter::tcp_timeouts) == 0);
}

TEST_CASE("The probe is new data if there is any", "[tcp]") {
  TcpBench tcp;
  start(tcp, 100);
  CHECK(tcp.next_timer() == Segments{10});
  CHECK(tcp.count(Counter::tcp_retrans_segs) == 0);
}

TEST_CASE("A probe that repairs a loss halves the window, and a needless one does not", "[tcp]") {
  TcpBench tcp([](KernelConfig& kernel, TcpOptions& /*options*/) {
    kernel.tcp_slow_start_after_idle = false;
  });
  start(tcp, 10);
  tcp.ack({8});
  REQUIRE(tcp.state().cwnd == 18);
  REQUIRE(tcp.next_timer() == Segments{9});
  tcp.set_time(403);
  const bool needless = GENERATE(false, true);
  tcp.ack(needless ? TcpBench::Ack{10, {{9, 10}}, true} : TcpBench::Ack{10});
  REQUIRE(tcp.state().cwnd == 20);
  tcp.write(1);
  tcp.set_time(503);
  tcp.ack({11});
  CHECK(tcp.state().cwnd == (needless ? 20 : 10));
}

TEST_CASE("Timeouts double, and slow start follows from one segment", "[tcp]") {
  TcpBench tcp;
  start(tcp, 10);
  REQUIRE(tcp.next_timer() == Segments{9});
  REQUIRE(tcp.now_ms() == 203);
  CHECK(tcp.next_timer() == Segments{0});
  CHECK(tcp.now_ms() == 203 + 301);
  CHECK(tcp.state().cwnd == 1);
  CHECK(tcp.state().ssthresh == 5);
  CHECK(tcp.next_timer() == Segments{0});
  CHECK(tcp.now_ms() == 504 + 601);
  CHECK(tcp.state().ssthresh == 5);
  tcp.set_time(1205);
  CHECK(tcp.ack({1}) == run_of(1, 2));
  tcp.set_time(1305);
  CHECK(tcp.ack({3}) == run_of(3, 4));
  CHECK(tcp.count(Counter::tcp_timeouts) == 2);
}

TEST_CASE("A timeout is undone if the ACK echoes the first copy's timestamp", "[tcp]") {
  TcpBench tcp;
  start(tcp, 10);
  tcp.next_timer();
  REQUIRE(tcp.next_timer() == Segments{0});
  tcp.set_time(550);
  CHECK(tcp.ack({.next = 1, .echoes_ms = 0}).empty());
  CHECK(tcp.state().state == CaState::open);
  CHECK(tcp.state().cwnd == 10 + 1);
  CHECK(tcp.state().board.lost_out() == 0);
}

TEST_CASE("A recovery is undone if a D-SACK shows its repeat needless", "[tcp]") {
  TcpBench tcp;
  lose_the_first(tcp);
  tcp.ack({0, {{1, 10}}});
  tcp.set_time(200);
  tcp.ack({12});
  REQUIRE(tcp.state().cwnd == 5);
  tcp.ack({12, {{0, 1}}, true});
  CHECK(tcp.state().cwnd == 10);
  CHECK(tcp.state().ssthresh == kLargestCwnd);
}

TEST_CASE("An ECN echo halves the window once, and nothing is sent again", "[tcp]") {
  TcpBench tcp([](KernelConfig& /*kernel*/, TcpOptions& options) { options.ecn = true; });
  start(tcp, 100);
  CHECK(tcp.packets.back().ecn == Ecn::ect);
  CHECK(tcp.ack({.next = 2, .ece = true}) == Segments{10});
  CHECK(tcp.packets.back().cwr);
  CHECK(tcp.ack({.next = 4, .ece = true}) == Segments{11});
  CHECK_FALSE(tcp.packets.back().cwr);
  CHECK(tcp.state().ssthresh == 5);
  tcp.ack({11});
  CHECK(tcp.state().state == CaState::open);
  CHECK(tcp.count(Counter::tcp_retrans_segs) == 0);
}

TEST_CASE("What a qdisc refuses is not a repeat when it leaves", "[tcp]") {
  TcpBench tcp;
  tcp.write(10);
  tcp.endpoint().sender().on_refused(tcp.now(), tcp.packets.back());
  CHECK(tcp.state().state == CaState::cwr);
  tcp.set_time(100);
  CHECK(tcp.ack({2}) == Segments{9});
  CHECK(tcp.count(Counter::tcp_retrans_segs) == 0);
}

TEST_CASE("A closed window is probed at doubling intervals", "[tcp]") {
  TcpBench tcp(
      [](KernelConfig& /*kernel*/, TcpOptions& options) { options.first_window = 10'000; });
  start(tcp, 12);
  CHECK(tcp.ack({.next = 10, .window = 0}).empty());
  CHECK(tcp.endpoint().sender().limit(tcp.now()) == TcpLimit::rwnd);
  for (const int expected_ms : {100 + 301, 401 + 601}) {
    CHECK(tcp.next_timer().empty());
    CHECK(tcp.now_ms() == expected_ms);
    CHECK(tcp.packets.back().seq == 9999);
  }
  CHECK(tcp.ack({.next = 10, .window = 5}) == run_of(10, 2));
}

TEST_CASE("Nagle's algorithm allows one short segment in flight", "[tcp]") {
  TcpBench tcp([](KernelConfig& /*kernel*/, TcpOptions& options) { options.nodelay = false; });
  CHECK(tcp.write_bytes(600).size() == 1);
  CHECK(tcp.write_bytes(600).empty());
  // A full segment may go, and what is over waits.
  CHECK(tcp.write_bytes(600).size() == 1);
  CHECK(tcp.packets.back().payload == 1000);
  tcp.set_time(100);
  tcp.ack({1});
  CHECK(tcp.packets.back().payload == 200);
}

TEST_CASE("The window halves for each timeout of idleness, down to ten", "[tcp]") {
  const auto [idle_ms, restarts, cwnd] =
      GENERATE(std::tuple{250, true, 40}, std::tuple{350, true, 20}, std::tuple{5000, true, 10},
               std::tuple{5000, false, 40});
  TcpBench tcp([on = restarts](KernelConfig& kernel, TcpOptions& /*options*/) {
    kernel.tcp_slow_start_after_idle = on;
  });
  start(tcp, 30);
  tcp.ack({10});
  tcp.set_time(200);
  tcp.ack({30});
  tcp.set_time(100 + idle_ms);
  CHECK(tcp.write(100) == run_of(30, cwnd));
}

TEST_CASE("Packets are sized to a millisecond at the pacing rate, and at least two", "[tcp]") {
  const auto [rtt, segments] = GENERATE(std::pair{100ms, 2}, std::pair{6ms, 3}, std::pair{1ms, 5});
  TcpBench tcp([path = rtt](KernelConfig& /*kernel*/, TcpOptions& options) {
    options.size_goal = 64'000;
    options.path_rtt = path;
  });
  // At 6 ms the rate is 2 x 10 kB / 6 ms, which is 3255 bytes in 1/1024 s. Half of the window is
  // the most.
  tcp.write(100);
  CHECK(tcp.packets.front().segments == segments);
}

TEST_CASE("TCP's own timer spaces packets after the first ten", "[tcp]") {
  TcpBench tcp(
      [](KernelConfig& /*kernel*/, TcpOptions& options) { options.max_pacing_rate = 1e5; });
  CHECK(tcp.write(100) == run_of(0, 10));
  CHECK(tcp.next_timer().empty());
  tcp.set_time(100);
  // A segment takes 10 ms. The first is late, which makes up for half of the gap after it.
  CHECK(tcp.ack({10}) == Segments{10});
  CHECK(tcp.next_timer() == Segments{11});
  CHECK(tcp.now_ms() == 105);
  CHECK(tcp.next_timer() == Segments{12});
  CHECK(tcp.now_ms() == 115);
}

TEST_CASE("CUBIC cuts by 30%, and is back at its peak when its curve says", "[tcp]") {
  TcpBench tcp([](KernelConfig& kernel, TcpOptions& /*options*/) {
    kernel.tcp_congestion_control = CongestionKind::cubic;
  });
  tcp.write(100'000);
  const auto sent = [&] { return static_cast<int>(tcp.state().snd_nxt / TcpBench::kMss); };
  const auto round_trip = [&] {
    const int until = sent();
    tcp.set_time(tcp.now_ms() + 100);
    for (int next = tcp.state().snd_una / TcpBench::kMss; next < until;) tcp.ack({++next});
  };
  for (int i = 0; i < 5; ++i) round_trip();
  REQUIRE(tcp.state().cwnd == 320);
  const int lost = sent() - 320;
  tcp.set_time(600);
  tcp.ack({lost, {{lost + 1, lost + 320}}});
  CHECK(tcp.state().ssthresh == 224);
  tcp.set_time(700);
  tcp.ack({sent()});
  // The curve is 320 + 0.4 (t - K)^3, where K = (96 / 0.4)^(1/3) = 6.2 s.
  while (tcp.now_ms() < 700 + 3100) round_trip();
  CHECK(tcp.state().cwnd == Approx(320 - 12).margin(2));
  while (tcp.now_ms() < 700 + 6200) round_trip();
  CHECK(tcp.state().cwnd == Approx(320).margin(1));
  while (tcp.now_ms() < 700 + 12400) round_trip();
  CHECK(tcp.state().cwnd == Approx(320 + 96).margin(5));
}

TEST_CASE("HyStart leaves slow start when eight round trips are an eighth longer", "[tcp]") {
  const auto [rtt_ms, leaves] = GENERATE(std::pair{112, false}, std::pair{113, true});
  TcpBench tcp([](KernelConfig& kernel, TcpOptions& /*options*/) {
    kernel.tcp_congestion_control = CongestionKind::cubic;
  });
  start(tcp, 1000);
  tcp.ack({10});
  tcp.set_time(100 + rtt_ms);
  for (int next = 11; next <= 20; ++next) tcp.ack({next});
  CHECK(tcp.state().ssthresh == (leaves ? 28 : kLargestCwnd));
}

TEST_CASE("DCTCP cuts by half of the share that it has seen marked", "[tcp]") {
  TcpBench tcp([](KernelConfig& kernel, TcpOptions& options) {
    kernel.tcp_congestion_control = CongestionKind::dctcp;
    options.ecn = true;
  });
  start(tcp, 1000);
  for (const int next : {10, 30, 70}) {
    tcp.ack({next});
    tcp.set_time(tcp.now_ms() + 100);
  }
  // Three clean windows take alpha from 1 to (15/16)^3 = 0.824, and a marked one to 0.835.
  tcp.ack({.next = 150, .ece = true});
  CHECK(tcp.state().ssthresh == 80 - 33);
}

}  // namespace nicsim::test
