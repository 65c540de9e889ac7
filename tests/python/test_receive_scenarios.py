"""Each scenario in scenarios/receive shows the answer that its opening comment gives."""

from pathlib import Path

from pytest import approx
from swept_scenarios import ROOT, figures, swept


def test_every_scenario_asks_a_question_and_is_tested_here():
    paths = sorted((ROOT / "scenarios/receive").glob("*.toml"))
    assert paths
    for path in paths:
        assert path.read_text().splitlines()[0].endswith("?"), path
        assert f'"{path.stem}"' in Path(__file__).read_text(), path


def test_spread_over_queues():
    rate = figures("spread-over-queues", "delivered_pps")

    def cpus_worth(variant, flows):
        return [rate[variant, flows, seed] / rate["rss", 1, seed] for seed in (1, 2, 3, 4)]

    assert min(cpus_worth("rss", 4)) < 3.1
    assert min(cpus_worth("rss", 256)) > 3.5
    assert cpus_worth("rules", 4) == approx([4] * 4, rel=0.05)
    assert cpus_worth("one-cpu", 256) == approx([1] * 4, rel=0.02)


def test_flooded_neighbour():
    p50 = figures("flooded-neighbour", "streams.requests.latency_us.p50")
    assert p50[(0,)] > p50[(1,)] + 4
    assert set(figures("flooded-neighbour", "streams.requests.packets.dropped").values()) == {0}


def test_rps_one_queue():
    without, rps = swept("rps-one-queue").values()
    assert 2.7 < rps["delivered_pps"] / without["delivered_pps"] < 3.1
    assert without["drops.nic"] == without["packets.dropped"] > 0
    assert rps["drops.backlog"] == rps["packets.dropped"] > 0


def test_rps_flow_limit():
    without, limited = swept("rps-flow-limit").values()
    assert without["streams.requests.packets.dropped"] > 100
    assert without["counters.flow_limit_count"] == 0
    assert limited["streams.requests.packets.dropped"] == 0
    assert limited["counters.flow_limit_count"] == limited["counters.softnet_dropped"] > 0
    assert limited["streams.requests.latency_us.p50"] > 500


def test_rfs_locality():
    p50 = figures("rfs-locality", "latency_us.p50")
    assert p50[True] < p50[False] - 1


def test_reuseport_threads():
    rate = figures("reuseport-threads", "delivered_pps")
    assert rate[256, True] > 5 * rate[256, False]
    assert rate[1, False] == approx(rate[1, True], rel=0.2)


def test_reader_placement():
    rate = figures("reader-placement", "delivered_pps")
    assert rate[(1,)] > 1.1 * max(rate[(4,)], rate[(2,)])


def test_ways_to_poll():
    p50 = figures("ways-to-poll", "latency_us.p50")
    irqs = figures("ways-to-poll", "irqs_per_s")
    low, high = "5kpps", "250kpps"
    assert p50["deferred", high] > p50["interrupts", high]
    assert irqs["deferred", high] < irqs["interrupts", high] / 100
    assert min(p50, key=p50.get) == ("busy-poll", low)
    assert figures("ways-to-poll", "cpus.1.idle_pct")["busy-poll", low] < 1
    assert irqs["suspended", low] > 3000 > 10 * irqs["suspended", high]
    assert figures("ways-to-poll", "cpu_busy_pct")["suspended", low] < 5
    assert p50["threaded", low] > p50["interrupts", low] > p50["threaded-busy-poll", low]


def test_realtime_reader():
    p99 = figures("realtime-reader", "streams.reader.latency_us.p99")
    assert p99[0] > 1000
    assert p99[50] < 200


def test_adaptive_moderation():
    p50 = figures("adaptive-moderation", "latency_us.p50")
    irqs = figures("adaptive-moderation", "irqs_per_s")
    p99 = figures("adaptive-moderation", "latency_us.p99")
    assert p50["timer", "5kpps"] - p50["i40e", "5kpps"] == approx(16, abs=1)
    assert irqs["i40e", "1Mpps"] < 1e6 / 50
    assert p99["net-dim", "1Mpps"] > 250 > 4 * p99["i40e", "1Mpps"]
    assert irqs["restarting-timer", "1Mpps"] < 1e6 / 64 < irqs["timer", "1Mpps"]


def test_bulk_tcp_receive():
    softirq = figures("bulk-tcp-receive", "cpus.0.softirq_pct")
    reader = figures("bulk-tcp-receive", "cpus.1.kernel_pct")
    assert softirq["no-merging"] / 2 > softirq["gro"] > 1.5 * softirq["lro"]
    assert softirq["zero-copy"] == approx(softirq["gro"], rel=0.05)
    assert reader["zero-copy"] < 0.75 * reader["gro"]


def test_capture_sockets():
    rate = figures("capture-sockets", "delivered_pps")
    for socket in "packet_v3", "packet_v4":
        assert 1.02 < rate[socket] / rate["packet_v2"] < 1.3
        assert rate["xdp_zerocopy"] > rate["xdp_copy"] > 3 * rate[socket]


def test_tcpdump_overhead():
    softirq = figures("tcpdump-overhead", "cpus.0.softirq_pct")
    whole, headers = (softirq[name] - softirq["alone"] for name in ("whole-frames", "headers"))
    assert whole / 2 > headers > 1


def test_fanout_modes():
    loss = figures("fanout-modes", "loss_pct")
    assert loss["lb"] == loss["rnd"] == loss["rollover"] == 0
    assert min(loss["hash"], loss["cpu"], loss["qm"]) > 50


def test_xdp_verdicts():
    rate = figures("xdp-verdicts", "delivered_pps")
    assert rate["drop"] / 2 > rate["generic-drop"] > rate["filter"]
    assert rate["drop"] > rate["transmit"] > rate["redirect"]


def test_af_xdp_slow_reader():
    copy, zero_copy, spinning = swept("af-xdp-slow-reader").values()
    assert copy["drops.socket"] == copy["packets.dropped"] > 0 == copy["streams.control.loss_pct"]
    assert zero_copy["drops.nic"] == zero_copy["packets.dropped"]
    assert zero_copy["streams.control.loss_pct"] > 30
    assert zero_copy["cpus.0.softirq_pct"] < 10
    assert spinning["cpus.0.softirq_pct"] > 99


def test_pcie_limit():
    runs = swept("pcie-limit")
    narrow = runs["29Gbit/s", 1518]
    assert narrow["counters.rx_missed_errors"] == narrow["packets.dropped"] > 0
    assert narrow["cpu_busy_pct"] < 20
    assert runs["58Gbit/s", 1518]["packets.dropped"] == 0
    assert runs["58Gbit/s", 64]["delivered_pps"] == approx(1 / 25e-9, rel=0.01)


def test_ddio_large_ring():
    small, large = swept("ddio-large-ring").values()
    assert small["counters.ddio_misses"] == 0 < large["counters.ddio_misses"]
    assert large["delivered_pps"] < 0.95 * small["delivered_pps"]


def test_traffic_shapes():
    full, imix, fragments = swept("traffic-shapes").values()
    assert imix["offered_pps"] / full["offered_pps"] == approx(4, rel=0.05)
    assert imix["cpu_busy_pct"] > 2 * full["cpu_busy_pct"]
    assert full["drops.socket"] == 0 < min(imix["drops.socket"], fragments["drops.socket"])


def test_io_paths():
    most, tail = (figures("io-paths", key) for key in ("delivered_pps", "latency_us.p99"))
    assert most["io_uring", "20Mpps"] == approx(most["sockets", "20Mpps"], rel=0.15)
    for bypass in ("af_xdp", "polling"):
        assert most[bypass, "20Mpps"] > 3 * most["sockets", "20Mpps"]
    assert tail["polling", "100kpps"] < tail["af_xdp", "100kpps"] / 10
    assert figures("io-paths", "cpus.1.idle_pct")["polling", "100kpps"] == 0
