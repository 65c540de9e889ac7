"""Sets predictions beside measurements."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nicsim.core.intervals import GROUP
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.files import catalog, formats
from nicsim.running.parallel import Workers
from nicsim.tables.reader import Row, TableLike
from nicsim_calibration.fit.measurements import (
    Measurements,
    configure,
    predictions,
    read_measurements,
)
from nicsim_calibration.numerics.interpolation import Position, interpolate

_WORST = 5
# Two measurements have an order worth predicting if the larger is over this many times the other.
_DISTINCT = 1.1


@dataclass(frozen=True)
class Comparison:
    """One figure of one row. Errors are `predicted / measured - 1`, in percent."""

    source: str
    settings: dict[str, Any]
    figure: str
    measured: float
    predicted: float | None
    error_pct: float
    interpolated: float | None
    """From the fit rows alone, where they are known."""
    interpolation_error_pct: float | None
    low: float | None = None
    high: float | None = None
    """The ends of the 90% interval, if it was asked for."""
    notes: str = ""
    """What the table remarks on the row."""


@dataclass(frozen=True)
class Ordering:
    """Of the pairs of rows whose figure differs by over 10%, how many the model ranks rightly."""

    pairs: int
    correct: int
    correct_pct: float


@dataclass(frozen=True)
class Coverage:
    """How many measurements lie within their 90% interval."""

    figures: int
    held: int
    held_pct: float
    median_width_pct: float
    """From end to end, as a share of the prediction."""


@dataclass(frozen=True)
class FigureError:
    """The size of one figure's errors over all rows."""

    rows: int
    median_pct: float
    p90_pct: float
    max_pct: float
    interpolation_median_pct: float | None
    interpolation_p90_pct: float | None
    ordering: Ordering | None
    coverage: Coverage | None


@dataclass(frozen=True)
class Validation:
    """How well a scenario predicts a table."""

    varied: list[str]
    comparisons: list[Comparison]
    warnings: dict[str, list[str]]
    """Each warning of a run, with the rows that gave it."""

    @property
    def figures(self) -> dict[str, FigureError]:
        """The errors, figure by figure."""
        return {key: summarise(group) for key, group in _by_figure(self.comparisons).items()}

    @property
    def ordering(self) -> Ordering | None:
        """Over all figures. None if no two rows differ enough."""
        return ordering_of(self.comparisons)

    @property
    def coverage(self) -> Coverage | None:
        """Over all figures. None without intervals."""
        return coverage_of(self.comparisons)

    @property
    def worst(self) -> list[Comparison]:
        """The few largest errors, the largest first."""
        return sorted(self.comparisons, key=lambda each: -abs(each.error_pct))[:_WORST]

    def to_dict(self) -> dict[str, Any]:
        """What `nicsim validate --json` prints."""
        return {
            formats.KEY: formats.RESULT,
            "figures": {figure: asdict(error) for figure, error in self.figures.items()},
            "ordering": (ordering := self.ordering) and asdict(ordering),
            "coverage": (coverage := self.coverage) and asdict(coverage),
            "rows": [asdict(comparison) for comparison in self.comparisons],
            "worst": [asdict(comparison) for comparison in self.worst],
            "warnings": self.warnings,
        }


def validate(
    scenario: Scenario | PathOrName,
    table: TableLike,
    *,
    fit_table: TableLike | None = None,
    figures: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    interval: bool = False,
    jobs: int | None = None,
    progress: Progress | bool | None = None,
) -> Validation:
    """Simulates each row of `table` that matches `where`, and compares `figures` or all it has.

    `fit_table` holds the rows that the profile was fitted to, and defaults to a `fit.csv` beside
    a `check.csv`. Interpolating between them is the baseline that the model should beat.
    `interval` also scores the 90% intervals, and takes a run for each fit of the ensemble.
    """
    progress = as_progress(progress, "validate")
    scenario = as_scenario(scenario)
    measurements = read_measurements(table, scenario, figures, where)
    if fit_table is None:
        fit_table = _fit_table_beside(table)
    known = None if fit_table is None else read_measurements(fit_table, scenario)
    with Workers(jobs) as workers:
        return compare(scenario, measurements, workers, known, progress, interval)


def compare(
    scenario: Scenario,
    measurements: Measurements,
    workers: Workers,
    known: Measurements | None = None,
    progress: Progress | None = None,
    interval: bool = False,
) -> Validation:
    """Runs every row. A bad one is refused before any is simulated."""
    rows = measurements.rows
    scenarios = [configure(scenario, row) for row in rows]
    for each in scenarios:
        each.check()
    baseline = _Baseline(scenario, measurements.varied, known)

    comparisons = []
    warnings: dict[str, list[str]] = {}
    results = workers.map(
        lambda i: workers.run(scenarios[i], interval and list(rows[i].measured)), range(len(rows))
    )
    for done, (row, result) in enumerate(zip(rows, results, strict=True), start=1):
        flat = result.flat()
        doubts = flat["warnings"] + [row.doubt] * bool(row.doubt)
        for figure, predicted in predictions(row, result).items():
            measured = row.measured[figure]
            guess = baseline.predict(row, figure)
            comparisons.append(
                Comparison(
                    row.source,
                    row.settings,
                    figure,
                    measured,
                    predicted,
                    100 * measurements.error(figure, measured, predicted),
                    guess,
                    None if guess is None else 100 * measurements.error(figure, measured, guess),
                    flat.get(f"{GROUP}{figure}.low"),
                    flat.get(f"{GROUP}{figure}.high"),
                    row.notes,
                )
            )
            if predicted is None:
                doubts.append(f"the run gives no {figure}, which counts as a prediction of zero")
        for text in doubts:
            warnings.setdefault(text, []).append(row.source)
        if progress:
            progress(done, len(rows))
    return Validation(measurements.varied, comparisons, warnings)


def joined(parts: Sequence[Validation]) -> Validation:
    """Those of several scenarios as one."""
    warnings: dict[str, list[str]] = {}
    for part in parts:
        for text, rows in part.warnings.items():
            warnings.setdefault(text, []).extend(rows)
    varied = dict.fromkeys(key for part in parts for key in part.varied)
    return Validation(list(varied), [c for part in parts for c in part.comparisons], warnings)


class _Baseline:
    """Predicts from the fit rows alone."""

    def __init__(self, scenario: Scenario, varied: list[str], known: Measurements | None) -> None:
        self._scenario = scenario
        self._keys = list(dict.fromkeys([*varied, *(known.varied if known else [])]))
        self._known = [(self._position(row), row) for row in known.rows] if known else []

    def predict(self, row: Row, figure: str) -> float | None:
        known = [(at, fit.measured[figure]) for at, fit in self._known if figure in fit.measured]
        return interpolate(known, self._position(row)) if known else None

    def _position(self, row: Row) -> Position:
        scenario = configure(self._scenario, row)
        return {key: scenario.comparable(key) for key in self._keys}


def _fit_table_beside(table: TableLike) -> str | None:
    if not isinstance(table, str | os.PathLike) or Path(table).name != "check.csv":
        return None
    beside = Path(table).with_name("fit.csv")
    found = beside.is_file() if Path(table).exists() else str(beside) in catalog.tables()
    return str(beside) if found else None


def summarise(comparisons: Sequence[Comparison]) -> FigureError:
    """The errors of some rows, all of one figure."""
    errors = [abs(each.error_pct) for each in comparisons]
    median, p90, largest = np.percentile(errors, [50, 90, 100]).tolist()
    plain = [abs(e) for each in comparisons if (e := each.interpolation_error_pct) is not None]
    plain_median, plain_p90 = np.percentile(plain, [50, 90]).tolist() if plain else (None, None)
    return FigureError(
        len(errors),
        median,
        p90,
        largest,
        plain_median,
        plain_p90,
        ordering_of(comparisons),
        coverage_of(comparisons),
    )


def ordering_of(comparisons: Sequence[Comparison]) -> Ordering | None:
    """Pairs are within a figure. A tie in the predictions counts as wrong."""
    pairs = correct = 0
    for group in _by_figure(comparisons).values():
        measured = np.array([each.measured for each in group])
        predicted = np.array([each.predicted or 0 for each in group])
        for each in group:
            above = measured > _DISTINCT * each.measured
            pairs += int(above.sum())
            correct += int((predicted[above] > (each.predicted or 0)).sum())
    return Ordering(pairs, correct, 100 * correct / pairs) if pairs else None


def coverage_of(comparisons: Sequence[Comparison]) -> Coverage | None:
    """Counts the comparisons that have an interval."""
    held, widths = [], []
    for each in comparisons:
        if each.low is not None and each.high is not None:
            held.append(each.low <= each.measured <= each.high)
            widths.append(100 * (each.high - each.low) / (each.predicted or each.high or 1))
    if not held:
        return None
    return Coverage(len(held), sum(held), 100 * sum(held) / len(held), float(np.median(widths)))


def _by_figure(comparisons: Sequence[Comparison]) -> dict[str, list[Comparison]]:
    grouped: dict[str, list[Comparison]] = {}
    for comparison in comparisons:
        grouped.setdefault(comparison.figure, []).append(comparison)
    return grouped
