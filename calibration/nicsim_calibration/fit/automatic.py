"""What a fit frees when nobody says: the machine's costs, and what a user cannot know."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nicsim.core.scenario import Scenario
from nicsim.running.parallel import Workers
from nicsim_calibration.fit import quantities
from nicsim_calibration.fit.groups import groups
from nicsim_calibration.fit.measurements import configure
from nicsim_calibration.fit.quantities import Part
from nicsim_calibration.fit.targets import Target, parse
from nicsim_calibration.fit.workloads import Workload, is_of_workload, scoped, split_scope

CLIENT_THREADS = 1024
"""A fitted client's work is a delay, and no queue, unless the scenario gives it fewer threads."""

_TAILS = ("latency_us.p90", "latency_us.p99", "latency_us.p99_9")
_CPU_TIMES = ("cpu_busy_pct", "cpu_unhalted_pct", "app_cpu_pct")
# These owe more than rates and medians do to what the model leaves out.
_WEIGHTS = {
    "latency_us.p90": 0.7,
    "latency_us.p99": 0.5,
    "latency_us.p99_9": 0.25,
    "latency_us.max": 0.1,
    "irqs_per_s": 0.4,
    **dict.fromkeys(_CPU_TIMES, 0.5),
    "peer_app_cpu_pct": 0.5,
}
_UNKNOWN_WITHIN = 5.0


def default_weights(figures: Sequence[str]) -> dict[str, float]:
    """The largest is 1."""
    weights = {figure: _WEIGHTS.get(figure, 1.0) for figure in figures}
    return {figure: weight / max(weights.values()) for figure, weight in weights.items()}


def machine_targets(scenario: Scenario) -> list[Target]:
    """Each key of a group that the profile has above zero, and each variant's own."""
    profile = {setting.key: setting.value for setting in scenario.profile_settings()}
    variants = sorted({s for key in profile if (s := split_scope(key)[0]).startswith("variants.")})
    targets = []
    for group in groups():
        for scope in ("", *variants):
            keys = [f"{scope}.{key}".lstrip(".") for key in group.ranges]
            keys = [key for key in keys if not is_of_workload(key)]
            keys = [key for key in keys if _can_scale(scenario, key, profile.get(key))]
            tie = f"{scope}.{group.name}".lstrip(".") if len(keys) > 1 else ""
            targets += [Target(key, within=group.within, tie=tie) for key in keys]
    return targets


def _can_scale(scenario: Scenario, key: str, value: object) -> bool:
    if value is None:
        return key == "costs.scale"
    return quantities.size(parse(scenario, key, value), Part.WHOLE, 1.0) > 0


def workload_targets(workload: Workload, workers: Workers) -> list[Target]:
    """The app's work and the client's delays, with priors that the rows leave room for."""
    scenario = workload.scenario
    return [
        Target(scoped(scenario, key), part, prior=parse(scenario, key, prior), within=within)
        for key, part, prior, within in _unknowns(workload, workers)
    ]


def _unknowns(workload: Workload, workers: Workers) -> Iterator[tuple[str, Part, Any, float]]:
    scenario, measurements = workload.scenario, workload.measurements
    rows = [configure(scenario, row) for row in measurements.rows]
    runs = [result.flat() for result in workers.map(workers.run, rows)]
    measured = [row.measured for row in measurements.rows]
    round_trip = min(map(_round_trip_s, runs, measured))
    has_tails = any(figure in _TAILS for figure in measurements.figures)
    if round_trip < math.inf:
        yield "link.delay", Part.WHOLE, f"{round_trip / 8:.12f}s", _UNKNOWN_WITHIN
        if has_tails and scenario.comparable("peer.model") == "ideal":
            yield "peer.work", Part.WHOLE, f"{round_trip / 8:.12f}s", 3
            yield "peer.work_cv", Part.WHOLE, 0.7, 2

    if "clock_ghz" in measurements.figures and not scenario.quantity("cpu.clock_ramp").number:
        yield "cpu.clock_ramp", Part.WHOLE, "20us", 3

    work = min(round_trip, *map(_cpu_s_each, rows, runs, measured)) / 10
    if work == math.inf:
        return
    cycles = f"{work * (scenario.quantity('cpu.clock').number or 0):.6f}cycles"
    yield "costs.cache_miss", Part.WHOLE, f"{min(work / 3, 3e-7):.12f}s", 3
    for app in _apps(scenario):
        if "cpu.clock" in measurements.varied:
            both = f"{cycles} + {work / 4:.12f}s"
            yield f"{app}.work", Part.CYCLES, both, _UNKNOWN_WITHIN
            yield f"{app}.work", Part.TIME, both, 3
        else:
            yield f"{app}.work", Part.WHOLE, cycles, _UNKNOWN_WITHIN
        if round_trip < math.inf and any(each in _CPU_TIMES for each in measurements.figures):
            yield f"{app}.work_after", Part.WHOLE, cycles, _UNKNOWN_WITHIN
            yield f"{app}.work_on_waking", Part.WHOLE, cycles, 3
        if has_tails:
            yield f"{app}.work_cv", Part.WHOLE, 0.4, 2.5


def _round_trip_s(run: Mapping[str, Any], measured: Mapping[str, float]) -> float:
    """As a row gives it, or implies it by its rate. The run is that of the starting profile."""
    if not run["transactions_per_s"]:
        return math.inf
    for figure in ("latency_us.min", "latency_us.p50", "latency_us.mean", *_TAILS):
        if measured.get(figure):
            return measured[figure] / 1e6
    rate = measured.get("transactions_per_s") or measured.get("delivered_pps")
    in_flight: float = run["transactions_per_s"] * run["latency_us.mean"] / 1e6
    return in_flight / (rate or run["transactions_per_s"])


def _cpu_s_each(row: Scenario, run: Mapping[str, Any], measured: Mapping[str, float]) -> float:
    rate = measured.get("delivered_pps") or run["delivered_pps"]
    return (row.quantity("cpu.cores").number or 1) / rate if rate else math.inf


def _apps(scenario: Scenario) -> list[str]:
    settings = scenario._native.settings()
    return [
        key.removesuffix(".work")
        for key in settings
        if key.startswith("app.") and key.endswith(".work")
    ]
