"""How far to trust a run under a fitted profile: its 90% intervals, and the calibrated range."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from nicsim._core import InputError
from nicsim.core.calibrated import Calibrated, Error
from nicsim.core.scenario import Scenario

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

# What a frame adds to its payload, with the FCS.
_UDP_OVERHEAD, _TCP_OVERHEAD = 46, 70


def range_warnings(scenario: Scenario) -> list[str]:
    """A warning for each setting that lies beyond those of the fit rows."""
    warnings = []
    for key, span in scenario.calibrated.ranges.items() if scenario.calibrated else ():
        listed = span if isinstance(span, list) else [span["min"], span["max"]]
        try:
            given, value = _in_effect(scenario, key)
            known = [_in_effect(scenario.with_({key: each}), key)[1] for each in listed]
        except InputError:
            continue  # The key is of a NIC, app or stream that this scenario lacks.
        numbers = [each for each in (value, *known) if isinstance(each, float)]
        between = isinstance(span, dict) and len(numbers) == 3 and sorted(numbers)[1] == value
        if not between and value not in known:
            texts = dict.fromkeys(map(_text, listed))
            values = (", " if isinstance(span, list) else " to ").join(texts)
            warnings.append(
                f"{given} = {_text(scenario.value(given))} is outside the range that the profile "
                f"was calibrated on ({values if given == key else f'{key} = {values}'})."
            )
    return warnings


def _in_effect(scenario: Scenario, key: str) -> tuple[str, float | str]:
    """The key that decides this setting, and its value. A message's size is that of its payload."""
    stream, _, name = key.rpartition(".")
    if name not in ("frame", "payload"):
        return key, scenario.comparable(key)
    if (payload := scenario.comparable(f"{stream}.payload")) != "auto":
        return f"{stream}.payload", payload
    size = scenario.comparable(f"{stream}.frame")
    if isinstance(size, float):
        size -= _TCP_OVERHEAD if _is_tcp(scenario, stream) else _UDP_OVERHEAD
    return f"{stream}.frame", size


def _is_tcp(scenario: Scenario, stream: str) -> bool:
    app = scenario.value(f"{stream}.app")
    try:
        socket = scenario.comparable(
            f"app.{stream.rpartition('.')[2] if app == 'auto' else app}.socket"
        )
    except InputError:
        socket = scenario.comparable("app.socket")  # It has no namesake, so the first is its app.
    return socket in ("tcp", "io_uring_zcrx")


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
    for key in wanted or dict.fromkeys([*HEADLINE, *errors]):
        low = high = None
        if (value := figures.get(key)) is not None:
            low, high = _interval(
                value, [each.get(key) for each in others], errors.get(key, widest)
            )
            high = min(high, max(value, _ceiling(key, [figures, *others])))
            borrowed += [] if key in errors else [key]
        found |= {f"{GROUP}{key}.low": low, f"{GROUP}{key}.high": high}
    warnings = list(figures["warnings"])
    if borrowed:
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


def _ceiling(key: str, runs: Sequence[Mapping[str, Any]]) -> float:
    if key.endswith("_pct"):
        return 100.0
    # A sink that keeps up with an open loop in every fit cannot deliver more.
    offered = {each.get("offered_pps") for each in runs}
    if key == "delivered_pps" and len(offered) == 1 and runs[0].get("transactions_per_s") is None:
        return float(offered.pop() or math.inf)
    return math.inf


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
