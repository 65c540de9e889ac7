// The choice of idle states.
#include "cpu/idle_governor.hpp"

#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

/// One CPU with C1 from 2 us, C1E from 20 and C6 from 600.
struct Sleeper {
  static HostConfig host() {
    HostConfig config;
    config.kernel.hz = 250;
    config.cpu.max_cstate = CState::c6;
    config.cpu.cstates[static_cast<int>(CState::c1)].residency = 2us;
    config.cpu.cstates[static_cast<int>(CState::c1e)].residency = 20us;
    config.cpu.cstates[static_cast<int>(CState::c6)].residency = 600us;
    return config;
  }

  explicit Sleeper(HostConfig own = host()) : config(std::move(own)), governor(config, 0) {}

  CState sleep(Duration time) {
    governor.select();
    const CState state = governor.state_after(time);
    governor.reflect(time, config.cpu.cstates[static_cast<int>(state)]);
    return state;
  }

  HostConfig config;
  IdleGovernor governor;
};

}  // namespace

TEST_CASE("The governor predicts from the past, and so can be wrong", "[idle]") {
  Sleeper cpu;
  for (int i = 0; i < 10; ++i) CHECK(cpu.sleep(1ms) == CState::c6);
  // The mean is 10 + 990 * (7/8)^n: 1000, 876, 768, 673, and then 590 us.
  for (int i = 0; i < 4; ++i) CHECK(cpu.sleep(10us) == CState::c6);
  CHECK(cpu.sleep(10us) == CState::c1e);
}

TEST_CASE("The governor sets up to two long idle periods aside", "[idle]") {
  Sleeper cpu;
  for (int i = 0; i < 10; ++i) CHECK(cpu.sleep(3us) == CState::c1);
  for (int i = 0; i < 3; ++i) CHECK(cpu.sleep(100ms) == CState::c1);
  CHECK(cpu.sleep(100ms) == CState::c6);
}

TEST_CASE("A CPU polls if no state fits, for as long as C1E's residency", "[idle]") {
  Sleeper cpu;
  for (int i = 0; i < 10; ++i) CHECK(cpu.sleep(1us) == CState::c0);
  cpu.governor.select();
  CHECK(cpu.governor.state_after(20us) == CState::c0);
  CHECK(cpu.governor.state_after(50us) == CState::c1);
  CHECK(cpu.governor.halted_of(50us) == 30us);
}

TEST_CASE("An overstated exit latency makes idle periods seem shorter", "[idle]") {
  HostConfig config = Sleeper::host();
  config.cpu.cstates[static_cast<int>(CState::c1e)].latency = 10us;
  Sleeper honest;
  Sleeper overstated(config);
  int in_c1e = 0;
  for (int i = 0; i < 800; ++i) {
    CHECK(honest.sleep(25us) == CState::c1e);
    in_c1e += static_cast<int>(overstated.sleep(25us) == CState::c1e);
  }
  // In C1E it measures 15 us and in C1 25, so their mean is 20 with half of each.
  CHECK(in_c1e == Approx(400).margin(80));
}

TEST_CASE("With a distant timer, irregular idle periods go deep", "[idle]") {
  HostConfig config = Sleeper::host();
  config.cpu.next_timer = 585ms;  // The least prediction is then even from 0 to 1 ms.
  Sleeper regular(config);
  Sleeper irregular(config);
  Sleeper without_timer;
  int deep = 0;
  for (int i = 0; i < 1000; ++i) {
    const Duration period = i % 2 == 0 ? 10us : 190us;
    CHECK(regular.sleep(100us) == CState::c1e);
    CHECK(without_timer.sleep(period) != CState::c6);
    deep += static_cast<int>(irregular.sleep(period) == CState::c6);
  }
  CHECK(deep == Approx(500).margin(20));  // Wherever that is 500 us or more.
}

TEST_CASE("Entering an idle state holds an interrupt up, and is unhalted", "[idle]") {
  // Frames arrive at 1 and 5 us, and each takes 1 us.
  const Outcome run = slow_link(
      "cpu.cores=1 cpu.max_cstate=C1 cpu.c1.residency=1ns costs.irq=1us costs.idle_loop=10us "
      "traffic.start=100us traffic.rate=250kpps traffic.count=2");
  CHECK(run.latency_us(0) == exactly(1));
  CHECK(run.latency_us(1) == exactly((2 + 10 + 1) - 5));
  CHECK(100 * run["cpu_busy_pct"] == exactly(2));
  CHECK(100 * run["cpu_unhalted_pct"] == Approx(2 + (3 * 10)));  // The first is the thread's.
}

}  // namespace nicsim::test
