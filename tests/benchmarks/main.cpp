// Measures nicsim's speed beside stock ns-3's, and its peak memory. The programs take turns on one
// core, so that whatever slows the machine slows both. Nothing here passes or fails on time.
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <boost/format.hpp>
#include <charconv>
#include <chrono>
#include <cmath>
#include <ctime>
#include <functional>
#include <iostream>
#include <span>
#include <stdexcept>
#include <vector>

#include "cases.hpp"
#include "nicsim/run.hpp"
#include "nicsim/scenario.hpp"
#include "ns3_flow.hpp"

namespace nicsim::benchmark {
namespace {

struct Options {
  int rounds = 5;
  std::vector<Case> cases;
  std::vector<Case> growth;
  bool in_ns3 = false;
};

/// Delivered packets a second, one entry for each round.
struct Speeds {
  std::vector<double> wall;
  std::vector<double> cpu;

  void measure(const std::function<double()>& deliver) {
    const std::clock_t cpu_start = std::clock();
    const auto start = std::chrono::steady_clock::now();
    const double packets = deliver();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    wall.push_back(packets / elapsed.count());
    cpu.push_back(packets * CLOCKS_PER_SEC / static_cast<double>(std::clock() - cpu_start));
  }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Returns the packets delivered. A case that no longer does what its name says is an error.
double simulate(const Case& c, double length = 1, const std::string& variant = "") {
  const std::string name(c.name);
  const std::string head = str(boost::format("duration = %g\n") % (c.seconds * length));
  const Scenario scenario = Scenario::parse(head + std::string(c.scenario), name);
  const Result result = run(variant.empty() ? scenario : scenario.with("variant", variant));
  if (result.number("loss_pct") > 0) throw std::runtime_error(name + " lost packets");
  const double irqs_per_packet = result.number("irqs_per_s") / result.number("delivered_pps");
  if (c.interrupt_per_packet && std::abs(irqs_per_packet - 1) > 0.001) {
    throw std::runtime_error(name + " took " + std::to_string(irqs_per_packet) +
                             " interrupts a packet");
  }
  return result.number("packets.delivered");
}

/// In a process of its own, because a process's peak never falls.
double peak_mib(const Case& c, double length) {
  std::cout.flush();
  const pid_t child = fork();
  if (child == 0) {
    try {
      simulate(c, length);
    } catch (const std::exception& error) {
      std::cerr << error.what() << '\n';
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) {
    throw std::runtime_error("could not measure the memory of " + std::string(c.name));
  }
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void report_memory(const Options& options) {
  boost::format row("%-12s %10.1f %18.1f\n");
  std::cout << row % "Peak MiB" % "short run" % "ten times as long";
  for (const Case& c : options.cases) std::cout << row % c.name % peak_mib(c, 0.2) % peak_mib(c, 2);
}

/// Each round is compared with ns-3's run in the same round.
std::string median_ratio(std::vector<double> ours, const std::vector<double>& theirs) {
  if (theirs.empty()) return "-";
  std::ranges::transform(ours, theirs, ours.begin(), std::divides{});
  return str(boost::format("%.2f") % median(ours));
}

void report_speed(const Options& options) {
  Speeds ns3;
  std::vector<Speeds> ours(options.cases.size());
  for (int round = 0; round < options.rounds; ++round) {
#ifdef NICSIM_HAVE_NS3
    ns3.measure([] { return run_ns3_flow(50'000); });
#endif
    for (std::size_t i = 0; i < ours.size(); ++i) {
      ours[i].measure([&] { return simulate(options.cases[i]); });
    }
  }

  boost::format row("%-12s %8.3f %8.3f %8.3f %8s %12s\n");
  const auto print = [&](std::string_view name, const Speeds& speeds) {
    const auto [least, most] = std::ranges::minmax(speeds.wall);
    std::cout << row % name % (median(speeds.wall) / 1e6) % (least / 1e6) % (most / 1e6) %
                     median_ratio(speeds.wall, ns3.wall) % median_ratio(speeds.cpu, ns3.cpu);
  };
  std::cout << "\nMillions of packets delivered a wall second, over " << options.rounds
            << " rounds\n"
            << row % "" % "median" % "least" % "most" % "x ns-3" % "by CPU time";
  if (!ns3.wall.empty()) print("ns-3", ns3);
  for (std::size_t i = 0; i < ours.size(); ++i) print(options.cases[i].name, ours[i]);
  if (ns3.wall.empty()) std::cout << "Install libns3-dev and build again to compare with ns-3.\n";
}

void report_growth(const Options& options) {
  boost::format row("%-12s %10.0f %10.0f %8s %12s\n");
  std::cout << "\nWall nanoseconds a packet, with one and with many\n"
            << row % "" % "one" % "many" % "ratio" % "by CPU time";
  for (const Case& c : options.growth) {
    Speeds small;
    Speeds large;
    for (int round = 0; round < options.rounds; ++round) {
      small.measure([&] { return simulate(c, 1, "small"); });
      large.measure([&] { return simulate(c, 1, "large"); });
    }
    std::cout << row % c.name % (1e9 / median(small.wall)) % (1e9 / median(large.wall)) %
                     median_ratio(small.wall, large.wall) % median_ratio(small.cpu, large.cpu);
  }
}

void report_in_ns3([[maybe_unused]] const Options& options) {
#ifdef NICSIM_HAVE_NS3
  boost::format row("%-12s %6s %10.1f %10.1f %8s %12s\n");
  std::cout << "\nWall microseconds a packet in ns-3, on two nodes with one link\n"
            << row % "" % "hosts" % "stock" % "with them" % "ratio" % "by CPU time";
  for (const auto& [name, load] : kNs3Loads) {
    std::array<Speeds, 3> by_hosts;
    for (int round = 0; round < options.rounds; ++round) {
      for (int hosts = 0; hosts <= 2; ++hosts) {
        by_hosts[hosts].measure([load = load, hosts] { return run_ns3_load(load, hosts); });
      }
    }
    const Speeds& stock = by_hosts[0];
    for (int hosts = 1; hosts <= 2; ++hosts) {
      const Speeds& ours = by_hosts[hosts];
      std::cout << row % name % hosts % (1e6 / median(stock.wall)) % (1e6 / median(ours.wall)) %
                       median_ratio(stock.wall, ours.wall) % median_ratio(stock.cpu, ours.cpu);
    }
  }
#else
  std::cout << "\nInstall libns3-dev and build again to time the host model in ns-3.\n";
#endif
}

void stay_on_this_cpu() {
  cpu_set_t cpus{};
  CPU_SET(sched_getcpu(), &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) std::cerr << "Could not pin to one CPU.\n";
}

Options parse(std::span<char*> arguments) {
  Options options;
  for (const std::string_view argument : arguments) {
    const auto* const named = std::ranges::find(kCases, argument, &Case::name);
    const auto* const grown = std::ranges::find(kGrowth, argument, &Case::name);
    const char* const begin = argument.data();
    const char* const end = begin + argument.size();
    if (named != kCases.end()) {
      options.cases.push_back(*named);
    } else if (grown != kGrowth.end()) {
      options.growth.push_back(*grown);
    } else if (argument == "in_ns3") {
      options.in_ns3 = true;
    } else if (std::from_chars(begin, end, options.rounds).ptr != end || options.rounds < 1) {
      std::string usage = "usage: benchmark [ROUNDS] [CASE]...\ncases:";
      for (const Case& c : kCases) usage.append(" ").append(c.name);
      for (const Case& c : kGrowth) usage.append(" ").append(c.name);
      throw std::invalid_argument(usage + " in_ns3");
    }
  }
  if (options.cases.empty() && options.growth.empty() && !options.in_ns3) {
    options.in_ns3 = true;
    options.cases.assign(kCases.begin(), kCases.end());
    options.growth.assign(kGrowth.begin(), kGrowth.end());
  }
  return options;
}

}  // namespace
}  // namespace nicsim::benchmark

int main(int argc, char** argv) try {
  using namespace nicsim::benchmark;
  const Options options = parse({argv + 1, argv + argc});
  stay_on_this_cpu();
  if (!options.cases.empty()) {
    // First, so that the children inherit a process that has not yet run anything.
    report_memory(options);
    report_speed(options);
  }
  if (!options.growth.empty()) report_growth(options);
  if (options.in_ns3) report_in_ns3(options);
} catch (const std::invalid_argument& usage) {
  std::cerr << usage.what() << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
