#include <map>

#include "harness.hpp"
#include "nicsim/embedded_host.hpp"

namespace nicsim::test {
namespace {

using namespace std::chrono_literals;
using Frame = EmbeddedHost::Frame;
using Protocol = EmbeddedHost::Protocol;
using Token = EmbeddedHost::Token;
using Times = std::map<Token, double>;  ///< In microseconds.

constexpr EmbeddedHost::Port kPort{.speed = {10e9}};

/// With the tuple that a scenario's first stream gives this flow.
Frame datagram(Token token, int payload, unsigned flow = 0) {
  return {.token = token,
          .length = payload + 42,
          .payload = payload,
          .protocol = Protocol::udp,
          .source = {10, 0, 0, static_cast<std::uint8_t>(1 + flow)},
          .destination = {198, 18, 0, 1},
          .source_port = static_cast<std::uint16_t>(32768 + (flow * 7919 % 28232)),
          .destination_port = 5001};
}

Frame segment(Token token, std::uint32_t seq, int payload) {
  Frame frame = datagram(token, payload);
  frame.protocol = Protocol::tcp;
  frame.length = payload + 66;
  frame.seq = seq;
  return frame;
}

/// The least that a simulator must be. Its wire takes 1 us a frame.
struct Simulator final : EmbeddedHost::Outside {
  explicit Simulator(const Scenario& scenario, std::size_t ports = 1, Mode mode = Mode::fast)
      : host(scenario, std::vector(ports, kPort), *this, mode) {}

  void note(Times& times, Token token) const {
    CHECK(times.emplace(token, to_us(host.now() - Time{})).second);
  }
  void on_protocol(Token frame) override {
    note(handed_up, frame);
    protocol(frame);
  }
  void on_read(Token data) override {
    note(read, data);
    app(data);
  }
  void on_written(Token data) override {
    note(written, data);
    protocol(data);
  }
  void on_transmit(Token frame) override {
    note(sent, frame);
    wire_free = host.now() + 1us;
  }
  void on_drop(Token token, std::string_view place) override {
    note(dropped, token);
    places[token] = place;
  }

  /// Steps from deadline to deadline, and stops short of `until`.
  void run(Time until = kNever) {
    for (Time next; (next = std::min(host.next_deadline(), wire_free)) < until;) {
      if (next == wire_free) host.transmitted(std::exchange(wire_free, kNever), out_port);
      host.advance_to(next);
    }
  }
  double figure(std::string_view key) const { return host.result().number(key); }

  std::function<void(Token)> protocol = [](Token /*frame*/) {};
  std::function<void(Token)> app = [](Token /*data*/) {};
  Times handed_up, read, written, sent, dropped;
  std::map<Token, std::string_view> places;
  Time wire_free = kNever;
  int out_port = 0;
  EmbeddedHost host;
};

}  // namespace

TEST_CASE("an embedded host gives each datagram the fate that it has standalone") {
  const std::string settings = GENERATE(
      as<std::string>{}, "traffic.rate=20kpps", "traffic.rate=300kpps nic.rx_usecs=50 app.batch=8",
      "traffic.rate=10Mpps nic.rx_ring=128 duration=1ms", "traffic.rate=400kpps app.work=5us",
      "traffic.rate=900kpps nic.queues=2 cpu.cores=4 app.cpus=[2,3] app.reuseport=true",
      "traffic.rate=600kpps cpu.cores=4 kernel.rps_cpus=[1,2] app.wait=epoll");
  const Mode mode = GENERATE(Mode::fast, Mode::plain);
  CAPTURE(settings);
  const Scenario scenario = scenario_of(
      "profile=generic duration=3ms traffic.pattern=poisson traffic.flows=8 traffic.payload=100 " +
      settings);
  Simulation standalone(scenario.with("traffic.count", 1500));
  std::map<std::int64_t, Fate> fates;
  standalone.on_output([&](const Fate& fate) { fates[fate.sequence] = fate; });
  standalone.advance_to(Time{1s});
  REQUIRE(fates.size() == 1500);

  Simulator outside(scenario, 1, mode);
  const int socket = outside.host.open(Protocol::udp);
  outside.host.bind(socket, 5001);
  outside.protocol = [&](Token frame) { outside.host.deliver(socket, 100, frame); };
  for (const auto& [number, fate] : fates) {
    outside.run(fate.start);
    outside.host.arrive(fate.start, datagram(number, 100, fate.flow));
  }
  outside.run();

  int same = 0;
  for (const auto& [number, fate] : fates) {
    Times& times = fate.dropped_at.empty() ? outside.read : outside.dropped;
    same += static_cast<int>(times[number] == to_us(fate.end - Time{}) &&
                             outside.places[number] == fate.dropped_at);
  }
  CHECK(same == 1500);
  CHECK(outside.host.result().at("fingerprint") == standalone.result().at("fingerprint"));
}

TEST_CASE("one segment may release more of a stream than an int can count") {
  Simulator outside(scenario_of("costs.copy=0.001ns"));
  const int socket = outside.host.open(Protocol::tcp);
  outside.protocol = [&](Token /*frame*/) {
    for (const Token data : {2, 3, 4}) outside.host.deliver(socket, 1 << 30, data);
  };
  outside.host.arrive(Time{}, segment(1, 0, 100));
  outside.run();
  // Each byte takes a picosecond to copy.
  CHECK(outside.read.at(4) == Approx(3 * 1073.741824));
}

TEST_CASE("an embedded echo pays for its read, its work and its send, once each") {
  Simulator outside(
      scenario_of("app.kind=echo app.work=10us costs.ip_rx=1us costs.recv=2us costs.udp_tx=4us"));
  const int socket = outside.host.open(Protocol::udp);
  outside.protocol = [&](Token frame) { outside.host.deliver(socket, 100, frame + 1); };
  outside.app = [&](Token data) { outside.host.send_datagram({}, socket, datagram(data + 1, 9)); };
  outside.host.arrive(Time{100us}, datagram(1, 100));
  outside.run();
  CHECK(outside.handed_up == Times{{1, 101}});
  CHECK(outside.read == Times{{2, 103}});
  CHECK(outside.sent == Times{{3, 117}});
  CHECK(outside.figure("streams.rx.latency_us.max") == exactly(3));
  CHECK(outside.figure("streams.tx.latency_us.max") == exactly(15));
  CHECK(outside.figure("packets.in_flight") == 0);
}

TEST_CASE(
    "merged segments reach the outside's TCP one by one, and its ACK leaves from the softirq") {
  Simulator outside(scenario_of(
      "nic.rx_usecs=20 costs.tcp_rx=3us costs.tcp_ack=1us costs.recv=2us costs.timer=50us"));
  const int socket = outside.host.open(Protocol::tcp);
  outside.protocol = [&](Token frame) {
    outside.host.deliver(socket, 1000, frame);
    if (frame == 2) outside.host.send({}, segment(10, 0, 0));
  };
  for (int i = 0; i < 3; ++i) outside.host.arrive(Time{i * 1us}, segment(i, i * 1000, 1000));
  outside.run();
  CHECK(outside.figure("counters.gro_merged") == 2);
  CHECK(outside.handed_up == Times{{0, 23}, {1, 23}, {2, 23}});
  CHECK(outside.sent == Times{{10, 24}});
  CHECK(outside.read == Times{{0, 25}, {1, 25}, {2, 25}});

  SECTION("a retransmission needs a timer's interrupt") {
    outside.host.send(Time{1ms}, segment(11, 0, 0));
    CHECK(outside.host.next_deadline() == Time{1ms});
    outside.run();
    CHECK(outside.sent[11] == exactly(1051));
  }
}

TEST_CASE("a write's segments cross the stack as one, and leave as the outside cut them") {
  const bool offload = GENERATE(true, false);
  const std::string off = offload ? "" : " nic.tso=false nic.gso=false";
  Simulator outside(scenario_of("costs.copy=1ns costs.tcp_tx=5us" + off));
  const int socket = outside.host.open(Protocol::tcp);
  outside.protocol = [&](Token /*data*/) {
    for (int i = 0; i < 3; ++i) outside.host.send({}, segment(i, i * 500, i < 2 ? 500 : 200));
  };
  outside.host.write(Time{10us}, socket, 2000, 7);
  outside.run();
  CHECK(outside.written == Times{{7, 12}});
  CHECK(outside.sent ==
        (offload ? Times{{0, 17}, {1, 18}, {2, 19}} : Times{{0, 17}, {1, 22}, {2, 27}}));
  CHECK(outside.figure("packets.delivered") == 3);
}

TEST_CASE("a frame in transit is forwarded to a port whose qdisc overflows") {
  Simulator outside(
      scenario_of("costs.ip_forward=100ns costs.udp_tx=9us nic.txqueuelen=10 nic.tx_ring=64"), 2);
  outside.out_port = 1;
  outside.protocol = [&](Token token) {
    Frame frame = datagram(token, 1000);
    frame.port = 1;
    outside.host.send({}, frame);
  };
  for (int i = 0; i < 200; ++i) {
    Frame frame = datagram(i, 1000);
    frame.transit = true;
    outside.host.arrive(Time{i * 200ns}, frame);
  }
  outside.run();
  CHECK(outside.sent[0] == exactly(0.1));
  CHECK(outside.sent[1] == exactly(1.1));
  CHECK(outside.sent.size() + outside.dropped.size() == 200);
  REQUIRE(outside.dropped.size() > 50);
  CHECK(outside.places.begin()->second == "qdisc");
  CHECK(outside.figure("counters.IpForwDatagrams") == 200);
}

TEST_CASE("an embedded host that holds nothing needs no waking, even while it spins") {
  Simulator outside(scenario_of("app.wait=spin cpu.stall=10us cpu.stall_every=100us"));
  CHECK(outside.host.next_deadline() == kNever);
  outside.host.arrive(Time{1050us}, datagram(1, 100));
  outside.run();
  CHECK(outside.handed_up == Times{{1, 1050}});
  CHECK(outside.host.next_deadline() == kNever);
}

TEST_CASE("an embedded host's deadlines pass over a send's steps, but not over its first bit") {
  Simulator outside(scenario_of(
      "nic.tx_latency=5us costs.syscall=1us costs.send=1us costs.udp_tx=1us costs.doorbell=1us"));
  outside.host.send_datagram(Time{1ms}, outside.host.open(Protocol::udp), datagram(1, 100));
  CHECK(outside.host.next_deadline() == Time{1005us});
  outside.host.advance_to(Time{1005us});
  CHECK(outside.host.next_deadline() == Time{1009us});
  outside.run();
  CHECK(outside.sent == Times{{1, 1009}});
}

TEST_CASE("an embedded host refuses bad input and goes on") {
  using Catch::Contains;
  Simulator outside(scenario_of(""));
  EmbeddedHost& host = outside.host;
  const int udp = host.open(Protocol::udp);
  host.arrive(Time{5us}, datagram(1, 100));
  Frame elsewhere = datagram(2, 100);
  elsewhere.port = 1;
  CHECK_THROWS_WITH(host.arrive(Time{4us}, datagram(2, 100)), Contains("earlier call"));
  CHECK_THROWS_WITH(host.arrive(Time{9us}, elsewhere), Contains("no such port"));
  CHECK_THROWS_WITH(host.send(Time{9us}, datagram(2, 1473)), Contains("too long"));
  CHECK_THROWS_WITH(host.write(Time{9us}, udp, 1, 2), Contains("must be TCP"));
  CHECK_THROWS_WITH(host.bind(udp + 1, 80), Contains("no such socket"));
  CHECK_THROWS_WITH(host.deliver(udp, 1, 2), Contains("only from on_protocol"));
  CHECK_THROWS_WITH(host.transmitted(Time{9us}, 0), Contains("no frame"));
  CHECK_THROWS_WITH(host.open(Protocol::tcp, "web"), Contains("no app called \"web\""));
  CHECK_THROWS_WITH(Simulator(scenario_of("app.socket=xdp_copy")), Contains("app.socket"));
  CHECK_THROWS_WITH(Simulator(scenario_of("", "[[nic]]\nname = 'a'\n[[nic]]\nname = 'b'"), 3),
                    Contains("3 ports"));
  outside.protocol = [&](Token /*frame*/) {
    CHECK_THROWS_WITH(host.advance_to(Time{1s}), Contains("callback"));
  };
  outside.run();
  CHECK(outside.handed_up == Times{{1, 5}});
}

TEST_CASE("An embedded host cannot choose its duration") {
  CHECK_THROWS_WITH(Simulator(scenario_of("duration=auto")), Catch::Contains("keeps the clock"));
}

}  // namespace nicsim::test
