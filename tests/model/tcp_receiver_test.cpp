// A receiver, segment by segment. Each segment takes twice its size in memory.
#include "tcp_bench.hpp"

namespace nicsim::test {
namespace {

/// Uses up the quick ACKs of a new connection.
void receive_sixteen(TcpBench& tcp) {
  for (int segment = 0; segment < 16; ++segment) {
    REQUIRE(tcp.arrive(segment));
    tcp.read(1);
  }
}

}  // namespace

TEST_CASE("After its first ACKs, a receiver sends one for every second segment", "[tcp]") {
  TcpBench tcp;
  receive_sixteen(tcp);
  CHECK_FALSE(tcp.arrive(16));
  // Two unread segments would make the window smaller, so the ACK waits for the reader.
  CHECK_FALSE(tcp.arrive(17));
  tcp.read(2);
  CHECK(tcp.packets.back().ack == 18'000);
  CHECK_FALSE(tcp.arrive(18));
  tcp.next_timer();
  CHECK(tcp.now_ms() == 40);
  CHECK(tcp.packets.back().ack == 19'000);
}

TEST_CASE("SACK blocks come newest first, and data is read in order", "[tcp]") {
  TcpBench tcp;
  const auto sacks = [&](int segment) { return TcpBench::blocks_of(tcp.arrive(segment).value()); };
  CHECK(sacks(1) == Blocks{{1, 2}});
  CHECK(sacks(3) == Blocks{{3, 4}, {1, 2}});
  CHECK(sacks(5) == Blocks{{5, 6}, {3, 4}, {1, 2}});
  CHECK(tcp.readable.empty());
  CHECK(sacks(0) == Blocks{{5, 6}, {3, 4}});
  CHECK(sacks(4) == Blocks{{3, 6}});
  CHECK(sacks(2).empty());
  CHECK(tcp.packets.back().ack == 6000);
  CHECK(tcp.readable == Segments{0, 1, 2, 3, 4, 5});
  CHECK(tcp.count(Counter::tcp_ofo_queue) == 4);
}

TEST_CASE("A duplicate is reported by D-SACK, and is not read twice", "[tcp]") {
  TcpBench tcp;
  tcp.arrive(0);
  tcp.arrive(2);
  const Packet old = tcp.arrive(0).value();
  CHECK(old.dsack);
  CHECK(TcpBench::blocks_of(old) == Blocks{{0, 1}, {2, 3}});
  const Packet early = tcp.arrive(2).value();
  CHECK(early.dsack);
  CHECK(TcpBench::blocks_of(early) == Blocks{{2, 3}, {2, 3}});
  tcp.arrive(1);
  CHECK(tcp.readable == Segments{0, 1, 2});
}

TEST_CASE("After three ACKs about a hole, the rest are gathered for a millisecond", "[tcp]") {
  TcpBench tcp;
  receive_sixteen(tcp);
  for (const int segment : {17, 18, 19}) CHECK(tcp.arrive(segment));
  for (const int segment : {20, 21, 22}) CHECK_FALSE(tcp.arrive(segment));
  tcp.next_timer();
  CHECK(tcp.now() == Time{1100us});
  CHECK(TcpBench::blocks_of(tcp.packets.back()) == Blocks{{17, 23}});
}

TEST_CASE("Unread data closes the window, which opens again once it has doubled", "[tcp]") {
  TcpBench tcp(
      [](KernelConfig& /*kernel*/, TcpOptions& options) { options.rcvbuf = {20'000, 20'000}; });
  for (int segment = 0; segment < 10; ++segment) tcp.arrive(segment);
  tcp.next_timer();
  CHECK(tcp.packets.back().ack == 10'000);
  CHECK(tcp.packets.back().window_end == 10'000);
  CHECK(tcp.count(Counter::tcp_to_zero_window) == 1);
  tcp.read(2);
  CHECK(tcp.packets.back().window_end == 12'000);
  tcp.read(1);
  CHECK(tcp.packets.back().window_end == 12'000);
  tcp.read(1);
  CHECK(tcp.packets.back().window_end == 14'000);
}

TEST_CASE("A mark is echoed until the sender answers, but by DCTCP only for itself", "[tcp]") {
  const bool dctcp = GENERATE(false, true);
  TcpBench tcp([&](KernelConfig& kernel, TcpOptions& options) {
    if (dctcp) kernel.tcp_congestion_control = CongestionKind::dctcp;
    options.ecn = true;
  });
  CHECK_FALSE(tcp.arrive(0, Ecn::ect).value().ece);
  CHECK(tcp.arrive(1, Ecn::ce).value().ece);
  CHECK(tcp.arrive(2, Ecn::ect).value().ece == !dctcp);
}

}  // namespace nicsim::test
