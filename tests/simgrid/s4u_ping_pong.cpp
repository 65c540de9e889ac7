// Times a ping-pong in S4U against nicsim's own, for one variant of the scenario cluster-node.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>

#include "nicsim/run.hpp"
#include "nicsim/simgrid.hpp"

namespace s4u = simgrid::s4u;

namespace {

/// The ends of the range, and sizes drawn without regard to those that the curve samples.
std::vector<std::int64_t> sizes() {
  std::vector<std::int64_t> drawn{1, 1 << 20};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 60; ++i) {
    drawn.push_back(std::llround(std::exp2(20.0 * random() / std::mt19937::max())));
  }
  return drawn;
}

}  // namespace

int main(int argc, char** argv) {
  const s4u::Engine engine(&argc, argv);
  if (argc != 2) return 2;
  const auto scenario = nicsim::Scenario::load("cluster-node").with("variant", argv[1]);
  nicsim::create_simgrid_cluster(scenario, 2);
  s4u::Host* near = engine.host_by_name("host-0");
  s4u::Host* far = engine.host_by_name("host-1");

  std::vector<std::pair<std::int64_t, double>> round_trips_us;
  s4u::Actor::create("ping-pong", near, [&] {
    for (const std::int64_t size : sizes()) {
      const double start = s4u::Engine::get_clock();
      s4u::Comm::sendto(near, far, size);
      s4u::Comm::sendto(far, near, size);
      round_trips_us.emplace_back(size, (s4u::Engine::get_clock() - start) * 1e6);
    }
  });
  engine.run();

  std::vector<double> errors;
  for (const auto& [size, us] : round_trips_us) {
    const nicsim::Result own = nicsim::run(scenario.with("traffic.payload", size));
    errors.push_back(100 * std::abs((us / own.number("latency_us.mean")) - 1));
    if (errors.back() > 2) std::cout << size << " bytes: out by " << errors.back() << "%\n";
  }
  if (errors.size() != sizes().size()) return 1;
  std::ranges::sort(errors);
  std::cout << errors.size() << " sizes: median error " << errors[errors.size() / 2] << "%, worst "
            << errors.back() << "%\n";
  return std::ranges::all_of(errors, [](double error) { return error <= 5; }) ? 0 : 1;
}
