"""Finds a testbed's files, and reads its `targets.toml`."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nicsim import InputError
from nicsim.core import keys

CHECK = "check.csv"
FIT = ("fit.csv", "power-fit.csv", "more-fit.csv")
FACTS = "facts.toml"
ORDERING, COVERAGE = "ordering", "coverage"
"""What `[misses]` may explain besides a score."""

_NUMBER = (int, float)
_TESTBED = {
    "credit": str,
    "copyable": bool,
    "machine": str,
    "on_top_of": str,
    "plot_against": str,
    "sample": int,
    "score": list,
    "misses": dict,
}
_SCORE = {
    "name": str,
    "figure": str,
    "where": dict,
    "without": dict,
    "median": _NUMBER,
    "p90": _NUMBER,
    "p90_without": dict,
    "factor": _NUMBER,
    "over": _NUMBER,
    "table": str,
    "points": bool,
}


@dataclass(frozen=True)
class Score:
    """One figure on some check rows, and what its errors must not exceed."""

    name: str
    figure: str
    where: dict[str, Any] = field(default_factory=dict)
    without: dict[str, Any] = field(default_factory=dict)
    median: float | None = None
    p90: float | None = None
    p90_without: dict[str, Any] = field(default_factory=dict)
    factor: float | None = None
    over: float | None = None
    table: str = CHECK
    points: bool = False


@dataclass(frozen=True)
class Testbed:
    """A directory of `calibration/testbeds`."""

    __test__ = False  # Despite the name, it is nothing for pytest to collect.

    directory: Path
    credit: str
    plot_against: str
    scores: list[Score]
    copyable: bool = False
    sample: int | None = None
    misses: dict[str, str] = field(default_factory=dict)
    machine: str = ""
    """The directory of a machine that is fitted to this testbed and others at once."""
    on_top_of: str = ""
    """The same, for a machine that this testbed takes as it is."""

    @property
    def name(self) -> str:
        """That of its directory."""
        return self.directory.name

    @property
    def scenario(self) -> Path:
        """The file, which a new testbed may still lack."""
        return self.directory / "scenario.toml"

    @property
    def home(self) -> Path:
        """The directory of its machine's `facts.toml`."""
        return self.directory.with_name(self.machine or self.on_top_of or self.name)

    @property
    def profile(self) -> Path:
        """The file that holds its fitted values."""
        return (self.home if self.machine else self.directory) / "profile.toml"

    @property
    def is_fitted(self) -> bool:
        """Otherwise its profile is written by hand."""
        return (self.home / FACTS).is_file()

    @property
    def teaches_generic(self) -> bool:
        """A fit that starts from `generic` would only hand its values back."""
        facts = self.home / FACTS
        return self.is_fitted and tomllib.loads(facts.read_text("utf-8"))["base"] != "generic"

    def fit_tables(self, measurements: Path) -> list[Path]:
        """`fit.csv`, and any of the same rows' power or of further rows."""
        tables = self.tables(measurements)
        paths = [tables / name for name in FIT] if tables else []
        return [path for path in paths if path.is_file()]

    @property
    def recorded(self) -> Path:
        """The errors that tests hold the model to."""
        return self.directory / "errors.json"

    def tables(self, measurements: Path) -> Path | None:
        """The directory that holds `check.csv`, if one does. It need have no `fit.csv`."""
        for place in (self.directory, measurements / self.name):
            if (place / CHECK).is_file():
                return place
        return None

    def lacks(self, measurements: Path) -> str:
        """Why it cannot be run; empty if it can."""
        if not self.scenario.is_file():
            return "it has no scenario yet"
        if not self.tables(measurements):
            return f"its tables are not in {measurements / self.name}"
        return ""


def default_measurements(checkout: Path) -> Path:
    """Where the tables that may not be copied are looked for."""
    return Path(os.environ.get("NICSIM_MEASUREMENTS") or checkout.parent / "shared/measurements")


def read_testbeds(checkout: Path) -> dict[str, Testbed]:
    """Each one that states targets, by name."""
    files = sorted(checkout.glob("calibration/testbeds/*/targets.toml"))
    return {path.parent.name: _read(path) for path in files}


def named(testbeds: Mapping[str, Testbed], name: str) -> Testbed:
    """Raises InputError for an unknown name."""
    if name not in testbeds:
        raise InputError(
            f"{name}: no such testbed; allowed: {', '.join(testbeds)}"
            + keys.suggestion(name, testbeds)
        )
    return testbeds[name]


def _read(path: Path) -> Testbed:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    _check(document, _TESTBED, ("credit", "plot_against", "score"), str(path))
    scores = []
    for table in document.pop("score"):
        _check(table, _SCORE, ("name", "figure"), f"{path}: [[score]]")
        scores.append(Score(**table))
    subjects = [ORDERING, COVERAGE, *(score.name for score in scores)]
    if len(set(subjects)) < len(subjects):
        raise InputError(f"{path}: each [[score]] needs a name of its own")
    _check(document.get("misses", {}), dict.fromkeys(subjects, str), (), f"{path}: [misses]")
    if document.get("sample", 1) < 1:
        raise InputError(f"{path}: sample must be 1 or more")
    return Testbed(path.parent, scores=scores, **document)


def _check(table: object, types: Mapping[str, Any], required: tuple[str, ...], source: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{source}: must be a table")
    for key, value in table.items():
        if key not in types:
            raise InputError(f"{source}: unknown key '{key}'{keys.suggestion(key, types)}")
        if not isinstance(value, types[key]):
            raise InputError(f"{source}: {key}: {value!r} is of the wrong type")
    for key in required:
        if key not in table:
            raise InputError(f"{source}: needs '{key}'")
