// Each figure of a result, the bottleneck's sentences and the warnings.
#include "base/histogram.hpp"
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

using namespace std::chrono_literals;

bool is_null(const Outcome& run, std::string_view key) { return run.result.at(key) == Value{}; }

Outcome endless(const std::string& settings) { return slow_link("traffic.count=0 " + settings); }

std::string bottleneck(const std::string& settings) {
  return std::get<std::string>(endless(settings).result.at("bottleneck"));
}

}  // namespace

TEST_CASE("Rates leave the warm-up out, and counts do not", "[results]") {
  // A frame every 10 us, with 2 us of interrupt on CPU 0 and 5 us of work on CPU 1.
  const Outcome run = endless("warmup=1ms duration=2ms costs.irq=2us app.work=5us");
  CHECK(run["offered_pps"] == Approx(100'000));
  CHECK(run["delivered_pps"] == Approx(100'000));
  CHECK(run["delivered_gbps"] == Approx(100'000 * 18 * 8 / 1e9));
  CHECK(run["irqs_per_s"] == Approx(100'000));
  CHECK(run["cpus.0.hardirq_pct"] == Approx(20));
  CHECK(run["cpus.1.user_pct"] == Approx(50));
  CHECK(run["cpu_busy_pct"] == Approx(35));
  CHECK(run["packets.offered"] == 300);
  CHECK(run["packets.delivered"] == 300);
  CHECK(run["counters.interrupts"] == 300);
  CHECK(is_null(run, "transactions_per_s"));
  CHECK(std::get<ValueList>(run.result.at("warnings")).empty());
}

TEST_CASE("An echo counts once", "[results]") {
  const Outcome run = endless("app.kind=echo");
  CHECK(run["packets.offered"] == 1000);
  CHECK(run["delivered_pps"] == Approx(100'000));
  CHECK(run["transactions_per_s"] == Approx(100'000));
}

TEST_CASE("Loss is counted by place", "[results]") {
  // The ring takes 63 of 100. The reader takes one of those, and its socket ten.
  const std::string lossy =
      waiting(100) + "nic.rx_ring=64 kernel.rmem_default=23040 app.work=1s costs.ip_rx=1us ";
  const Outcome run = slow_link(lossy);
  CHECK(run["drops.nic"] == 37);
  CHECK(run["drops.socket"] == 52);
  CHECK(run["packets.dropped"] == 89);
  CHECK(run["packets.in_flight"] == 10);
  CHECK(run["loss_pct"] == Approx(89));

  const Outcome later = slow_link(lossy + "warmup=1ms");
  CHECK(later["packets.dropped"] == 89);
  CHECK(later["loss_pct"] == 0);
  CHECK(is_null(later, "latency_us.p50"));
  CHECK(is_null(later, "stages_us.ring"));
}

TEST_CASE("Each receive cost falls in its own stage", "[results]") {
  const Outcome run = slow_link(
      "traffic.start=100us nic.rx_latency=1us nic.rx_usecs=2 costs.irq=4us costs.driver_rx=8us "
      "costs.ip_rx=16us costs.context_switch=32us costs.recv=64us");
  CHECK(run["stages_us.nic"] == exactly(1));
  CHECK(run["stages_us.moderation"] == exactly(2));
  CHECK(run["stages_us.irq"] == exactly(4));
  CHECK(run["stages_us.driver"] == exactly(8));
  CHECK(run["stages_us.stack"] == exactly(16));
  CHECK(run["stages_us.wakeup"] == exactly(32));
  CHECK(run["stages_us.recv"] == exactly(64));
  CHECK(run["latency_us.mean"] == exactly(127));
}

TEST_CASE("Waiting behind another packet is a stage of its own", "[results]") {
  // The second of two waits for the first: 6 us in the ring, and 10 us in the socket.
  const Outcome run = slow_link(waiting(2) + "costs.driver_rx=6us app.work=10us");
  CHECK(run["stages_us.ring"] == exactly(6 / 2.0));
  CHECK(run["stages_us.socket"] == exactly(10 / 2.0));
}

TEST_CASE("Latency is reported by its quantiles", "[results]") {
  // Latencies are 1, 2, ... 1000 us. A bin is under 0.8% wide.
  const Outcome run = slow_link(waiting(1000) + "nic.rx_usecs=1000 traffic.action=filter_drop");
  CHECK(run["latency_us.min"] == exactly(1));
  CHECK(run["latency_us.mean"] == exactly(500.5));
  CHECK(run["latency_us.p50"] == Approx(500).epsilon(0.004));
  CHECK(run["latency_us.p90"] == Approx(900).epsilon(0.004));
  CHECK(run["latency_us.p99"] == Approx(990).epsilon(0.004));
  CHECK(run["latency_us.p99_9"] == Approx(999).epsilon(0.004));
  CHECK(run["latency_us.max"] == exactly(1000));
}

TEST_CASE("A histogram is within 0.8% at any scale", "[results]") {
  for (Duration middle{3}; middle < 24h; middle *= 7) {
    Histogram histogram;
    for (const Duration sample : {Duration{}, middle, 4 * middle}) histogram.add(sample);
    CHECK(to_us(histogram.quantile(0.5)) == Approx(to_us(middle)).epsilon(0.008));
    CHECK(histogram.quantile(0) == 0s);
    CHECK(histogram.quantile(1) == 4 * middle);
  }
}

TEST_CASE("Equal samples give exact quantiles, and merging keeps a rare tail", "[results]") {
  Histogram usual;
  for (int i = 0; i < 998; ++i) usual.add(12'345ns);
  CHECK(usual.quantile(0.5) == 12'345ns);

  Histogram rare;
  for (int i = 0; i < 2; ++i) rare.add(1s);
  usual.merge(rare);
  usual.merge(Histogram{});
  CHECK(usual.count() == 1000);
  CHECK(usual.min() == 12'345ns);
  CHECK(to_us(usual.quantile(0.99)) == Approx(12.345).epsilon(0.008));
  CHECK(to_us(usual.quantile(0.999)) == Approx(1e6).epsilon(0.008));
}

TEST_CASE("The bottleneck names the place of loss and its cause", "[results]") {
  CHECK(bottleneck("traffic.rate=500kpps app.work=10us") ==
        "The socket overflows (UdpRcvbufErrors): CPU 1 is saturated by the reader, 100% of it in "
        "user time.");
  CHECK(bottleneck("traffic.rate=500kpps costs.ip_rx=10us") ==
        "The NIC's receive ring overflows (rx_no_dma_resources): CPU 0 is saturated, 100% of it in "
        "softirq time.");
  CHECK(bottleneck(waiting(100) + "nic.rx_ring=64") ==
        "The NIC's receive ring overflows (rx_no_dma_resources), though no CPU is saturated: a "
        "burst or a pause outlasts the buffer.");
  CHECK(bottleneck(waiting(100) + "nic.rx_ring=64 warmup=1ms") ==
        "The NIC's receive ring overflows (rx_no_dma_resources), but only during the warm-up.");
  CHECK(bottleneck("app.kind=source traffic.rate=2Mpps qdisc.kind=pfifo qdisc.limit=10") ==
        "The qdisc drops packets (qdisc_drops): the link out of the host is full.");
}

TEST_CASE("Without loss the bottleneck is what is saturated, or the longest stage", "[results]") {
  CHECK(bottleneck("app.work=10us") ==
        "CPU 1 is saturated by the reader, 100% of it in user time.");
  CHECK(bottleneck("traffic.rate=line") == "Nothing is lost, but the link into the host is full.");
  CHECK(bottleneck("nic.rx_usecs=3 costs.recv=1us") ==
        "Nothing is saturated. The longest stage, 75% of the latency, is spent waiting for "
        "interrupt moderation or the deferral timer.");
  CHECK(bottleneck("app.wait=spin") == "Nothing limits this run.");
  CHECK(bottleneck("traffic.start=1s") == "Nothing was delivered in the measured time.");
}

TEST_CASE("Warnings give reasons to doubt the figures", "[results]") {
  CHECK(endless("traffic.rate=1kpps").says("only 10 messages were delivered"));
  CHECK(slow_link("warmup=1ms").says("every delivery fell in the warm-up"));
  CHECK(endless("app.work=20us app.so_rcvbuf=4MiB").says("queues were still filling"));
  CHECK(endless("app.kind=source app.work=20us traffic.rate=5Mpps")
            .says("the sender cannot keep up"));
}

}  // namespace nicsim::test
