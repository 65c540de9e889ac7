"""Runs a scenario at many points, in parallel and in order."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nicsim import InputError, Scenario
from nicsim.intervals import require_ensemble
from nicsim.parallel import Progress, Workers
from nicsim.scenario import PathOrName
from nicsim.sweep_table import Outcome, SweepTable
from nicsim.tables import TableLike, plain_value, read_table

if TYPE_CHECKING:
    import pandas as pd

MAX_POINTS = 10_000_000


@dataclass(frozen=True, slots=True)
class Point:
    """The settings of one run, and where they came from, for messages."""

    settings: dict[str, Any]
    source: str


@dataclass(frozen=True)
class Plan:
    """The points of a sweep. A grid makes them only as they are needed."""

    varied: list[str]
    size: int
    points: Iterator[Point]


def sweep(
    scenario: Scenario | PathOrName,
    axes: Mapping[str, Iterable[object]] | None = None,
    points: TableLike | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    interval: bool = False,
) -> pd.DataFrame:
    """Runs each combination of `axes`, each row of `points`, or else the scenario's `[sweep]`.

    The result has a row for each point: the varied keys, every scalar result, `warnings` and
    `error`. A bad point has its error in its row; if all are bad, InputError is raised.
    `interval` adds the columns that it adds to a run.
    """
    if not isinstance(scenario, Scenario):
        scenario = Scenario.load(scenario)
    if axes is not None and points is not None:
        raise InputError("sweep: give either axes or points, not both")
    if points is not None:
        plan = plan_rows(scenario, points)
    else:
        plan = plan_grid(scenario, scenario.sweep_axes if axes is None else axes)
    with SweepTable(plan.varied) as table:
        run_plan(scenario, plan, table, jobs, progress, interval)
        return table.to_frame()


def plan_grid(scenario: Scenario, axes: Mapping[str, Iterable[object]]) -> Plan:
    """Crosses the axes. The last one changes fastest."""
    values: dict[str, list[Any]] = {}
    for name, axis in axes.items():
        key = scenario.canonical_key(name)
        if key in values:
            raise InputError(f"sweep: {key} is given twice")
        listed = isinstance(axis, Iterable) and not isinstance(axis, str)
        values[key] = [plain_value(value) for value in axis] if listed else []
        if not values[key]:
            raise InputError(f"sweep: {key} needs a list of at least one value")
    size = math.prod(map(len, values.values()))
    if size > MAX_POINTS:
        raise InputError(f"sweep: {size:,} points are more than the limit of {MAX_POINTS:,}")
    points = (
        Point(
            {key: value for key, value in zip(values, chosen, strict=True) if value is not None},
            f"{scenario.source} [sweep]",
        )
        for chosen in itertools.product(*values.values())
    )
    return Plan(list(values), size, points)


def plan_rows(scenario: Scenario, points: TableLike) -> Plan:
    """Takes a point from each row of a table, whatever results the row already holds."""
    table = read_table(points, scenario)
    rows = (Point(row.settings, row.source) for row in table.rows)
    return Plan(table.varied, len(table.rows), rows)


def run_plan(
    scenario: Scenario,
    plan: Plan,
    table: SweepTable,
    jobs: int | None = None,
    progress: Progress | None = None,
    interval: bool = False,
) -> None:
    """Adds each point's outcome to the table. If no point ran, raises the first one's error."""
    if interval and "profile" not in plan.varied:
        require_ensemble(scenario)

    def attempt(point: Point) -> Outcome:
        try:
            result = workers.run(scenario.with_(point.settings, point.source), interval)
        except (InputError, RuntimeError) as error:
            return Outcome(point.settings, {}, error)
        return Outcome(point.settings, result.flat(), None)

    with Workers(jobs) as workers:
        for outcome in workers.map(attempt, plan.points):
            table.add(outcome)
            if progress:
                progress(len(table), plan.size)
    if table.first_error and table.failures == len(table):
        raise table.first_error
