"""What a fitted profile's `[calibration]` table says about how far to trust it."""

import functools
import math
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from nicsim._core import InputError
from nicsim._core import Scenario as NativeScenario


class Error(NamedTuple):
    """The errors that nine in ten of a figure's stay under, judged from the fit rows."""

    residual_pct: float
    """If the parameters were known exactly."""
    left_out_pct: float
    """For a row that the fit did not have."""


class Calibrated(NamedTuple):
    """The part of the table that matters to a run."""

    ranges: dict[str, Any]
    """For each key that the fit rows varied: a table of `min` and `max`, or a list of values."""
    errors: dict[str, Error]
    ensemble: dict[str, list[Any]]
    """For each fitted key: its value in the best fit, then in each other acceptable one."""
    rows: int = 0
    workloads: tuple[str, ...] = ()
    """Those that it was fitted to. An older profile does not say."""
    machines: int = 0
    """If it is learned from other machines, how many."""
    unseen_pct: float = 0
    """The error that nine in ten of its figures stayed under, on machines left out."""
    missed: bool = False
    """The fit could not meet its own rows."""


def read_calibrated(native: NativeScenario) -> Calibrated | None:
    """That of the profile, or of the nearest base that has one."""
    for name, document in profile_documents(native):
        if "calibration" in document:
            return parse_calibrated(document["calibration"], name)
    return None


def parse_calibrated(table: object, source: str) -> Calibrated:
    """Checks the table's form. Keys and values are checked when they are used."""

    def part(name: str) -> dict[str, Any]:
        found = table.get(name, {}) if isinstance(table, dict) else None
        if not isinstance(found, dict):
            raise InputError(f"{source}: calibration.{name}: must be a table")
        return found

    def require(holds: bool, name: str, form: str) -> None:
        if not holds:
            raise InputError(f"{source}: calibration.{name}: must be {form}")

    ranges, errors, ensemble = part("ranges"), part("errors"), part("ensemble")
    for key, span in ranges.items():
        valid = isinstance(span, list) or _has_keys(span, "min", "max")
        require(valid, f"ranges: {key}", "{ min = ..., max = ... } or a list of values")
    for key, error in errors.items():
        valid = _has_keys(error, *Error._fields) and all(
            isinstance(size, int | float) and 0 <= size < math.inf for size in error.values()
        )
        require(valid, f"errors: {key}", "{ residual_pct = NUMBER, left_out_pct = NUMBER }")
    lengths = {len(values) if isinstance(values, list) else 0 for values in ensemble.values()}
    valid = len(lengths) <= 1 and min(lengths, default=2) >= 2
    require(valid, "ensemble", "lists of one length, with two values or more")
    assert isinstance(table, dict)
    rows, machines = table.get("rows", 0), table.get("machines", 0)
    workloads = table.get("workloads", [])
    require(isinstance(rows, int), "rows", "a whole number")
    require(isinstance(machines, int), "machines", "a whole number")
    unseen = table.get("unseen_pct", 0)
    require(isinstance(unseen, int | float), "unseen_pct", "a number")
    valid = isinstance(workloads, list) and all(isinstance(name, str) for name in workloads)
    require(valid, "workloads", "a list of names")
    sizes = {key: Error(**error) for key, error in errors.items()}
    return Calibrated(
        ranges, sizes, ensemble, rows, tuple(workloads), machines, unseen, bool(table.get("missed"))
    )


def profile_documents(native: NativeScenario) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The TOML of the profile and of each base in turn, as the core read them."""
    for name, text in native.profile_chain():
        try:
            yield name, _parsed(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{name}: {error}") from None


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> Mapping[str, Any]:
    """The loader takes the names of tables in any letter case."""
    document = _lowered(tomllib.loads(text))
    if isinstance(document.get("calibration"), dict):
        document["calibration"] = _lowered(document["calibration"])
    return document


def _lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in table.items()}


def _has_keys(table: object, *names: str) -> bool:
    return isinstance(table, dict) and table.keys() == set(names)
