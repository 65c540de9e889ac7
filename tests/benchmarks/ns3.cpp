// Times one run of ns-3, for scripts/benchmark.
#include <span>

#include "ns3_flow.hpp"
#include "timed.hpp"

int main(int argc, char** argv) try {
  using namespace nicsim::benchmark;
  const std::span arguments(argv, argc);
  if (arguments.size() == 1) {
    print_timed([] { return run_ns3_flow(50'000); });
    return 0;
  }
  for (const auto& [name, load] : kNs3Loads) {
    if (arguments.size() != 3 || std::string_view(arguments[1]) != name) continue;
    print_timed([&, load = load] { return run_ns3_load(load, std::stoi(arguments[2])); });
    return 0;
  }
  throw std::invalid_argument("usage: nicsim_time_ns3 [LOAD HOSTS]");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
