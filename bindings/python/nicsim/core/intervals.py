"""How far to trust a run under a fitted profile: its 90% intervals, and the calibrated range."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from nicsim._core import InputError
from nicsim.core.calibrated import Calibrated, Error
from nicsim.core.scenario import Scenario
from nicsim.files.wording import cell_text, suggestion

HEADLINE = (
    "delivered_pps",
    "transactions_per_s",
    "latency_us.mean",
    "latency_us.p50",
    "latency_us.p99",
    "irqs_per_s",
    "cpu_busy_pct",
)
"""The figures that describe a run best, and that tools on a real host can measure."""

GROUP = "interval."
"""A result has `interval.FIGURE.low` and `interval.FIGURE.high`."""

_STREAM_OFFERED = r"streams\.[^.]+\.offered_pps"


def range_warnings(scenario: Scenario) -> list[str]:
    """A warning for each setting that lies beyond those of the fit rows."""
    warnings = []
    for key, span in scenario.calibrated.ranges.items() if scenario.calibrated else ():
        key = key.removeprefix(f"workloads.{scenario.value('workload')}.")
        if key.startswith("workloads."):
            continue
        listed = span if isinstance(span, list) else [span["min"], span["max"]]
        try:
            given, value = _in_effect(scenario, key)
            known = [_in_effect(scenario, key, each)[1] for each in listed]
        except InputError:
            continue  # The key is of a NIC, app or stream that this scenario lacks.
        numbers = [each for each in (value, *known) if isinstance(each, float)]
        between = isinstance(span, dict) and len(numbers) == 3 and sorted(numbers)[1] == value
        if not between and value not in known:
            texts = dict.fromkeys(map(cell_text, listed))
            values = (", " if isinstance(span, list) else " to ").join(texts)
            warnings.append(
                f"{given} = {cell_text(scenario.value(given))} is outside the range that the "
                f"profile was calibrated on ({values if given == key else f'{key} = {values}'})."
            )
    return warnings


def _in_effect(running: Scenario, key: str, instead: object = None) -> tuple[str, float | str]:
    """The key that decides this setting, and its value. A message's size is that of its payload."""
    scenario = running if instead is None else running.with_({key: instead})
    stream, _, name = key.rpartition(".")
    if name not in ("frame", "payload"):
        return key, scenario.comparable(key)
    if (payload := scenario.comparable(f"{stream}.payload")) != "auto":
        return f"{stream}.payload", payload
    size = scenario.comparable(f"{stream}.frame")
    if isinstance(size, float):
        overheads = running._native.frame_overheads()
        own = scenario.canonical_key(key).split(".")[-2]
        size -= overheads.get(own) or next(iter(overheads.values()))
    return f"{stream}.frame", size


def require_ensemble(scenario: Scenario) -> Calibrated:
    """Raises InputError if the scenario's profile can give no interval."""
    calibrated = scenario.calibrated
    if not calibrated or not calibrated.ensemble or not calibrated.errors:
        raise InputError(
            f"profile {scenario.profile_name or '(none)'} has no ensemble of fits, so it gives no "
            "interval; fit one to measurements with `nicsim calibrate`"
        )
    return calibrated


def members(scenario: Scenario) -> list[Scenario]:
    """The scenario under each other acceptable fit. A value changed since the fit stays."""
    ensemble = require_ensemble(scenario).ensemble
    current = {setting.key: setting.value for setting in scenario.profile_settings()}
    free = {key: values for key, values in ensemble.items() if current.get(key) == values[0]}
    bare = scenario.with_calibrated(None)
    return [
        bare.with_profile_values({key: values[index] for key, values in free.items()})
        for index in range(1, max(map(len, ensemble.values())))
    ]


def with_intervals(
    scenario: Scenario,
    figures: Mapping[str, Any],
    others: Sequence[Mapping[str, Any]],
    wanted: Sequence[str],
) -> dict[str, Any]:
    """A run's figures, with intervals from them and from those of the ensemble's runs.

    They are for the `wanted` figures, or else for the headline ones and those that were fitted.
    """
    errors = require_ensemble(scenario).errors
    widest = Error(*map(max, zip(*errors.values(), strict=True)))
    found: dict[str, Any] = {}
    borrowed = []
    warnings = list(figures["warnings"])
    for key in wanted or dict.fromkeys([*HEADLINE, *errors]):
        low = high = None
        if not isinstance(value := figures.get(key, ""), int | float | None):
            hint = suggestion(key, figures.keys() - {key})
            warnings += [f"interval: this run has no number '{key}'{hint}"] if wanted else []
        elif value is not None:
            low, high = _interval(
                value, [each.get(key) for each in others], errors.get(key, widest)
            )
            least, most = _possible(scenario, key, [figures, *others])
            low, high = max(low, min(value, least)), min(high, max(value, most))
            borrowed += [] if key in errors else [key]
        found |= {f"{GROUP}{key}.low": low, f"{GROUP}{key}.high": high}
    if borrowed and not require_ensemble(scenario).machines:
        warnings.append(
            f"No fit row measured {', '.join(borrowed)}, so the intervals there assume the largest "
            "error of the figures that were measured."
        )
    return {**figures, **found, "warnings": warnings}


def _interval(value: float, others: Sequence[float | None], error: Error) -> tuple[float, float]:
    residual, left_out = (math.log1p(size / 100) for size in error)
    given = [other for other in others if other is not None]
    if not value or not all(given):
        # A ratio to zero says nothing, so take the members' range.
        return 0.0, max([value, *given]) * math.exp(max(residual, left_out))
    spread = math.sqrt(sum(math.log(other / value) ** 2 for other in given) / max(len(given), 1))
    # The error of a row left out already includes the doubt about the parameters, so it is a floor.
    reach = max(math.hypot(_student_95(len(given)) * spread, residual), left_out)
    return value * math.exp(-reach), value * math.exp(reach)


def _student_95(degrees: int) -> float:
    """The 95th percentile of Student's t, by Fisher's series; SciPy is slow to import."""
    return 1.645 + 1.524 / max(degrees, 1) + 1.42 / max(degrees, 1) ** 2


def _possible(
    scenario: Scenario, key: str, runs: Sequence[Mapping[str, Any]]
) -> tuple[float, float]:
    """The least and the most that a figure could be, whatever the host's costs."""
    figures = runs[0]
    named = [name.split(".")[1] for name in figures if re.fullmatch(_STREAM_OFFERED, name)]
    streams = {f"streams.{name}.": f"traffic.{name}." for name in named} or {"": "traffic."}
    group = next((each for each in streams if key.startswith(each)), "")
    name = key.removeprefix(group)
    if name.endswith("_pct"):
        return 0.0, 100.0
    if name.startswith(("packets.", "drops.")):
        fixed = len({each[f"{group}packets.offered"] for each in runs}) == 1
        return 0.0, figures[f"{group}packets.offered"] if fixed else math.inf
    if name.startswith("latency_us.") and figures[f"{group}transactions_per_s"]:
        round_trip_us = 2e6 * (scenario.quantity("link.delay").number or 0)
        return min(round_trip_us, figures[f"{group}latency_us.min"]), math.inf
    if name not in ("offered_pps", "delivered_pps", "delivered_gbps", "transactions_per_s"):
        return 0.0, math.inf

    least = most = 0.0
    for each, traffic in ({group: streams[group]} if group else streams).items():
        low, high = _offered(scenario, traffic, [run[f"{each}offered_pps"] for run in runs])
        delivered, gbps = figures[f"{each}delivered_pps"], figures[f"{each}delivered_gbps"]
        if name == "offered_pps":
            least, most = least + low, most + high
        elif gbps:
            high = min(high, delivered * _link_gbps(scenario, traffic) / gbps)
            most += high * gbps / delivered if name == "delivered_gbps" else high
        else:
            most += high
    return least, most


def _offered(scenario: Scenario, traffic: str, offered: Sequence[float]) -> tuple[float, float]:
    """The range of a stream's offered rate, given what each fit's run offered."""
    pattern = scenario.comparable(f"{traffic}pattern")
    if pattern == "closed_loop":
        return 0.0, math.inf
    if math.isclose(min(offered), max(offered), rel_tol=0.005):
        return offered[0], offered[0]
    # The costs hold its sender back.
    rate = scenario.quantity(f"{traffic}rate")
    asked = rate.kind == "rate" and pattern in ("constant", "poisson", "burst") and rate.number
    return 0.0, asked or math.inf


def _link_gbps(scenario: Scenario, traffic: str) -> float:
    """Infinite on veth, and where the stream leaves the choice among several NICs to the model."""
    nic = scenario.value(f"{traffic}nic")
    port = "nic." if nic == "auto" else f"nic.{nic}."
    if scenario.comparable(f"{port}driver") == "veth" or (nic == "auto" and traffic != "traffic."):
        return math.inf
    speed = scenario.quantity(f"{port}speed").number or scenario.quantity("link.speed").number
    return (speed or math.inf) / 1e9
