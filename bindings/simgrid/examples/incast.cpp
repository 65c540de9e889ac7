// An S4U program: eight hosts each send a megabyte to a ninth, whose link they share.
#include <iostream>
#include <nicsim/simgrid.hpp>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>

namespace s4u = simgrid::s4u;

int main(int argc, char** argv) {
  constexpr int kSenders = 8;
  const s4u::Engine engine(&argc, argv);
  nicsim::create_simgrid_cluster(nicsim::Scenario::load("cluster-node"), kSenders + 1);

  for (int i = 1; i <= kSenders; ++i) {
    s4u::Host* sender = engine.host_by_name("host-" + std::to_string(i));
    s4u::Actor::create("sender", sender, [sender] {
      s4u::Comm::sendto(sender, s4u::Host::by_name("host-0"), 1'000'000);
    });
  }
  engine.run();
  std::cout << "all arrived after " << s4u::Engine::get_clock() * 1e3 << " ms\n";
}
