"""Learns `generic` from the fitted machines: the centre of each group of costs, and its spread."""

from __future__ import annotations

import math
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nicsim import Scenario
from nicsim.core.intervals import HEADLINE
from nicsim.core.scenario import Setting
from nicsim_calibration.fit import quantities
from nicsim_calibration.fit.groups import RATED_HZ, Group, groups, physical_range
from nicsim_calibration.fit.profile_file import Provenance, profile_text
from nicsim_calibration.fit.quantities import Part
from nicsim_calibration.fit.targets import parse
from nicsim_calibration.fit.workloads import split_scope
from nicsim_calibration.numerics.uncertainty import directions
from testbeds.testbed import FACTS

SCALE = "costs.scale"
_MEMBERS = 8
# What is assumed counts as much as so many machines: for the centre, and for the spread.
_TRUST_IN_CENTRE, _TRUST_IN_SPREAD = 1, 3
_MOST_PULL = 2
# These go with a part's generation and size, so an old machine says little of a present-day one.
_NOT_LEARNED = ("cpu.c1", "cpu.c3", "cpu.c6", "cpu.watts", "nic.pcie", "nic.ddio")
_EMPTY = Scenario.parse("")


@dataclass(frozen=True)
class Learned:
    """The logarithm of a group's factor on its assumed values, among machines."""

    centre: float
    spread: float
    machines: int


def learn(assumed: Path, machines: Sequence[Path]) -> dict[str, Learned]:
    """By group. `machines` are fitted profiles."""
    base = _values(assumed) | {SCALE: 1}
    ensembles = [_ensemble(path) for path in machines]
    learned = {}
    for group in groups():
        found = [each for e in ensembles if (each := _evidence(group, base, e))]
        shifts, weights = np.array(found).reshape(-1, 2).T
        # A fit has already drawn its value towards the prior, by as much as its weight falls short.
        # One odd machine, such as one whose driver maps every frame, may move it only so far.
        pulls = np.clip(shifts, -_MOST_PULL * _width(group), _MOST_PULL * _width(group))
        centre = pulls.sum() / (weights.sum() + _TRUST_IN_CENTRE)
        squares = np.sum((shifts - weights * centre) ** 2) + _TRUST_IN_SPREAD * _width(group) ** 2
        spread = math.sqrt(squares / (weights.sum() + _TRUST_IN_SPREAD))
        learned[group.name] = Learned(centre, spread, len(found))
    return learned


def _width(group: Group) -> float:
    return math.log(group.within)


def _evidence(
    group: Group, base: Mapping[str, Any], ensemble: Mapping[str, list[Any]]
) -> tuple[float, float] | None:
    """One machine's shift from what is assumed, and how much of its doubt the rows removed."""
    logs = [
        [math.log(_size(plain, value) / _size(plain, base[plain])) for value in values]
        for key, values in ensemble.items()
        if (plain := split_scope(key)[1]) in group.ranges
        and plain in base
        and not (plain.startswith(_NOT_LEARNED) or key.startswith("workloads."))
    ]
    if not logs:
        return None
    best, *others = np.mean(logs, axis=0)
    doubt = np.mean((np.array(others) - best) ** 2) / _width(group) ** 2
    return float(best), max(1 - float(doubt), 0.0)


def generic_text(
    assumed: Path,
    learned: Mapping[str, Learned],
    machines: int,
    error_pct: float,
    unseen_pct: float,
) -> str:
    """`error_pct` is what the spread leaves unexplained, and `unseen_pct` the whole error."""
    settings = {each.key: each for each in _EMPTY.with_profile(assumed).profile_settings()}
    draws = np.vstack([np.zeros(len(groups())), directions(len(groups()), _MEMBERS, 0)])
    shifts = {
        group.name: learned[group.name].centre + learned[group.name].spread * draws[:, index]
        for index, group in enumerate(groups())
    }
    common = next(group.name for group in groups() if SCALE in group.ranges)
    ensemble = {}
    for group in groups():
        for key in [key for key in group.ranges if key in settings]:
            old = parse(_EMPTY, key, settings[key].value)
            # The common factor goes into each cost, so that a scenario's own stay as it gives them.
            factors = np.exp(shifts[group.name] + (shifts[common] if old.kind == "cost" else 0))
            least, most = (
                _size(key, end) / _size(key, settings[key].value) for end in group.ranges[key]
            )
            ensemble[key] = [
                quantities.written(quantities.scaled(old, Part.WHOLE, factor))
                for factor in np.clip(factors, least, most)
            ]
            if factors[0] == 1:
                ensemble[key][0] = settings[key].value
            else:
                count = learned[group.name].machines
                note = (
                    f"learned from {count} of the machines" if count else "scaled with the others"
                )
                settings[key] = Setting(key, ensemble[key][0], "assumed", note)
    error = {"residual_pct": error_pct, "left_out_pct": error_pct}
    record = {
        "machines": machines,
        "unseen_pct": unseen_pct,
        "errors": dict.fromkeys((*HEADLINE, "delivered_gbps", "latency_us.p90", "power_w"), error),
        "ensemble": ensemble,
    }
    description = (
        f"A present-day x86 server with idle states down to C6, whose costs are learned from "
        f"{machines} measured machines."
    )
    return profile_text(settings.values(), Provenance(description=description), record)


def published_text(home: Path, base: Path) -> str:
    """A machine as its owner could describe it without measuring, on top of `base`."""
    own = _flat(tomllib.loads((home / FACTS).read_text(encoding="utf-8")))
    lines = [f"base = {str(base)!r}"]
    for setting in _EMPTY.with_profile(home / FACTS).profile_settings():
        scope, key = split_scope(setting.key)
        # An idle state's exit is assumed from its published latency.
        guessed = setting.origin != "published" and physical_range(key) and ".exit" not in key
        if scope and key == SCALE:
            lines.append(f"{setting.key} = 1")
        elif f"{setting.key}.value" in own and not guessed:
            value = (
                str(setting.value).lower()
                if isinstance(setting.value, bool)
                else repr(setting.value)
            )
            lines.append(f"{setting.key} = {value}")
    return "\n".join(lines) + "\n"


def workload_values(profile: Path) -> dict[str, Any]:
    """The apps and the clients that were fitted along with a machine."""
    return {key: value for key, value in _values(profile).items() if key.startswith("workloads.")}


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterable[str]:
    keys: list[str] = []
    for name, value in table.items():
        keys += _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]
    return keys


def _values(profile: Path) -> dict[str, Any]:
    return {each.key: each.value for each in _EMPTY.with_profile(profile).profile_settings()}


def _ensemble(profile: Path) -> dict[str, list[Any]]:
    calibrated = _EMPTY.with_profile(profile).calibrated
    return calibrated.ensemble if calibrated else {}


def _size(key: str, value: object) -> float:
    return quantities.size(parse(_EMPTY, key, value), Part.WHOLE, RATED_HZ)
