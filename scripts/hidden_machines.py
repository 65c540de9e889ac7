#!/usr/bin/env python3
"""Checks a plain `calibrate` on machines and workloads that the model itself makes up.

Each machine has its costs drawn one by one, so that no group of the fit matches it exactly. The fit
gets eight rows with 2% of noise, and is scored on eight others without.
"""

import argparse
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

import nicsim
from nicsim_calibration.fit import quantities
from nicsim_calibration.fit.groups import groups
from nicsim_calibration.fit.targets import parse

_NOISE, _OWN_SPREAD, _GOOD_PCT = 0.02, 0.2, 5
_ROWS = 8
_TAILS = ["latency_us.p50", "latency_us.p99", "cpu_busy_pct"]
_COMMON = {"duration": "20ms", "warmup": "4ms", "cpu.max_cstate": "C1E"}
# For each kind of workload: its settings, what the rows vary, what they measure, and the range of
# the app's work in cycles.
_WORKLOADS: list[tuple[dict[str, Any], dict[str, list[Any]], list[str], tuple[int, int]]] = [
    (
        {"app.kind": "echo", "app.socket": "tcp", "traffic.pattern": "closed_loop"},
        {
            "nic.rx_usecs": [0, 8, 20, 50],
            "traffic.payload": [64, 1400, 8192],
            "traffic.flows": [1, 4],
        },
        ["transactions_per_s"],
        (500, 100_000),
    ),
    (
        {"traffic.pattern": "poisson"},
        {
            "nic.rx_usecs": [0, 10, 30, 100],
            "traffic.rate": [20e3, 60e3, 120e3],
            "app.batch": [1, 16],
        },
        [*_TAILS, "irqs_per_s"],
        (100, 4000),
    ),
    (
        {"traffic.rate": "3Mpps", "duration": "8ms"},
        {"traffic.frame": [64, 200, 380], "app.batch": [1, 4, 32], "app.cpus": [[0], [1]]},
        ["delivered_pps"],
        (100, 4000),
    ),
    (
        {"app.kind": "echo", "app.socket": "tcp", "app.wait": "epoll", "app.cpus": "0-1"}
        | {"nic.queues": 2, "traffic.pattern": "poisson", "traffic.flows": 64, "duration": "50ms"},
        {
            "nic.rx_usecs": [0, 20, 60, 150],
            "traffic.rate": [15e3, 40e3],
            "cpu.clock": ["2GHz", "3GHz"],
        },
        _TAILS,
        (1000, 20_000),
    ),
    (
        {"app.kind": "echo", "traffic.pattern": "closed_loop", "peer.model": "mirror"},
        {
            "nic.rx_usecs": [0, 10, 40],
            "app.busy_poll": ["0us", "50us"],
            "traffic.outstanding": [1, 2, 8],
        },
        ["latency_us.mean", "cpu_busy_pct"],
        (500, 30_000),
    ),
]


def hidden_values(random: np.random.Generator, cycles: tuple[int, int]) -> dict[str, Any]:
    """A machine around `generic`, an app and a path."""
    empty = nicsim.Scenario.parse("")
    known = {each.key: each.value for each in empty.profile_settings()} | {"costs.scale": 1}
    values = {}
    for group in groups():
        shift = np.log(group.within) * random.standard_normal()
        for key in [
            key for key in group.ranges if key in known and key.startswith(("costs.", "cpu.c1"))
        ]:
            factor = np.exp(shift + _OWN_SPREAD * random.standard_normal())
            scaled = quantities.scaled(parse(empty, key, known[key]), quantities.Part.WHOLE, factor)
            values[key] = quantities.written(scaled)
    return values | {
        "app.work": f"{np.exp(random.uniform(*np.log(cycles))):.0f}cycles",
        "app.work_cv": random.uniform(0, 0.8),
        "link.delay": f"{np.exp(random.uniform(0, np.log(100))):.2f}us",
    }


def check(seed: int, jobs: int | None) -> Mapping[str, float]:
    """The errors of one fit on its other rows, in percent."""
    random = np.random.default_rng(seed)
    settings, axes, figures, cycles = _WORKLOADS[seed % len(_WORKLOADS)]
    scenario = nicsim.Scenario.parse("").with_(_COMMON | settings)
    truth = scenario.with_profile_values(hidden_values(random, cycles))
    grid = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

    def measured(row: dict[str, Any], noise: float) -> dict[str, Any]:
        result = nicsim.run(truth.with_(row))
        found = {key: result[key] * np.exp(noise * random.standard_normal()) for key in figures}
        return row | {key: min(v, 100) if key.endswith("_pct") else v for key, v in found.items()}

    order = random.permutation(len(grid))
    rows = [measured(grid[index], _NOISE) for index in order[:_ROWS]]
    others = [measured(grid[index], 0) for index in order[_ROWS : 2 * _ROWS]]
    fit = nicsim.calibrate(scenario, rows, suggestion=False, jobs=jobs)
    validation = nicsim.validate(fit.scenario, others, interval=True, jobs=jobs)
    errors = [abs(each.error_pct) for each in validation.comparisons]
    assert validation.coverage
    return {
        "median": float(np.median(errors)),
        "mean": float(np.mean(errors)),
        "worst": max(errors),
        "held": validation.coverage.held_pct,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=30, help="how many machines")
    parser.add_argument("--seed", type=int, default=0, help="of the first")
    parser.add_argument("--jobs", "-j", type=int, metavar="N", help="runs at a time")
    options = parser.parse_args()
    found = []
    for seed in range(options.seed, options.seed + options.count):
        found.append(check(seed, options.jobs))
        print(seed, *(f"{name} {size:.1f}%" for name, size in found[-1].items()), flush=True)
    for name in ("median", "mean", "worst"):
        good = sum(each[name] <= _GOOD_PCT for each in found)
        print(f"The {name} error is within {_GOOD_PCT}% for {good} of {len(found)} machines.")
    print(f"The 90% intervals hold {np.mean([each['held'] for each in found]):.0f}%.")


if __name__ == "__main__":
    main()
