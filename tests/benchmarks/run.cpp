// Times one run, for scripts/benchmark. It builds against the last release too.
#include "nicsim/run.hpp"

#include <span>

#include "nicsim/scenario.hpp"
#include "timed.hpp"

namespace {

void use_threads(auto& options, int jobs) {
  if constexpr (requires { options.jobs; }) options.jobs = jobs;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::span arguments(argv, argc);
  if (arguments.size() != 3) throw std::invalid_argument("usage: nicsim_time_run TOML JOBS");
  nicsim::RunOptions options;
  use_threads(options, std::stoi(arguments[2]));
  nicsim::Result result;
  nicsim::benchmark::print_timed([&] {
    result = nicsim::run(nicsim::Scenario::parse(arguments[1]), options);
    return result.number("packets.delivered");
  });
  std::cout << result.number("loss_pct") << ' '
            << result.number("irqs_per_s") / result.number("delivered_pps") << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
