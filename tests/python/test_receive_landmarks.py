"""Multiqueue sockets, and receive livelock."""

import pytest
from pytest import approx
from swept_scenarios import figures, run, swept

OVERLOAD = ("4Mpps", "8Mpps", "line")


def test_a_socket_for_each_queue_escapes_the_rings_lock():
    runs = swept("multiqueue-sockets")
    shared, bound = runs["l5640-one-socket"], runs["l5640-bound"]
    assert shared["delivered_pps"] == approx(0.73e6, rel=0.10)
    assert bound["delivered_pps"] == approx(4.20e6, rel=0.10)
    # Nearly every packet waits, and one socket is far faster if the lock moves for free.
    assert shared["counters.lock_contentions"] > 0.9 * shared["counters.tp_packets"]
    assert bound["counters.lock_contentions"] == 0
    free = run("multiqueue-sockets", {"costs.remote_core": 0, "app.buffer_size": "128MiB"})
    assert free["delivered_pps"] > 3 * shared["delivered_pps"]


def test_two_nodes_gain_less_for_each_core():
    rate = figures("multiqueue-sockets", "delivered_pps")
    assert rate["e5530-one-socket"] == approx(0.80e6, rel=0.15)
    assert rate["e5530-bound"] == approx(4.6e6, rel=0.15)
    assert rate["e5530-bound"] / 8 < rate["l5640-bound"] / 6
    gain = {cpu: rate[f"{cpu}-bound"] / rate[f"{cpu}-one-socket"] for cpu in ("l5640", "e5530")}
    assert gain["e5530"] / 8 < gain["l5640"] / 6


def test_taps_fall_behind_a_fanout_group():
    runs = swept("taps-per-queue")
    eight = runs["bound-8"]
    assert eight["counters.tap_visits"] / eight["counters.tp_packets"] == approx(8, rel=0.01)
    rate = figures("taps-per-queue", "delivered_pps")
    assert rate["fanout-64"] == approx(8 * rate["fanout-8"], rel=0.05)
    assert 1 > rate["bound-8"] / rate["fanout-8"] > 2 * rate["bound-64"] / rate["fanout-64"]


def test_without_napi_the_rate_collapses():
    runs = swept("livelock")
    peak = max(result["delivered_pps"] for (napi, _), result in runs.items() if napi == "off")
    flooded = runs["off", "line"]
    assert flooded["delivered_pps"] < peak / 10
    assert flooded["cpus.0.hardirq_pct"] > 85
    assert flooded["drops.backlog"] > 0


def test_with_napi_the_rate_holds():
    rate = figures("livelock", "delivered_pps")
    for offered in OVERLOAD:
        assert rate["softirq", offered] >= rate["softirq", "1Mpps"] == approx(1e6, rel=0.01)


@pytest.mark.parametrize("version", ["4.9", "5.15", "6.4"])
def test_it_holds_on_every_kernel_that_defers_to_ksoftirqd(version):
    result = run("livelock", {"kernel.version": version})
    assert result["delivered_pps"] > 1e6


def test_just_under_saturation_the_softirq_still_crowds_out_the_reader():
    dip = swept("livelock")["softirq", "2Mpps"]
    assert dip["drops.nic"] == 0
    assert dip["cpus.0.softirq_pct"] > 75
    assert dip["delivered_pps"] < 0.5e6
