#!/usr/bin/env python3
"""Tests the bottleneck and the warnings on random scenarios, and prints each case that fails.

bottleneck: relieving what an overloaded run names must raise its delivered rate.
steadiness: a run must warn if, and only if, one ten times as long moves a headline figure.
"""

import argparse
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from random_scenarios import random_scenario
from reliefs import Reliever, Settings

import nicsim

_OVERLOAD_PCT = 5
_LEAST_GAIN = 1.01
_LONGER = 10
_MOVE = 0.1
# A smaller figure is judged against these, so loss must move by a point to count.
_HEADLINES = {
    "delivered_pps": 0,
    "loss_pct": 10,
    "latency_us.p50": 0,
    "latency_us.p99": 0,
    "cpu_busy_pct": 1,
    "irqs_per_s": 10_000,
}
_UNSTEADY = re.compile(r"steady|start-up|lengthen duration|^the [\w ]+ delivered nothing")


class Overload(NamedTuple):
    seed: int
    bottleneck: str
    before_pps: float
    after_pps: float

    @property
    def helped(self) -> bool:
        return self.after_pps > _LEAST_GAIN * self.before_pps


class Lengthened(NamedTuple):
    seed: int
    moved: dict[str, tuple[float, float]]
    """The figures that moved, from what to what."""
    warnings: list[str]


def _streams(seed: int) -> int:
    return 2 if seed % 5 == 4 else 1


def _figures(scenario: nicsim.Scenario) -> dict[str, Any]:
    return nicsim.run(scenario).flat()


def overloads(first_seed: int, factor: float, *, control: bool = False) -> Iterator[Overload]:
    """With `control`, something that the sentence does not name is relieved."""
    for seed in itertools.count(first_seed):
        scenario = random_scenario(seed, streams=_streams(seed))
        before = _figures(scenario)
        if before["loss_pct"] + before["queue_growth_pct"] < _OVERLOAD_PCT:
            continue
        apps = ["app."] if _streams(seed) == 1 else ["app.s0.", "app.s1."]
        settings: Settings = {}
        # A relief of the host holds the peer as it is, so the peer's comes last.
        for sentence in sorted(before["bottleneck"].split(" Also, "), key=lambda s: "peer" in s):
            reliever = Reliever(scenario, sentence, apps, factor)
            relief = reliever.named()
            if control:
                others = [reliever.cheaper_thread, reliever.cheaper_softirq, reliever.faster_link]
                others = [other for other in others if other != relief]
                relief = others[seed % len(others)]
            settings |= relief() if relief else {}
        after = _figures(scenario.with_(settings))
        yield Overload(seed, before["bottleneck"], before["delivered_pps"], after["delivered_pps"])


def lengthened(first_seed: int, duration: str | None = None) -> Iterator[Lengthened]:
    for seed in itertools.count(first_seed):
        scenario = random_scenario(seed, streams=_streams(seed))
        scenario = scenario.with_({"duration": duration} if duration else {})
        seconds = scenario.quantity("duration").number or 0
        short, long = _figures(scenario), _figures(scenario.with_({"duration": _LONGER * seconds}))
        pairs = {key: (short[key] or 0, long[key] or 0) for key in _HEADLINES}
        moved = {
            key: (first, second)
            for key, (first, second) in pairs.items()
            if abs(second - first) > _MOVE * max(first, _HEADLINES[key])
        }
        yield Lengthened(seed, moved, list(filter(_UNSTEADY.search, short["warnings"])))


def _check_bottleneck(options: argparse.Namespace) -> None:
    cases = list(
        itertools.islice(
            overloads(options.seed, options.factor, control=options.control), options.cases
        )
    )
    for case in cases:
        if not case.helped and not options.control:
            print(case)
    print(f"relief helped in {sum(case.helped for case in cases)} of {len(cases)} overloads")
    print(f"{sum(' Also, ' in case.bottleneck for case in cases)} of them named two things")


def _check_steadiness(options: argparse.Namespace) -> None:
    cases = list(itertools.islice(lengthened(options.seed, options.duration), options.cases))
    for case in cases:
        if bool(case.moved) != bool(case.warnings):
            print(case)
    groups = {"moved any figure": [case for case in cases if case.moved]}
    groups |= {f"moved {key}": [case for case in cases if key in case.moved] for key in _HEADLINES}
    groups["were steady"] = [case for case in cases if not case.moved]
    for name, group in groups.items():
        print(f"{sum(bool(case.warnings) for case in group)} warned of {len(group)} that {name}")


def main() -> None:
    checks = {"bottleneck": _check_bottleneck, "steadiness": _check_steadiness}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("--seed", type=int, default=0, help="of the first scenario")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--duration", help="steadiness: of the shorter run, in place of 20ms")
    parser.add_argument("--factor", type=float, default=1.25, help="bottleneck: of the relief")
    parser.add_argument("--control", action="store_true", help="bottleneck: relieve something else")
    options = parser.parse_args()
    checks[options.check](options)


if __name__ == "__main__":
    main()
