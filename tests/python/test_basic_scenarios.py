"""Each scenario in scenarios/basics shows the answer that its opening comment gives."""

from pathlib import Path

from pytest import approx
from swept_scenarios import ROOT, figures, swept


def test_every_scenario_asks_a_question_and_is_tested_here():
    paths = sorted((ROOT / "scenarios/basics").glob("*.toml"))
    assert paths
    for path in paths:
        assert path.read_text().splitlines()[0].endswith("?"), path
        assert f'"{path.stem}"' in Path(__file__).read_text(), path


def test_coalescing():
    p50 = figures("coalescing", "latency_us.p50")
    waited = figures("coalescing", "stages_us.moderation")
    irqs = figures("coalescing", "irqs_per_s")
    assert p50["2kpps", "timer", 100] - p50["2kpps", "timer", 0] == approx(100, abs=2)
    assert p50["2kpps", "throttle", 100] - p50["2kpps", "throttle", 0] == approx(0, abs=2)
    for kind in ("timer", "throttle"):
        assert irqs["2kpps", kind, 100] > 0.8 * irqs["2kpps", kind, 0]
        assert irqs["300kpps", kind, 100] == approx(1e6 / 100, rel=0.2)
        assert 100 / 4 < waited["300kpps", kind, 100] < 100 / 2


def test_ways_to_wait():
    p50 = figures("ways-to-wait", "latency_us.p50")
    assert p50["epoll"] > p50["block"] > p50["spin"] > p50["busy-poll"]
    idle = figures("ways-to-wait", "cpus.1.idle_pct")
    assert idle["spin"] == idle["busy-poll"] == 0
    assert min(idle["block"], idle["epoll"]) > 50


def test_idle_states_and_clock():
    p50 = figures("idle-states-and-clock", "latency_us.p50")
    assert p50["500pps", "C6", "3GHz"] > p50["500pps", "C1E", "3GHz"] + 200
    assert p50["500pps", "C6", "1.5GHz"] == approx(p50["500pps", "C6", "3GHz"], rel=0.03)
    assert p50["50kpps", "C6", "3GHz"] == approx(p50["50kpps", "C1E", "3GHz"], rel=0.01)
    assert p50["50kpps", "C6", "1.5GHz"] > 1.1 * p50["50kpps", "C6", "3GHz"]


def test_overload():
    runs = swept("overload")
    assert runs["250kpps"]["packets.dropped"] == 0
    assert runs["1Mpps"]["drops.socket"] == runs["1Mpps"]["packets.dropped"] > 0
    assert runs["2Mpps"]["cpus.0.softirq_pct"] > 1.5 * runs["1Mpps"]["cpus.0.softirq_pct"]
    assert runs["line"]["drops.nic"] > runs["line"]["drops.socket"]
    assert runs["line"]["latency_us.p50"] > runs["1Mpps"]["latency_us.p50"] + 200
    assert runs["line"]["delivered_pps"] == approx(runs["1Mpps"]["delivered_pps"], rel=0.1)


def test_cluster_node():
    mean = figures("cluster-node", "latency_us.mean")
    assert mean["coalescing", 8] - mean["interrupts", 8] == approx(2 * 50, rel=0.1)
    assert mean["busy_polling", 8] < 0.8 * mean["interrupts", 8]
    growth = {size: mean["coalescing", size] / mean["interrupts", size] for size in (8, "64KiB")}
    assert growth[8] > 2 * growth["64KiB"]
