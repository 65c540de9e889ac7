"""Ranges, Sobol samples and replicates."""

import statistics

import pandas as pd
import pytest

import nicsim
from nicsim.sweeping.plan import plan_grid, plan_sobol


def values(plan, key):
    return [point.settings[key] for point in plan.points]


@pytest.mark.parametrize(
    ("key", "axis", "expected"),
    [
        ("nic.rx_usecs", "0..25:step=10", [0, 10, 20]),
        ("nic.rx_usecs", [0, "10..30us:n=3"], [0, "10us", "20us", "30us"]),
        ("nic.rx_usecs", "500us..1ms:step=0.25ms", ["500us", "750us", "1000us"]),
        ("traffic.rate", "10kpps..1Mpps:n=3:log", ["10kpps", "100kpps", "1000kpps"]),
        ("traffic.rate", "500Mbit/s..1Gbit/s:n=2", ["500Mbit/s", "1000Mbit/s"]),
        ("kernel.rmem_max", "256KiB..1MiB:n=3:log", [262144, 524288, 1048576]),
        ("traffic.payload", "64..66:n=9", [64, 65, 66]),
        ("app.work", "500ns..1us:n=2", ["500ns", "1000ns"]),
        ("costs.noise", "0..0.3:step=0.1", [0, 0.1, 0.2, 0.3]),
        ("profile", ["../other.toml"], ["../other.toml"]),
    ],
)
def test_a_range_stands_for_its_values(sink, key, axis, expected):
    assert values(plan_grid(sink, {key: axis}), key) == expected


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ("1kpps..2kpps", "needs :step=X or :n=N"),
        ("2kpps..1kpps:n=2", "below the high"),
        ("0..9:n=3:log", "cannot start at 0"),
        ("1..9:step=0", "above 0"),
        ("1..9:n=1", "at least 2"),
        ("1..9:by=2", "write LOW..HIGH"),
        ("1kpps..1Gbit/s:n=2", "or both as bit rates"),
        ("1..1e15:step=1", "more than the limit"),
    ],
)
def test_a_bad_range_is_refused(sink, axis, message):
    with pytest.raises(nicsim.InputError, match=message):
        plan_grid(sink, {"traffic.rate": axis})


def test_a_sobol_sample_fills_every_stratum_and_extends_a_smaller_one(sink):
    axes = {"costs.noise": "0..1", "nic.gro": [True, False]}
    points = [point.settings for point in plan_sobol(sink, axes, 16).points]
    strata = {(int(8 * point["costs.noise"]), point["nic.gro"]) for point in points}
    assert len(strata) == 16
    assert [point.settings for point in plan_sobol(sink, axes, 5).points] == points[:5]


def test_replicates_give_the_mean_and_students_interval(sink):
    poisson = sink.with_({"traffic.pattern": "poisson", "seed": 7})
    (row,) = nicsim.sweep(poisson, {"nic.rx_usecs": [9]}, replicates=4).to_dict("records")
    runs = [nicsim.run(poisson.with_({"nic.rx_usecs": 9, "seed": seed})) for seed in range(7, 11)]
    rates = [run["delivered_pps"] for run in runs]
    assert row["delivered_pps"] == pytest.approx(statistics.mean(rates))
    assert row["ci95.delivered_pps"] == pytest.approx(3.1824 * statistics.stdev(rates) / 2, 1e-4)
    assert row["ci95.loss_pct"] == 0


def test_the_command_samples_and_its_output_is_a_valid_table(cli):
    vary = ["--vary", "nic.rx_usecs=0..100", "--vary", "app.cpus=[0],[0,1]"]
    done = cli("sweep", "sink.toml", *vary, "--sobol", "4", "--replicates", "2", "-o", "a.csv")
    assert done.returncode == 0
    assert sorted(pd.read_csv("a.csv")["app.cpus"]) == ["[0,1]", "[0,1]", "[0]", "[0]"]
    cli("sweep", "sink.toml", "--points", "a.csv", "--replicates", "2", "-o", "b.csv")
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), pd.read_csv("b.csv"))
