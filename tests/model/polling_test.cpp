// Who polls a queue, and when its interrupt is unmasked.
#include "receive_bench.hpp"

namespace nicsim::test {

TEST_CASE("before NAPI the handler empties the ring into the backlog", "[polling]") {
  const Outcome run = slow_link(
      "kernel.napi=off costs.irq=2us costs.driver_rx=1us costs.backlog=1us costs.ip_rx=1us" +
      waiting(3));
  // From 101 the handler takes 2 + 3 x (1 + 1). The softirq then takes 1 for each.
  CHECK(cpu_us(run, 0, "hardirq") == exactly(8));
  CHECK(cpu_us(run, 0, "softirq") == exactly(3));
  CHECK(run.time_us(0) == exactly(110));
  CHECK(run.time_us(2) == exactly(112));
}

TEST_CASE("before NAPI the stack gets only what the handler leaves", "[polling]") {
  const std::string flood = "traffic.count=0 costs.irq=6us costs.ip_rx=8us ";
  // A frame every 10 us leaves 4 us, and 3 after the last: 3999 us for packets of 8.
  CHECK(slow_link(flood + "kernel.napi=off")["packets.delivered"] == 499);
  // With 6 us for each frame and one every 5, the handler never returns for long enough.
  const std::string overload = flood + "costs.irq=0 costs.driver_rx=6us traffic.rate=200kpps ";
  const Outcome livelock = slow_link(overload + "kernel.napi=off");
  CHECK(livelock["packets.delivered"] == 0);
  // Of the 9999 / 6 frames that it takes, the backlog holds 1001, and the softirq
  // has moved one batch of 64 to its own queue.
  CHECK(livelock["counters.softnet_dropped"] == 1666 - 1001 - 64);
  // NAPI finishes what it starts: 9999 / 14.
  CHECK(slow_link(overload + "kernel.gro_normal_batch=1")["packets.delivered"] == 714);
}

TEST_CASE("deferral polls by timer until N polls have found nothing", "[polling]") {
  const std::string deferred =
      "kernel.napi_defer_hard_irqs=2 kernel.gro_flush_timeout=20us traffic.count=2 ";
  // The first frame interrupts at 1. The timer polls at 21 and 41, and only then unmasks.
  const Outcome soon = slow_link(deferred + "traffic.rate=40kpps");
  CHECK(soon.latency_us(0) == 0);
  CHECK(soon.time_us(1) == exactly(41));  // It came at 26, and starts the count again: 61 and 81.
  CHECK(soon["counters.interrupts"] == 1);
  CHECK(soon["counters.timer_interrupts"] == 4);

  const Outcome late = slow_link(deferred + "traffic.rate=20kpps");
  CHECK(late.time_us(1) == exactly(51));
  CHECK(late["counters.interrupts"] == 2);

  // The count does nothing without the timer.
  CHECK(slow_link("kernel.napi_defer_hard_irqs=2 traffic.count=2")["counters.interrupts"] == 2);
}

TEST_CASE("a preferred busy poller takes its budget and keeps the interrupt masked", "[polling]") {
  const std::string busy =
      "traffic.rate=line traffic.count=11 costs.napi_poll=500ns app.work=20us app.busy_poll=100us "
      "app.busy_poll_budget=4 traffic.start=2ms ";
  const Outcome run = slow_link(
      busy +
      "app.prefer_busy_poll=on kernel.napi_defer_hard_irqs=2 kernel.gro_flush_timeout=500us");
  // The app is asleep by 2 ms. From there, the softirq brings frame 0 at 1.5. At 21.5 the app polls
  // 4, and 4 more as it leaves the loop.
  CHECK(run.time_us(1) == exactly(2022.5));
  // Eight lots of work later it polls twice again, for the last two.
  CHECK(run.time_us(9) == exactly(2022.5 + 160 + 1));
  CHECK(run["counters.BusyPollRxPackets"] == 4 + 2);  // Linux does not count the leaving poll.
  CHECK(run["counters.interrupts"] == 1);

  // Busy polling alone leaves the interrupt on while the app works.
  const Outcome alone = slow_link(busy);
  CHECK(alone["counters.BusyPollRxPackets"] == 0);
  CHECK(alone["counters.interrupts"] == 11);
}

TEST_CASE("a saturated softirq gives way to a preferred busy poller", "[polling]") {
  const std::string saturated =
      "traffic.rate=line traffic.count=40 costs.driver_rx=2us kernel.napi_weight=4 "
      "app.busy_poll=100us kernel.napi_defer_hard_irqs=2 kernel.gro_flush_timeout=1ms "
      "traffic.start=3ms ";
  CHECK(cpu_us(slow_link(saturated), 0, "softirq") == exactly(40 * 2));
  // The first poll wakes the app, which asks for the queue during the second.
  const Outcome run = slow_link(saturated + "app.prefer_busy_poll=on");
  CHECK(cpu_us(run, 0, "softirq") == exactly(2 * 4 * 2));
  CHECK(run["packets.delivered"] == 40);
}

TEST_CASE("epoll busy polls for a limited time", "[polling]") {
  const std::string epoll =
      "app.wait=epoll costs.irq=5us costs.epoll=1us traffic.count=2 traffic.rate=20kpps "
      "traffic.start=1ms ";
  // The first frame finds it asleep, and takes the interrupt and epoll: 6. The second comes 44 us
  // after that.
  const Outcome run = slow_link(epoll + "app.busy_poll=50us");
  CHECK(run.latency_us(0) == exactly(6));
  CHECK(run.latency_us(1) == exactly(1));
  CHECK(run["counters.BusyPollRxPackets"] == 1);
  CHECK(cpu_us(run, 1, "polling") == exactly(50 + 44 + 50));
  CHECK(slow_link(epoll + "app.busy_poll=40us").latency_us(1) == exactly(6));
}

TEST_CASE("IRQ suspension leaves the queue to an app that keeps finding events", "[polling]") {
  const std::string busy_app =
      "app.wait=epoll app.prefer_busy_poll=on app.work=100us traffic.count=5 costs.driver_rx=1us "
      "kernel.napi_defer_hard_irqs=2 kernel.gro_flush_timeout=25us ";
  // Frames 1 to 4 come while the app works on frame 0, from 2 to 102. The 25 us timer fetches them.
  CHECK(cpu_us(slow_link(busy_app), 0, "softirq") == exactly(5));

  // Suspended, they wait for the app's own poll, from 102 to 106.
  const Outcome run = slow_link(busy_app + "kernel.irq_suspend_timeout=1ms");
  CHECK(cpu_us(run, 0, "softirq") == exactly(1));
  CHECK(run.time_us(1) == exactly(106));
  CHECK(run["counters.BusyPollRxPackets"] == 4);
  // The empty epoll_wait at 506 resumes deferral, whose last timer unmasks.
  CHECK(run["counters.timer_interrupts"] == 1);

  // A timeout shorter than the work expires, on the app's CPU, and the softirq there takes all
  // four.
  const Outcome expired = slow_link(busy_app + "kernel.irq_suspend_timeout=50us");
  CHECK(cpu_us(expired, 1, "softirq") == exactly(4));
}

TEST_CASE("threaded NAPI wakes a thread in place of the softirq", "[polling]") {
  const Outcome run = slow_link(
      "cpu.cores=3 kernel.napi=threaded kernel.napi_cpus=[1] traffic.start=100us costs.irq=1us "
      "costs.wakeup=2us costs.context_switch=3us costs.driver_rx=4us costs.softirq=50us");
  // The handler (1), waking the thread (2 + 3), the poll (4), waking the reader (2 + 3).
  CHECK(run.latency_us(0) == exactly(15));
  CHECK(cpu_us(run, 0, "hardirq") == exactly(1 + 2));
  CHECK(cpu_us(run, 1, "kernel") == exactly(3 + 4 + 2));
}

TEST_CASE("a busy-polling NAPI thread sees a frame at its next turn", "[polling]") {
  const Outcome run = slow_link(
      "cpu.cores=3 kernel.napi=threaded_busy_poll kernel.napi_cpus=[1] costs.spin=1.5us "
      "costs.driver_rx=4us traffic.count=10");
  // The frame of 1 us is seen at 1.5. Turns start again at 5.5, so that of 11 is seen at 11.5.
  CHECK(run.time_us(0) == exactly(5.5));
  CHECK(run.time_us(1) == exactly(15.5));
  CHECK(cpu_us(run, 1, "polling") == exactly(10'000 - (10 * 4)));
  CHECK(run["counters.interrupts"] == 1);  // Nothing unmasks it again.
}

TEST_CASE("real-time priority decides between the reader and the NAPI thread", "[polling]") {
  const std::string one_cpu =
      "cpu.cores=1 kernel.napi=threaded kernel.napi_weight=4 costs.driver_rx=1us app.work=10us "
      "app.priority=10" +
      waiting(16);
  // The reader preempts after each poll of 4: it works from 105 to 145, and the next ends at 149.
  const Outcome reader_first = slow_link(one_cpu);
  CHECK(reader_first.time_us(0) == exactly(105));
  CHECK(reader_first.time_us(4) == exactly(149));
  // The thread polls all 16 by 117.
  const Outcome napi_first = slow_link(one_cpu + "kernel.napi_priority=20");
  CHECK(napi_first.time_us(0) == exactly(117));
  CHECK(napi_first.time_us(4) == exactly(157));
}

TEST_CASE("GRO merges a flow's segments within a poll", "[polling]") {
  // One message of 40 segments is in the ring when the interrupt comes.
  const std::string bulk =
      "app.socket=tcp traffic.count=1 traffic.payload=57920 nic.rx_usecs=100 costs.tcp_rx=2us "
      "kernel.tcp_cwnd=512 ";
  const Outcome run = ideal(bulk);
  CHECK(run["counters.gro_merged"] == 39);
  CHECK(cpu_us(run, 0, "softirq") == exactly(2));
  CHECK(cpu_us(ideal(bulk + "nic.gro=off"), 0, "softirq") == exactly(40 * 2));
  // A full poll flushes, which gives 16 + 16 + 8. At HZ 1000 it keeps what is from this tick.
  CHECK(ideal(bulk + "kernel.napi_weight=16")["counters.gro_merged"] == 40 - 3);
  CHECK(ideal(bulk + "kernel.napi_weight=16 kernel.hz=1000")["counters.gro_merged"] == 39);
  // Each of four messages of two segments ends with PSH.
  CHECK(ideal(bulk + "traffic.payload=2896 traffic.count=4")["counters.gro_merged"] == 4);
}

TEST_CASE("A busy poller flushes what GRO was holding for the timer", "[polling]") {
  // While the app works, the timer's polls leave a window of segments in GRO. The sender can add
  // nothing, and once the app spins again the timer finds the queue taken.
  const Outcome run = ideal(
      "kernel.napi_defer_hard_irqs=100 kernel.gro_flush_timeout=10us kernel.tcp_cwnd=2 "
      "kernel.tcp_delack=200us link.delay=5us app.socket=tcp app.wait=spin app.busy_poll=5us "
      "app.work=300us traffic.pattern=closed_loop traffic.payload=4000 traffic.flows=2 "
      "traffic.count=5");
  CHECK(run["packets.delivered"] == 5);
}

TEST_CASE("UDP is not merged, but waits for a batch of eight", "[polling]") {
  const std::string twelve = "costs.driver_rx=1us" + waiting(12);
  const Outcome run = slow_link(twelve);
  CHECK(run["counters.gro_merged"] == 0);
  CHECK(run.time_us(0) == exactly(101 + 8));
  CHECK(run.time_us(8) == exactly(101 + 12));
  CHECK(slow_link(twelve + "kernel.version=5.3").time_us(0) == exactly(101 + 1));
}

TEST_CASE("LRO merges before the driver, and holds back the interrupt", "[polling]") {
  const std::string bulk =
      "app.socket=tcp traffic.count=1 traffic.payload=14480 nic.rx_usecs=100 costs.driver_rx=1us "
      "kernel.tcp_cwnd=512 ";
  // The first of ten frames arrives at 1538 x 0.8 ns, and the interrupt follows 100 us later.
  CHECK(ideal(bulk).time_us(0) == exactly(101.2304 + 10));
  const Outcome run = ideal(bulk + "nic.lro=on nic.lro_delay=4us");
  CHECK(run.time_us(0) == exactly(101.2304 + 4 + 1));
  CHECK(run["counters.hw_rsc_aggregated"] == 9);
}

}  // namespace nicsim::test
