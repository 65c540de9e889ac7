#!/usr/bin/env python3
"""Measures how often `duration = "auto"` is as close to a much longer run as it says.

Each kind of scenario runs under many seeds, and once under another seed for many times their median
duration. A figure counts if it lies within the precision that its run reported.
"""

import argparse
import statistics
from collections.abc import Mapping

import nicsim

_POISSON = {"traffic.pattern": "poisson"}
_KINDS: Mapping[str, Mapping[str, object]] = {
    "light": _POISSON | {"traffic.rate": "20kpps"},
    "near_saturation": _POISSON
    | {"traffic.rate": "40kpps", "app.work": "20us", "app.work_cv": 1, "app.cpus": [1]},
    "closed_loop_tcp": {
        "traffic.pattern": "closed_loop",
        "traffic.flows": 8,
        "app.kind": "echo",
        "app.socket": "tcp",
        "app.work": "20us",
        "app.work_cv": 2,
    },
    "bursts": {
        "traffic.pattern": "burst",
        "traffic.rate": "100kpps",
        "traffic.burst": 16,
        "traffic.burst_cv": 0.5,
    },
    "lossy": _POISSON
    | {"traffic.rate": "50kpps", "app.work": "20us", "app.work_cv": 1, "app.so_rcvbuf": "8KiB"},
    "on_off": _POISSON
    | {
        "traffic.rate": "100kpps",
        "traffic.on_time": "1ms",
        "traffic.off_time": "2ms",
        "traffic.on_off_cv": 1,
    },
}
# A smaller figure is judged against these.
_HEADLINES = {
    "delivered_pps": 0,
    "loss_pct": 1,
    "latency_us.mean": 0,
    "latency_us.p50": 0,
    "latency_us.p99": 0,
    "cpu_busy_pct": 1,
}


def _is_within(run: nicsim.Result, long: nicsim.Result, key: str) -> bool:
    reach = run["auto.precision_pct"] / 100 * max(run[key], _HEADLINES[key])
    return bool(abs(run[key] - long[key]) <= reach)


def _check(kind: str, options: argparse.Namespace) -> None:
    scenario = nicsim.Scenario.from_dict(_KINDS[kind])
    automatic = scenario.with_({"duration": "auto", "precision": options.precision})
    seeds = range(options.seed, options.seed + options.seeds)
    runs = [nicsim.run(automatic.with_({"seed": seed})) for seed in seeds]
    seconds = statistics.median(run["auto.duration_s"] for run in runs)
    long = nicsim.run(scenario.with_({"duration": options.longer * seconds, "seed": seeds.stop}))
    reached = statistics.median(run["auto.precision_pct"] for run in runs)
    print(
        f"{kind}: the median run took {seconds:g} s and reached {reached:.2g}%; "
        f"{sum(bool(run['warnings']) for run in runs)} warned"
    )
    for key in _HEADLINES:
        within = sum(_is_within(run, long, key) for run in runs)
        print(f"  {key:16} {long[key]:10.5g}  {within} of {len(runs)} within", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kind", choices=_KINDS, action="append", help="by default, all")
    parser.add_argument("--precision", default="5%")
    parser.add_argument("--seed", type=int, default=1, help="the first")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--longer", type=float, default=40, help="how many times")
    options = parser.parse_args()
    for kind in options.kind or _KINDS:
        _check(kind, options)


if __name__ == "__main__":
    main()
