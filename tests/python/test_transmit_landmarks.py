"""The transmit stages and the NAPI router. Each scenario credits the figures used here."""

import pytest
from pytest import approx
from swept_scenarios import figures, run, swept

STAGES_NS = {
    "syscall": 250,
    "route": 250,
    "headers": 150,
    "netfilter": 80,
    "qdisc_enqueue": 130,
    "qdisc_dequeue": 100,
}


def until_descriptor_ns(result):
    stages = result["stages_us"]
    return 1000 * sum(stages[name] for name in [*STAGES_NS, "copy", "qdisc", "driver_tx"])


def test_stages_are_reported_one_by_one():
    stock = swept("transmit-stages")["stock"]
    for stage, published in STAGES_NS.items():
        assert 1000 * stock[f"stages_us.{stage}"] == approx(published)
    assert 300 < 1000 * stock["stages_us.driver_tx"] < 400
    assert until_descriptor_ns(stock) == approx(1500, rel=0.1)


def test_most_of_the_path_remains_without_netfilter_and_the_qdisc():
    stock, bare = swept("transmit-stages").values()
    assert until_descriptor_ns(bare) == approx(until_descriptor_ns(stock) - (80 + 130 + 100))
    assert bare["latency_us.mean"] == approx(stock["latency_us.mean"] - 0.31)


def test_a_stage_with_two_peaks_shows_in_the_latency():
    latency = swept("transmit-stages")["stock"]["latency_us"]
    assert latency["max"] - latency["min"] == approx(0.1)
    assert latency["mean"] - latency["min"] == approx(0.05, abs=0.005)


def forwarded_by_load(napi):
    rates = figures("router-livelock", "delivered_pps")
    return {load: rate for (mode, load), rate in rates.items() if mode == napi}


def test_a_router_without_napi_collapses():
    rates = forwarded_by_load("off")
    peak = max(rates.values())
    assert peak == approx(27_000, rel=0.1)
    assert rates["100kpps"] < peak / 5
    assert rates["line"] < peak / 5


def test_with_napi_it_holds_a_plateau():
    rates = forwarded_by_load("softirq")
    assert rates["line"] >= max(forwarded_by_load("off").values())
    for load in ["40kpps", "60kpps", "100kpps", "line"]:
        assert rates[load] == approx(max(rates.values()), rel=0.01)


def ping_rise_us(weight):
    def both_ways(variant):
        streams = swept("router-ping")[variant, weight]["streams"]
        return sum(streams[way]["latency_us"]["mean"] for way in ["request", "reply"])

    return both_ways("flood") - both_ways("idle")


def test_a_flood_delays_pings_by_a_poll_and_loses_none():
    assert 210 - 90 < ping_rise_us(64) < 480 - 125
    assert 1.4 * ping_rise_us(16) < ping_rise_us(64) < ping_rise_us(128) / 1.4
    for weight in [16, 64, 128]:
        streams = swept("router-ping")["flood", weight]["streams"]
        assert streams["flood"]["loss_pct"] > 50
        assert streams["request"]["packets"]["dropped"] == 0
        assert streams["reply"]["packets"]["dropped"] == 0


def test_before_napi_a_flood_starves_the_other_ports():
    assert swept("router-ping")["before_napi", 64]["streams.request.loss_pct"] > 90


def test_napi_interrupts_for_each_packet_until_it_is_overloaded():
    runs = swept("router-interrupts")
    each = {point: result["irqs_per_s"] / result["offered_pps"] for point, result in runs.items()}
    assert each["napi", "20kpps"] == approx(1, rel=0.1)
    assert each["napi", "20kpps"] > 1.5 * each["delay", "20kpps"]
    assert each["napi", "20kpps"] > each["napi", "100kpps"] > each["napi", "200kpps"]
    assert each["napi", "890kpps"] < 0.002
    # Those are the output port's: there are none if packets leave by the port that is flooded.
    one_port = run("router-interrupts", {"traffic.rate": "890kpps", "traffic.out_nic": "eth0"})
    assert one_port["irqs_per_s"] == 0


@pytest.mark.parametrize("frame", [64, 128, 256, 512, 1518])
def test_the_router_reaches_line_rate_from_256_bytes(frame):
    result = swept("router-sizes")[frame]
    line_rate = 1e9 / 8 / (frame + 20)
    if frame >= 256:
        assert result["delivered_pps"] == approx(line_rate, rel=0.005)
        assert result["packets.dropped"] == 0
    else:
        assert result["delivered_pps"] < 0.7 * line_rate
        assert "CPU 0 is saturated" in result["bottleneck"]


def test_a_second_cpu_helps_only_with_affinity_or_recycling():
    rates = figures("router-smp", "delivered_pps")
    assert rates["one_cpu"] == approx(302_000, rel=0.02)
    assert rates["no_affinity"] == approx(300_000, rel=0.02)
    assert rates["affinity"] > 1.5 * rates["one_cpu"]
    assert rates["recycling"] > 1.5 * rates["one_cpu"]
    remote = figures("router-smp", "counters.skb_freed_remotely")
    assert [variant for variant, count in remote.items() if count > 0] == ["no_affinity"]


def test_pktgen_with_cloning_and_smt_is_predicted():
    rates = figures("pktgen-ports", "delivered_pps")
    gbps = {point: rate * 1518 * 8 / 1e9 for point, rate in rates.items()}
    assert gbps["no_smt", 0] == approx(5.4, rel=0.02)
    assert gbps["no_smt", 100000] == approx(8.5, rel=0.02)
    assert gbps["smt", 0] == approx(7.4, rel=0.02)
    assert gbps["smt", 100000] == approx(10.0, rel=0.15)
