// What the model's parts can do together that no scenario asks for yet.
#include "harness.hpp"
#include "host/world.hpp"
#include "kernel/veth.hpp"

namespace nicsim::test {
namespace {

/// A host with a NIC, and a veth pair to a second namespace that has the app.
struct ContainerHost {
  explicit ContainerHost(const std::string& settings, AppKind kind)
      : outer(scenario_of(settings).config()),
        inner(scenario_of(settings + " nic.driver=veth").config().host),
        ledger(outer.traffic, Time{}),
        link(ledger, outer.host.nics[0], 0s) {
    outer.host.nics.push_back(inner.nics[0]);
    outer.host.apps.clear();
    inner.apps[0].kind = kind;
    host = std::make_unique<Host>(
        engine, ledger, Node::Plan{outer.host, {}, {Cable{link.to_host, link.to_peer, 0}, {}}},
        true);
    pod = &host->add_node({inner, {0, "pod."}, {std::nullopt}});
    Veth::pair(host->root().netns.device(kVeth), pod->netns.device(0));
  }

  /// The root namespace routes the flow to the pod, and what comes back to the NIC.
  void run(const Journey& journey) {
    Stream stream(outer, 0, {}, [&](Flow& flow) {
      flow.journey = journey;
      host->root().adopt(flow, {.device = kNic, .out = kVeth, .action = Action::ip_forward});
      pod->adopt(flow, {.app = 0});
      host->root().adopt(flow, {.device = kVeth, .out = kNic, .action = Action::ip_forward});
    });
    stream.flow(0);
    link.to_host.add_open_loop(stream);
    engine.run_until(Time{1ms});
  }

  static constexpr int kNic = 0;
  static constexpr int kVeth = 1;
  Config outer;
  HostConfig inner;
  Engine engine{Mode::fast};
  Ledger ledger;
  Link link;
  std::unique_ptr<Host> host;
  Node* pod = nullptr;
};

/// One message for a sink on the last of three CPUs.
struct OneMessage {
  explicit OneMessage(const std::string& settings, Mode mode = Mode::fast)
      : world(scenario_of("cpu.cores=3 traffic.count=1 " + settings).config(), mode, {}) {}

  Cpu& cpu(int id) { return world.host().machine.cpu(id); }
  Thread& reader() { return world.host().root().apps()[0].worker(0).thread(); }
  double us(int id, CpuMode mode) { return to_us(cpu(id).times()[mode]); }
  double latency_us() const { return world.ledger.tally(0).mean_latency_us(); }

  World world;
};

}  // namespace

TEST_CASE("A packet crosses a NIC and both ends of a veth pair", "[path]") {
  const std::string costs =
      "traffic.count=1  costs.driver_rx=1us costs.ip_rx=2us "
      "costs.ip_forward=4us costs.driver_tx=8us costs.udp_rx=16us";
  const double forwarding = 1 + 2 + 4 + 8;
  const double receiving = 1 + 2 + 16;

  SECTION("to a socket") {
    ContainerHost machine(costs, AppKind::sink);
    machine.run({});
    CHECK(machine.ledger.tally(0).whole.delivered == 1);
    CHECK(machine.ledger.tally(0).mean_latency_us() == exactly(forwarding + receiving));
    CHECK(machine.host->machine.counters[Counter::rx_packets] == 2);
    CHECK(machine.host->machine.counters[Counter::forw_datagrams] == 1);
    CHECK(machine.ledger.packets_alive() == 0);
  }
  SECTION("and back out of the NIC") {
    ContainerHost machine(costs, AppKind::forward);
    machine.run({.exit = &machine.host->root().netns.device(ContainerHost::kNic)});
    CHECK(machine.ledger.tally(0).whole.delivered == 1);
    const double on_the_wire = 0.0672;
    CHECK(machine.ledger.tally(0).mean_latency_us() ==
          exactly(forwarding + receiving + 8 + forwarding + on_the_wire));
    CHECK(machine.host->machine.counters[Counter::forw_datagrams] == 2);
    CHECK(machine.ledger.packets_alive() == 0);
  }
}

TEST_CASE("A thread that is moved finishes its work on the other CPU", "[path]") {
  OneMessage run("app.work=100us costs.context_switch=5us traffic.start=20us",
                 GENERATE(Mode::fast, Mode::plain));
  run.world.advance_to(Time{55067ns});  // 30 us into the work.
  run.reader().move_to(run.cpu(1));
  run.world.advance_to(Time{1ms});
  CHECK(&run.reader().cpu() == &run.cpu(1));
  CHECK(run.us(2, CpuMode::user) == Approx(30).margin(0.001));
  CHECK(run.us(1, CpuMode::user) == Approx(70).margin(0.001));
  CHECK(run.us(1, CpuMode::kernel) == exactly(5));
}

TEST_CASE("A thread that is moved in its sleep wakes on the other CPU", "[path]") {
  OneMessage run("app.work=100us costs.ipi_send=3us traffic.start=20us");
  run.world.advance_to(Time{10us});
  run.reader().move_to(run.cpu(0));
  run.world.advance_to(Time{1ms});
  CHECK(run.us(0, CpuMode::user) == exactly(100));
  CHECK(run.us(2, CpuMode::user) == 0);
  CHECK(run.latency_us() == 0);  // It now shares the interrupt's CPU, and needs no IPI.
}

TEST_CASE("A cost takes its time at the clock that its CPU has when it begins", "[path]") {
  OneMessage run(
      "cpu.clock=2GHz costs.ip_rx=2000cycles+1us costs.recv=8000cycles app.work=20000cycles "
      "traffic.start=20us");
  run.world.advance_to(Time{10us});
  run.cpu(0).set_clock({1e9});
  run.world.advance_to(Time{25us});  // Half-way through the receive call.
  run.cpu(2).set_clock({4e9});
  run.world.advance_to(Time{1ms});
  CHECK(run.latency_us() == exactly((2 + 1) + 4));
  CHECK(run.us(2, CpuMode::user) == exactly(5));
}

}  // namespace nicsim::test
