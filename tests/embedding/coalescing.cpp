// What interrupt coalescing saves, and what it costs.
#include <iostream>
#include <nicsim/run.hpp>
#include <nicsim/scenario.hpp>

int main() try {
  const auto scenario = nicsim::Scenario::parse(R"(traffic.rate = "200kpps")");
  for (const int usecs : {0, 50}) {
    const nicsim::Result result = nicsim::run(scenario.with("nic.rx_usecs", usecs));
    std::cout << "rx_usecs " << usecs << ": " << result.number("irqs_per_s") << " interrupts/s, "
              << result.number("latency_us.p99") << " us at p99\n";
  }
} catch (const nicsim::InputError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
