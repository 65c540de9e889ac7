"""Sets a testbed's errors on its check rows against its targets."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nicsim
import nicsim_calibration
from nicsim import InputError, Scenario
from nicsim.core.result import Progress
from nicsim.files.output import replacing
from nicsim.running.identity import identity
from nicsim.tables import read_table
from nicsim_calibration.fit.validation import Comparison, FigureError, summarise, validate
from testbeds.testbed import CHECK, FIT, Score, Testbed

ORDERING_TARGET_PCT = 95
COVERAGE_TARGET_PCT = (80, 97)


@dataclass(frozen=True)
class Outcome:
    """How one score came out."""

    score: Score
    comparisons: list[Comparison]
    error: FigureError
    p90_pct: float
    """Without the rows that the target leaves out."""
    factor: float
    """The largest ratio between a prediction and its measurement, either way."""

    @property
    def met(self) -> bool:
        """Whether every target that the score states is."""
        score = self.score
        pairs = [
            (self.error.median_pct, score.median),
            (self.p90_pct, score.p90),
            (self.factor, score.factor),
        ]
        return all(found <= target for found, target in pairs if target is not None)

    @property
    def has_target(self) -> bool:
        """A figure without one is only reported."""
        return (self.score.median, self.score.p90, self.score.factor) != (None, None, None)


@dataclass(frozen=True)
class Scored:
    """A testbed with all its check figures, and each score's outcome."""

    testbed: Testbed
    scenario: Scenario
    comparisons: list[Comparison]
    outcomes: list[Outcome]

    @property
    def counted(self) -> list[Comparison]:
        """The figures that make up the overall errors."""
        return [each for each in self.comparisons if counts(each)]


def score(
    testbed: Testbed,
    tables: Path,
    scenario: Scenario | None = None,
    *,
    interval: bool = True,
    cache: Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Scored:
    """Simulates the check rows, unless the `cache` directory has them from the same inputs."""
    scenario = scenario or Scenario.load(testbed.scenario, testbed.profile)
    calibrated = scenario.calibrated
    # The spread among machines is no part of a testbed to which nothing is fitted.
    interval = interval and bool(calibrated and calibrated.ensemble and testbed.is_fitted)
    contents = [path.read_bytes() for path in sorted(tables.glob("*.csv"))]
    code = [path.read_bytes() for path in _prediction_sources()]
    key = identity(scenario, calibrated, contents, code, interval)
    kept = cache and cache / f"{testbed.name}-{key[:16]}.json"
    if kept and kept.is_file():
        comparisons = [Comparison(**each) for each in json.loads(kept.read_text())]
    else:
        check = partial(validate, scenario, interval=interval, jobs=jobs, progress=progress)
        known = table_of(tables, FIT[0]) if (tables / FIT[0]).is_file() else None
        comparisons = []
        for name in dict.fromkeys([CHECK, *(each.table for each in testbed.scores)]):
            # A further table has other settings, which the fit rows cannot interpolate.
            rows = table_of(tables, name)
            found = check(rows, fit_table=known if name == CHECK else None)
            comparisons += [replace(c, source=f"{name}:{c.source}") for c in found.comparisons]
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            with replacing(kept) as file:
                file.write(json.dumps([asdict(each) for each in comparisons]).encode())

    outcomes = [_outcome(testbed, scenario, each, comparisons) for each in testbed.scores]
    # Whatever no score takes is reported all the same.
    taken = {(each.source, each.figure) for outcome in outcomes for each in outcome.comparisons}
    rest = [each for each in comparisons if (each.source, each.figure) not in taken]
    for table, figure in dict.fromkeys((_table(each), each.figure) for each in rest):
        name = f"`{figure}`" if table == CHECK else f"`{figure}` in {table}"
        outcomes.append(_outcome(testbed, scenario, Score(name, figure, table=table), rest))
    return Scored(testbed, scenario, comparisons, outcomes)


def table_of(tables: Path, name: str) -> pd.DataFrame:
    """With the columns of `power-NAME`, which has the same rows, if there is such a table."""
    table = pd.read_csv(tables / name, dtype=str)
    power = tables / f"power-{name}"
    return table.merge(pd.read_csv(power, dtype=str), how="left") if power.is_file() else table


def counts(comparison: Comparison) -> bool:
    """Whether a figure is part of the overall errors. Entries to idle states are often 0 or 1."""
    return not comparison.figure.startswith("idle_entries_per_s.")


def factor_of(comparison: Comparison) -> float:
    """The ratio between prediction and measurement, either way."""
    ratio = 1 + comparison.error_pct / 100
    return max(ratio, 1 / ratio) if ratio > 0 else math.inf


def _table(comparison: Comparison) -> str:
    return comparison.source.partition(":")[0]


def record_of(scored: Scored) -> dict[str, Any]:
    """What `errors.json` holds: error figures, and no row."""
    rows = dict.fromkeys(each.source for each in scored.comparisons if _table(each) == CHECK)
    sources = set(_spread(list(rows), scored.testbed))
    return {
        "scores": {
            each.score.name: _rounded(each.error.median_pct, each.p90_pct)
            for each in scored.outcomes
        },
        "sample": _by_figure([each for each in scored.comparisons if each.source in sources]),
    }


def sample_errors(testbed: Testbed, tables: Path) -> dict[str, dict[str, float]]:
    """Simulates only the rows of the testbed's sample, and gives their part of the record."""
    scenario = Scenario.load(testbed.scenario, testbed.profile)
    rows = [row for row in read_table(table_of(tables, CHECK), scenario).rows if row.measured]
    sample = [row.settings | row.measured for row in _spread(rows, testbed)]
    return _by_figure(validate(scenario, sample).comparisons)


def _prediction_sources() -> list[Path]:
    """The Python that shapes a comparison. The page's own code may change without a new run."""
    packages = map(Path, (*nicsim.__path__, *nicsim_calibration.__path__))
    return [path for package in packages for path in sorted(package.rglob("*.py"))]


def _spread(rows: Sequence[Any], testbed: Testbed) -> list[Any]:
    count = min(testbed.sample or len(rows), len(rows))
    return [rows[round(place)] for place in np.linspace(0, len(rows) - 1, count)]


def _by_figure(comparisons: Sequence[Comparison]) -> dict[str, dict[str, float]]:
    found = {}
    for figure in sorted({each.figure for each in comparisons if counts(each)}):
        error = summarise([each for each in comparisons if each.figure == figure])
        found[figure] = _rounded(error.median_pct, error.p90_pct)
    return found


def _rounded(median: float, p90: float) -> dict[str, float]:
    return {"median_pct": round(median, 1), "p90_pct": round(p90, 1)}


def _outcome(
    testbed: Testbed, scenario: Scenario, wanted: Score, comparisons: Sequence[Comparison]
) -> Outcome:
    source = f"{testbed.directory / 'targets.toml'}: {wanted.name}"

    def select(
        rows: Sequence[Comparison], where: Mapping[str, Any], keep: bool
    ) -> list[Comparison]:
        if not where:
            return list(rows)
        asked = scenario.with_(where, source)
        values = [asked.comparable(key) for key in where]
        chosen = [
            row
            for row in rows
            if (list(map(scenario.with_(row.settings).comparable, where)) == values) == keep
        ]
        if not chosen or (not keep and len(chosen) == len(rows)):
            raise InputError(f"{source}: {dict(where)} matches no check row, or leaves none")
        return chosen

    rows = [
        each
        for each in comparisons
        if each.figure == wanted.figure
        and _table(each) == wanted.table
        and (wanted.over is None or each.measured > wanted.over)
    ]
    if not rows:
        raise InputError(f"{source}: no check row has {wanted.figure}")
    rows = select(select(rows, wanted.where, keep=True), wanted.without, keep=False)
    if wanted.points:
        rows = [_in_points(each) for each in rows]
    tail = summarise(select(rows, wanted.p90_without, keep=False))
    return Outcome(wanted, rows, summarise(rows), tail.p90_pct, max(map(factor_of, rows)))


def _in_points(each: Comparison) -> Comparison:
    plain = None if each.interpolated is None else each.interpolated - each.measured
    return replace(
        each, error_pct=(each.predicted or 0) - each.measured, interpolation_error_pct=plain
    )
