"""Reported problems and published testbeds. Each scenario credits the figures used here."""

import pytest
from pytest import approx
from swept_scenarios import ROOT, figures, run, swept

import nicsim

# By TSO and BQL.
TRANSACTIONS = {(True, False): 36, (False, False): 234, (True, True): 535, (False, True): 914}

# By the size of a write: the percentage of cycles left to the process, and to both CPUs.
ZERO_COPY = {"4KiB": (41, 79), "16KiB": (18, 67), "64KiB": (11, 64), "1MiB": (8, 61)}


@pytest.mark.parametrize(("name", "target_pct"), [("bql-e1000", 15), ("afpacket-i40e", 12)])
def test_testbed_meets_its_target(name, target_pct):
    testbed = ROOT / "calibration" / "testbeds" / name
    check = nicsim.validate(testbed / "scenario.toml", testbed / "check.csv", jobs=1)
    (error,) = check.figures.values()
    assert error.median_pct <= target_pct


def test_bql_and_tso_set_the_transaction_rate():
    assert figures("tx-ring-bufferbloat", "transactions_per_s") == approx(TRANSACTIONS, rel=0.15)


@pytest.mark.parametrize(
    ("tso", "bql", "seen_in_ring_kb"),
    [
        (True, False, (3000, 3200)),
        (False, False, (453, 453)),
        (True, True, (156, 194)),
        (False, True, (66, 66)),
    ],
)
def test_a_round_trip_is_the_ring_over_the_link_rate(tso, bql, seen_in_ring_kb):
    least_us, most_us = (8 * kb + 500 for kb in seen_in_ring_kb)
    round_trip_us = swept("tx-ring-bufferbloat")[tso, bql]["streams.rr.latency_us.mean"]
    assert 0.9 * least_us < round_trip_us < 1.1 * most_us


def test_priority_cannot_help_behind_a_full_ring():
    bloated = swept("tx-ring-bufferbloat")[True, False]["streams.rr"]
    assert bloated["stages_us"]["tx_ring"] > 0.9 * bloated["latency_us"]["mean"]

    # With windows that the ring can hold, the qdisc is empty and priority changes nothing at all.
    def round_trip(priority, bql):
        settings = {"kernel.tcp_cwnd": 8, "duration": "300ms", "warmup": "100ms"}
        settings |= {"traffic.rr.priority": priority, "kernel.bql": bql, "traffic.bulk.flows": 50}
        return run("tx-ring-bufferbloat", settings)["streams.rr.latency_us.mean"]

    assert round_trip(6, bql=False) == approx(round_trip(0, bql=False), rel=0.02)
    assert round_trip(6, bql=True) < round_trip(0, bql=True) / 3


def test_bql_leaves_the_bulk_rate_unchanged():
    for result in swept("tx-ring-bufferbloat").values():
        assert result["streams.bulk.delivered_gbps"] == approx(1448 / 1538, rel=0.01)
        assert result["packets.dropped"] == 0


def cycles_left_pct(copying, pinning):
    """Of the process, which has CPU 1, and of both CPUs."""
    process = (100 - pinning["cpus.1.idle_pct"]) / (100 - copying["cpus.1.idle_pct"])
    return 100 * process, 100 * pinning["cpu_busy_pct"] / copying["cpu_busy_pct"]


def zero_copy_left(size):
    runs = swept("zero-copy-send")
    return cycles_left_pct(runs[size, False], runs[size, True])


@pytest.mark.parametrize("size", ZERO_COPY)
def test_zero_copy_leaves_the_published_share_of_cycles(size):
    assert zero_copy_left(size) == approx(ZERO_COPY[size], rel=0.15)
    assert swept("zero-copy-send")[size, True]["delivered_gbps"] == approx(9.41, rel=0.01)


def test_the_saving_grows_with_size_and_levels_off_near_40_percent():
    savings = [100 - zero_copy_left(size)[1] for size in ZERO_COPY]
    assert savings == sorted(savings)
    assert savings[-1] == approx(40, abs=5)
    assert savings[-1] - savings[-2] < (savings[1] - savings[0]) / 3


def test_nothing_is_saved_where_the_data_is_copied_anyway():
    copying, pinning = (
        run("zero-copy-send", {"nic.sg": False, "app.msg_zerocopy": on}) for on in [False, True]
    )
    assert min(cycles_left_pct(copying, pinning)) >= 100
    assert pinning["counters.zerocopy_copied"] == pinning["counters.zerocopy_completions"] > 0


def test_a_busy_sender_gains_at_a_size_where_an_idle_one_loses():
    idle = figures("zerocopy-break-even", "cpu_busy_pct")
    assert idle[5792, True] > idle[5792, False]
    assert idle[11584, True] < idle[11584, False]
    assert zero_copy_left("4KiB")[1] < 100
    busy = swept("zero-copy-send")["4KiB", True]["counters"]
    assert busy["zerocopy_completions"] > 100 * busy["zerocopy_notifications"]
