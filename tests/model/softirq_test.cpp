// The limits of a poll, of net_rx_action and of the softirq loop, and the hand-off to ksoftirqd.
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

/// Frames that wait for one interrupt at 1001 us.
std::string backlog_of(int frames) { return waiting(frames) + "nic.rx_usecs=1000 "; }

/// A filter takes them, so that no thread wants the CPU.
Outcome filtered(int frames, const std::string& settings = "") {
  return slow_link(backlog_of(frames) + "traffic.action=filter_drop " + settings);
}

}  // namespace

TEST_CASE("A poll takes at most the weight, and a full one is followed by another", "[softirq]") {
  CHECK(filtered(63)["counters.napi_polls"] == 1);
  CHECK(filtered(64)["counters.napi_polls"] == 2);
  CHECK(filtered(200, "kernel.napi_weight=16")["counters.napi_polls"] == 13);

  // 64 + 64 + 64 + 8, each in a pass of its own, with the interrupt masked throughout.
  const Outcome run = filtered(200, "costs.napi_poll=10us costs.softirq=1us");
  CHECK(run.time_us(63) == exactly(1001 + 11));
  CHECK(run.time_us(64) == exactly(1001 + 22));
  CHECK(run.time_us(199) == exactly(1001 + 44));
  CHECK(run["counters.interrupts"] == 1);
}

TEST_CASE("It takes five busy queues to spend the budget", "[softirq]") {
  // Each queue has 64 frames, and the handlers are slow enough that all run before the softirq.
  const auto squeezes = [](int queues, const std::string& settings = "") {
    const std::string n = std::to_string(queues);
    return filtered(64 * queues,
                    "nic.irq_cpus=[0] nic.steering=flow costs.irq=10us nic.queues=" + n +
                        " traffic.flows=" + n + " " + settings)["counters.time_squeeze"];
  };
  CHECK(squeezes(4) == 0);
  CHECK(squeezes(5) == 1);
  CHECK(squeezes(5, "kernel.netdev_budget=320") == 1);
  CHECK(squeezes(5, "kernel.netdev_budget=321") == 0);
}

TEST_CASE("One queue spends the budget only before Linux 3.19", "[softirq]") {
  CHECK(filtered(1000, "kernel.version=3.19")["counters.time_squeeze"] == 0);
  CHECK(filtered(1000, "kernel.version=3.18")["counters.time_squeeze"] == 3);  // Of 320 each.
}

TEST_CASE("The time limit is counted in ticks, and tested between polls", "[softirq]") {
  // A call that starts between 1 and 2 ms may go on until the tick at 3 ms.
  const auto squeezes = [](const std::string& settings) {
    return filtered(64, "kernel.hz=1000 " + settings)["counters.time_squeeze"];
  };
  CHECK(squeezes("costs.ip_rx=31us") == 0);                    // 1001 + 1984
  CHECK(squeezes("costs.ip_rx=32us") == 1);                    // 1001 + 2048
  CHECK(squeezes("costs.ip_rx=20us nic.rx_usecs=1900") == 1);  // 1901 + 1280
  CHECK(squeezes("costs.ip_rx=32us kernel.netdev_budget_usecs=2001") == 0);
  CHECK(filtered(64, "kernel.hz=1000 costs.ip_rx=100us").time_us(63) == exactly(1001 + 6400));
}

TEST_CASE("ksoftirqd takes over after ten passes", "[softirq]") {
  CHECK(filtered(639)["counters.ksoftirqd_wakeups"] == 0);

  const Outcome run = filtered(641, "costs.context_switch=7us");
  CHECK(run["counters.ksoftirqd_wakeups"] == 1);
  CHECK(run.time_us(639) == exactly(1001));
  CHECK(run.time_us(640) == exactly(1001 + 7));
}

TEST_CASE("ksoftirqd takes over after 2 ms, rounded up to the next tick", "[softirq]") {
  // The tick is at 4 ms, and two full polls end at 1001 + 128 * cost.
  CHECK(filtered(128, "costs.ip_rx=23us")["counters.ksoftirqd_wakeups"] == 0);
  CHECK(filtered(128, "costs.ip_rx=24us")["counters.ksoftirqd_wakeups"] == 1);
}

TEST_CASE("From Linux 4.9 to 6.4 softirqs wait for a runnable ksoftirqd", "[softirq]") {
  // The first poll wakes a real-time reader on its own CPU, and so hands the last 16 frames to
  // ksoftirqd. They are polled within the first read, or after the reader's 64 * 100 us of work.
  const auto wait_in_ring = [](const std::string& version) {
    const Outcome run = slow_link(
        backlog_of(80) + "app.cpus=[0] app.priority=1 app.work=100us kernel.version=" + version);
    CHECK(run["counters.ksoftirqd_wakeups"] == 1);
    return run["stages_us.ring"] * 80 / 16;
  };
  CHECK(wait_in_ring("4.8") == 0);
  CHECK(wait_in_ring("4.9") == exactly(6400));
  CHECK(wait_in_ring("6.4") == exactly(6400));
  CHECK(wait_in_ring("6.5") == 0);
}

}  // namespace nicsim::test
