"""Runs a scenario at many points, in parallel and in order."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nicsim._core import InputError
from nicsim.core.intervals import require_ensemble
from nicsim.core.jobs import job_count
from nicsim.core.keys import SI_GROUP
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress, Result, run
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.running.executors import map_in_batches
from nicsim.running.parallel import Workers
from nicsim.sweeping.journal import Journal
from nicsim.sweeping.plan import Axes, Plan, Point, plan_grid, plan_rows, plan_sobol, seed_of
from nicsim.sweeping.replicates import combine
from nicsim.tables.reader import TableLike
from nicsim.tables.writer import Outcome, SweepTable

if TYPE_CHECKING:
    import pandas as pd

MAX_REPLICATES = 10_000
_KINDS_WITH_UNITS = ("bytes", "duration", "bit_rate", "frequency", "rate")


@dataclass(frozen=True)
class Method:
    """How each point is run. Only `replicates` and `interval` bear on the table."""

    replicates: int = 1
    interval: bool = False
    jobs: int | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        job_count(self.jobs)
        if not 1 <= self.replicates <= MAX_REPLICATES:
            raise InputError(
                f"replicates: {self.replicates} is out of range; allowed: 1 to {MAX_REPLICATES}"
            )


def sweep(
    scenario: Scenario | PathOrName,
    axes: Axes | None = None,
    points: TableLike | None = None,
    *,
    sobol: int | None = None,
    replicates: int = 1,
    interval: bool = False,
    executor: Executor | None = None,
    checkpoint: PathOrName | None = None,
    jobs: int | None = None,
    progress: Progress | bool | None = None,
) -> pd.DataFrame:
    """Runs each combination of `axes`, each row of `points`, or else the scenario's `[sweep]`.

    The result has a row for each point: the varied keys, every scalar result, `si.KEY` with each
    swept quantity as a number, `warnings` and `error`. A bad point has its error in its row; if all
    are bad, InputError is raised.

    `sobol` samples so many points from the axes. `replicates` averages each over so many seeds.
    `interval` adds the columns that it adds to a run. An `executor` takes the place of local
    threads, and `jobs` then says how many it can run. `checkpoint` is a file to resume from.
    """
    progress = as_progress(progress, "sweep")
    scenario = as_scenario(scenario)
    method = Method(replicates, interval, jobs, executor)
    plan = make_plan(scenario, axes, points, sobol)
    saved = None if checkpoint is None else Path(checkpoint)
    with SweepTable(plan.varied) as table, open_journal(saved, scenario, method) as journal:
        run_plan(scenario, plan, table, method, journal, progress)
        return table.to_frame()


def make_plan(
    scenario: Scenario, axes: Axes | None, points: TableLike | None, sobol: int | None
) -> Plan:
    """With neither axes nor points, the axes are the scenario's own."""
    if points is not None:
        if axes is not None or sobol is not None:
            raise InputError("sweep: give either axes or points, not both")
        return plan_rows(scenario, points)
    axes = scenario.sweep_axes if axes is None else axes
    if not isinstance(axes, Mapping):
        # A DataFrame would pass for axes, and have its columns crossed.
        raise InputError("sweep: axes map each key to its values; give a table's rows as points=")
    return plan_grid(scenario, axes) if sobol is None else plan_sobol(scenario, axes, sobol)


def open_journal(
    path: Path | None, scenario: Scenario, method: Method
) -> AbstractContextManager[Journal | None]:
    """The sweep's saved progress, if there is a place to keep it."""
    options = {"replicates": method.replicates, "interval": method.interval}
    return Journal(path, scenario, options) if path else nullcontext()


def run_plan(
    scenario: Scenario,
    plan: Plan,
    table: SweepTable,
    method: Method,
    journal: Journal | None = None,
    progress: Progress | None = None,
) -> None:
    """Adds each point's outcome to the table. If no point ran, raises the first one's error."""
    if method.interval and "profile" not in plan.varied:
        require_ensemble(scenario)

    def add(outcome: Outcome) -> None:
        table.add(_with_numbers(scenario, outcome))
        if progress:
            progress(len(table), plan.size)

    rest: Iterator[Point] = plan.points
    if journal:
        for point in plan.points:
            if not (saved := journal.replay(point)):
                rest = itertools.chain([point], plan.points)
                break
            add(saved)

    points, ahead = itertools.tee(rest)
    tasks = ((point, index) for point in ahead for index in range(method.replicates))
    with closing(_outcomes(scenario, method, tasks)) as outcomes:
        for point in points:
            outcome = combine(list(itertools.islice(outcomes, method.replicates)))
            if journal:
                journal.append(point, outcome)
            add(outcome)
    if table.first_error and table.failures == len(table):
        if journal:
            journal.forget()
        raise table.first_error


def _with_numbers(scenario: Scenario, outcome: Outcome) -> Outcome:
    """Adds `si.KEY` for each swept quantity, since `1Mpps` can be neither sorted nor plotted."""
    if outcome.error:
        return outcome
    point = scenario.with_(outcome.settings)
    numbers = {}
    for key in outcome.settings:
        # `profile` is no quantity, and a variant may lack a stream that the table names.
        with suppress(InputError):
            if (quantity := point.quantity(key)).kind in _KINDS_WITH_UNITS:
                numbers[SI_GROUP + key] = quantity.number
    return replace(outcome, figures=outcome.figures | numbers)


def _outcomes(
    scenario: Scenario, method: Method, tasks: Iterable[tuple[Point, int]]
) -> Generator[Outcome, None, None]:
    if method.executor:
        task = partial(_attempt, scenario, partial(run, interval=method.interval))
        yield from map_in_batches(method.executor, job_count(method.jobs), task, tasks, _fatal)
        return
    with Workers(method.jobs) as workers:
        simulate = partial(workers.run, interval=method.interval)
        yield from workers.map(partial(_attempt, scenario, simulate), tasks)


def _fatal(task: tuple[Point, int]) -> Outcome:
    point = task[0]
    cause = "the process that ran this point died, as when a policy crashes or memory runs out"
    return Outcome(point.settings, {}, RuntimeError(f"{point.source}: {cause}"))


def _attempt(
    scenario: Scenario, simulate: Callable[[Scenario], Result], task: tuple[Point, int]
) -> Outcome:
    """Every point has the same seeds, so that points are compared on the same arrivals."""
    point, replicate = task
    try:
        scenario = scenario.with_(point.settings, point.source)
        if replicate:
            scenario = scenario.with_({"seed": seed_of(scenario) + replicate}, "replicates")
        return Outcome(point.settings, simulate(scenario).flat(), None)
    except (InputError, RuntimeError) as error:
        return Outcome(point.settings, {}, error.with_traceback(None))
