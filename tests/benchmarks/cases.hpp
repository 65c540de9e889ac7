// What the benchmark simulates, all with the generic profile.
#pragma once

#include <array>
#include <string_view>

namespace nicsim::benchmark {

struct Case {
  std::string_view name;
  double seconds;  ///< Simulated, unless the scenario says.
  bool interrupt_per_packet;
  std::string_view scenario;
};

inline constexpr std::array kCases{
    Case{"coalesced", 2, false, R"(
      nic.rx_usecs = 50
      app.so_rcvbuf = "2MiB"
      traffic = { pattern = "poisson", rate = "1Mpps" })"},
    Case{"interrupts", 10, true, R"(
      nic.rx_usecs = 0
      traffic = { pattern = "constant", rate = "100kpps" })"},
    Case{"af_xdp", 0.5, false, R"(
      app = { socket = "xdp_zerocopy", batch = 64 }
      traffic = { pattern = "poisson", rate = "5Mpps" })"},
    Case{"tcp_rr", 0.25, false, R"(
      cpu.cores = 16
      nic.queues = 16
      traffic = { pattern = "closed_loop", flows = 64, payload = 64 }
      app = { kind = "echo", socket = "tcp", wait = "epoll", cpus = "0-15" })"},
};

/// A scenario whose variants `small` and `large` differ in one size.
inline constexpr std::array kGrowth{
    Case{"flows", 2, false, R"(
      nic.rx_usecs = 50
      app.so_rcvbuf = "2MiB"
      traffic = { pattern = "poisson", rate = "1Mpps" }
      variants.small.traffic.flows = 1
      variants.large.traffic.flows = 100000)"},
    // The same packets, each with its own interrupt, on 1 or 64 queues with a core for each.
    Case{"queues", 5, true, R"(
      cpu.max_cstate = "C1"
      nic = { rx_usecs = 0, steering = "app" }
      app.reuseport = true
      traffic = { pattern = "constant", rate = "100kpps", flows = 4096 }
      variants.small = { cpu.cores = 1, nic.queues = 1, app.cpus = "0" }
      variants.large = { cpu.cores = 64, nic.queues = 64, app.cpus = "0-63" })"},
    // Each of the 64 is as busy as the one, so that they all run at once.
    Case{"busy_queues", 2, false, R"(
      warmup = "200us"
      link.speed = "100Gbit/s"
      nic = { rx_usecs = 50, steering = "app" }
      app = { reuseport = true, so_rcvbuf = "2MiB" }
      traffic = { pattern = "poisson", flows = 4096 }
      variants.small = { cpu.cores = 1, nic.queues = 1, app.cpus = "0", traffic.rate = "500kpps" }
      [variants.large]
      cpu.cores = 64
      nic.queues = 64
      app.cpus = "0-63"
      traffic.rate = "32Mpps"
      duration = "31.25ms")"},
};

}  // namespace nicsim::benchmark
