// What the benchmark simulates, all with the generic profile.
#pragma once

#include <array>
#include <string_view>

namespace nicsim::benchmark {

struct Case {
  std::string_view name;
  double seconds;  ///< Simulated.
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
      [app]
      kind = "echo"
      socket = "tcp"
      wait = "epoll"
      cpus = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])"},
};

}  // namespace nicsim::benchmark
