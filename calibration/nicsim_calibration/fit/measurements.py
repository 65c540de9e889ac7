"""Chooses the rows and figures to compare, and says how far off a prediction is."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nicsim._core import InputError
from nicsim.core import keys
from nicsim.core.arguments import texts
from nicsim.core.result import Result
from nicsim.core.scenario import Scenario
from nicsim.files.wording import suggestion
from nicsim.tables.reader import Row, Table, TableLike, read_table

# No prediction counts as more than this many times too small.
_FLOOR = 1000


@dataclass(frozen=True)
class Measurements:
    """Rows that each have at least one of the chosen figures, and no others."""

    sources: list[str]
    varied: list[str]
    figures: list[str]
    rows: list[Row]
    typical: dict[str, float]
    """Each figure's median size, which stands in for a measured zero as the scale of its error."""

    def error(self, figure: str, measured: float, predicted: float | None) -> float:
        """`predicted / measured - 1`. A figure that the run does not give counts as zero."""
        return ((predicted or 0) - measured) / (measured or self.typical[figure])

    def residuals(self, row: Row, result: Result | None) -> list[float]:
        """The logarithm of each ratio, kept finite. A failed run is as wrong as can be."""
        if result is None:
            return [-math.log(_FLOOR)] * len(row.measured)
        predicted = predictions(row, result)
        return [
            math.log(max(1 + self.error(figure, measured, predicted[figure]), 1 / _FLOOR))
            for figure, measured in row.measured.items()
        ]


def read_measurements(
    tables: TableLike | Sequence[TableLike],
    scenario: Scenario,
    figures: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    preferred: Sequence[str] = (),
    unless_named: tuple[str, ...] = (),
) -> Measurements:
    """Keeps the rows that match `where`, and `figures`.

    Without those, a table gives what it has of the `preferred` figures, or else its own. Of
    its own, those that start with one of `unless_named` count only where it has no others.
    """
    read = [read_table(table, scenario) for table in _listed(tables)]
    names = ", ".join(table.source for table in read)
    wanted = [_figure_key(name, read) for name in texts(figures)]
    conditions = {
        key: scenario.with_({key: value}, "--where").comparable(key)
        for key, value in (where or {}).items()
    }

    rows = []
    for table in read:
        all_own = _own_figures(table)
        own = [key for key in all_own if not key.startswith(unless_named)] or all_own
        chosen = wanted or [key for key in preferred if key in table.figures] or own
        for row in table.rows:
            measured = {key: row.measured[key] for key in chosen if key in row.measured}
            if measured and not row.failed:
                rows.append(replace(row, measured=measured))
    if not rows:
        raise InputError(
            f"{names}: no row holds a measurement; fill in a result column such as "
            f"{', '.join(keys.HEADLINE[:3])}"
        )
    rows = [row for row in rows if _matches(configure(scenario, row), conditions)]
    if not rows:
        clauses = " and ".join(f"{key}={value}" for key, value in (where or {}).items())
        raise InputError(f"{names}: no measured row has {clauses}")

    found = list(dict.fromkeys(key for row in rows for key in row.measured))
    typical = {
        key: statistics.median([size for row in rows if (size := row.measured.get(key))] or [1.0])
        for key in found
    }
    varied = list(dict.fromkeys(key for table in read for key in table.varied))
    return Measurements([table.source for table in read], varied, found, rows, typical)


def configure(scenario: Scenario, row: Row) -> Scenario:
    """The scenario under which a row was measured."""
    return scenario.with_(row.settings, row.source)


def predictions(row: Row, result: Result) -> dict[str, float | None]:
    """What a run gives for each of a row's figures."""
    for key in row.measured:
        if key not in result or isinstance(result[key], dict | list | str):
            hint = suggestion(key, result.flat())
            raise InputError(f"{row.source}: {key}: this row's run has no such figure{hint}")
    return {key: result[key] for key in row.measured}


def _listed(tables: Any) -> list[TableLike]:
    """A list of dicts is one table; any other list holds several."""
    several = isinstance(tables, list | tuple) and not all(isinstance(t, Mapping) for t in tables)
    return list(tables) if several else [tables]


def _figure_key(name: str, tables: Sequence[Table]) -> str:
    key = keys.result_key(name)
    present = [figure for table in tables for figure in table.figures]
    if key is None or key not in present:
        names = ", ".join(table.source for table in tables)
        raise InputError(f"{names}: no measured column '{name}'{suggestion(name, present)}")
    return key


def _own_figures(table: Table) -> Sequence[str]:
    # Most columns of a sweep's output restate the others, and would outvote them.
    return keys.HEADLINE if keys.common_figures() <= set(table.figures) else table.figures


def _matches(scenario: Scenario, conditions: Mapping[str, float | str]) -> bool:
    return all(scenario.comparable(key) == value for key, value in conditions.items())
