// The ways in which a sink or an echo waits, reads and replies.
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

/// Frames arrive at 101 and 201 us.
Outcome two_frames(const std::string& settings) {
  return slow_link(
      "traffic.start=100us traffic.rate=10kpps traffic.count=2 costs.syscall=1us costs.recv=2us "
      "costs.epoll=4us costs.context_switch=8us costs.irq=16us " +
      settings);
}

}  // namespace

TEST_CASE("Each way to wait pays its own costs, as a sink and as an echo", "[app]") {
  const auto [way, sink_us] = GENERATE(table<std::string, double>({
      // The interrupt, the switch and the read. The call was entered before the frame came.
      {"app.wait=block", 16 + 8 + 2},
      // The read is a second call.
      {"app.wait=epoll", 16 + 8 + 4 + 1 + 2},
      // Failed calls of 1 us follow each other, and one ends just as the frame is queued.
      {"app.wait=spin", 16 + 2},
      // The reader polls the ring while the other CPU is still in the handler.
      {"app.busy_poll=1000", 2},
      {"app.busy_poll=1000 app.wait=epoll", 4 + 1 + 2},
      {"app.busy_poll=1000 app.wait=spin", 2},
      // It has given up and gone to sleep by then.
      {"app.busy_poll=20", 16 + 8 + 2},
  }));
  INFO(way);
  CHECK(two_frames(way).latency_us(1) == exactly(sink_us));
  // An echo adds its work, the send call and the wire each way.
  CHECK(two_frames(way + " app.kind=echo app.work=5us").latency_us(1) ==
        exactly(sink_us + 5 + 1 + 2));
}

TEST_CASE("A spinner sees a frame at the end of its turn, and never idles", "[app]") {
  // Turns of 1 + 6 us start at 8. The frame is queued at 117, in the turn that ends at 120.
  const Outcome run = two_frames("app.wait=spin costs.spin=6us");
  CHECK(run.time_us(0) == exactly(120 + 2));
  CHECK(cpu_us(run, 1, "idle") == 0);
  CHECK(cpu_us(run, 1, "polling") == exactly(10'000 - 8 - (2 * 2)));
}

TEST_CASE("Busy polling has a time limit, and leaves interrupts on", "[app]") {
  const Outcome run = two_frames("app.busy_poll=1000");
  CHECK(run["counters.BusyPollRxPackets"] == 2);
  CHECK(run["counters.interrupts"] == 2);
  // From the calls at 9 and 104 us until each frame, and then for the whole limit.
  CHECK(cpu_us(run, 1, "polling") == exactly((101 - 9) + (201 - 104) + 1000));
}

TEST_CASE("A batch shares its call, and returns as one", "[app]") {
  const std::string eight = waiting(8) + "costs.syscall=1us costs.recv=2us ";
  CHECK(slow_link(eight).time_us(7) == exactly(101 + 2 + (7 * 3)));

  const Outcome batched = slow_link(eight + "app.batch=4");
  CHECK(batched.time_us(0) == exactly(101 + 8));
  CHECK(batched.time_us(7) == exactly(101 + 8 + 1 + 8));
}

TEST_CASE("A read copies the payload, and a sink's work comes after it", "[app]") {
  CHECK(slow_link("traffic.payload=1000 costs.copy=3ns app.work=50us").latency_us(0) == exactly(3));
}

TEST_CASE("A reply has the request's size unless the app says otherwise", "[app]") {
  // 102 bytes of payload are 168 on the wire, and take 2 us.
  CHECK(slow_link("app.kind=echo traffic.payload=102").latency_us(0) == exactly(2 + 2));
  CHECK(slow_link("app.kind=echo app.reply=102").latency_us(0) == exactly(1 + 2));
}

TEST_CASE("A TCP request and its response are one segment each", "[app]") {
  // 78 bytes of payload are 168 on the wire. A round trip is 2 + 1 + 3 + 8 + 4 + 2 = 20 us.
  const Outcome run = slow_link(
      "app.socket=tcp app.kind=echo traffic.pattern=closed_loop traffic.payload=78 "
      "traffic.count=500 costs.irq=1us costs.tcp_rx=3us app.work=8us costs.tcp_tx=4us");
  CHECK(run["latency_us.min"] == exactly(20));
  CHECK(run["latency_us.max"] == exactly(20));
  CHECK(run["transactions_per_s"] == Approx(50'000));
  CHECK(run["counters.rx_packets"] == 500);
  CHECK(run["counters.tx_packets"] == 500);
}

TEST_CASE("Work after the reply delays the next request, and not this one", "[app]") {
  const std::string echo =
      "app.kind=echo traffic.pattern=closed_loop link.delay=5us app.work=20us ";
  CHECK(ideal(echo + "app.work_after=8us")["latency_us.max"] ==
        exactly(ideal(echo)["latency_us.max"]));
  const Outcome busy = ideal(echo + "app.work_after=30us");
  CHECK(busy["transactions_per_s"] == Approx(1e6 / (20 + 30)).epsilon(0.01));
}

TEST_CASE("Work on waking is paid once for each sleep", "[app]") {
  const std::string ten = "app.work_on_waking=10us traffic.start=1ms traffic.count=10 ";
  CHECK(100 * ideal(ten + "traffic.rate=10kpps")["app_cpu_pct"] == exactly(100));
  CHECK(100 * ideal(ten + "traffic.rate=5Mpps")["app_cpu_pct"] == exactly(10));
  CHECK(ideal(ten + "traffic.rate=10kpps app.wait=spin")["cpus.1.user_pct"] == 0);
}

TEST_CASE("A connected UDP socket saves a lookup in each direction", "[app]") {
  const std::string echo =
      "app.kind=echo traffic.count=1 costs.send=3us costs.udp_rx=2us costs.route=1us ";
  const Outcome connected = ideal(echo + "app.connected=true");
  CHECK(ideal(echo).latency_us(0) - connected.latency_us(0) == exactly(2));
  CHECK_FALSE(connected.says("socket of its own"));
  CHECK(ideal(echo + "app.connected=true traffic.flows=2").says("socket of its own"));
}

}  // namespace nicsim::test
