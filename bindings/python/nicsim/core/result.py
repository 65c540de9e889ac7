"""Runs a scenario once."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

from nicsim._core import InputError
from nicsim._core import run as run_native
from nicsim.core import intervals
from nicsim.core.arguments import texts
from nicsim.core.auto_duration import with_fixed_duration
from nicsim.core.durations import picoseconds
from nicsim.core.figures import Result as Result
from nicsim.core.jobs import job_count
from nicsim.core.progress import Progress as Progress
from nicsim.core.progress import as_progress
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.core.settings import changed_settings
from nicsim.core.trust import workload_warnings

TRACE_EVENTS = 500_000


def run(
    scenario: Scenario | PathOrName,
    *,
    plain: bool = False,
    interval: bool | str | Iterable[str] = False,
    progress: Progress | bool | None = None,
    records: bool = False,
    every: str | None = None,
    trace: PathOrName | None = None,
    trace_window: str | None = None,
    trace_events: int = TRACE_EVENTS,
    jobs: int | None = 1,
) -> Result:
    """Simulate a scenario. Other Python threads go on meanwhile, and Ctrl-C stops it.

    `plain` skips nothing, and gives the same result more slowly. `progress` is called with the
    runs done and the runs in all, up to 20 times a second and at the end; an exception from it
    stops the run. `progress=True` shows a bar, here and in every other function that takes it.

    `interval` adds `interval.FIGURE.low` and `.high` for the headline figures, or for those that
    it lists. That takes a run for each fit of the profile's ensemble.

    `records` keeps `Result.records`, and `every`, such as `"1ms"`, keeps `Result.series`.

    `trace` is a file for a timeline that Perfetto opens. That covers `trace_window`, such as
    `"10ms..12ms"`, or else the measured time, and ends early with a warning once it has
    `trace_events`.

    `jobs` is the most threads to use, or `None` for one per core. They help only if the host's
    queues share nothing, and do not change the result.
    """
    scenario = as_scenario(scenario)
    scenarios = [scenario, *(intervals.members(scenario) if interval else ())]
    threads = job_count(jobs)
    every_ps = None if every is None else picoseconds(every, "every")
    keep_gil, shown = scenario._calls_python(), as_progress(progress, "simulating")

    def simulate(index: int, sink: tuple[object, ...] | None = None) -> tuple[dict[str, Any], ...]:
        report = (lambda share: shown(index + share, len(scenarios))) if shown else None
        kept = (False, None) if index else (records, every_ps)
        return run_native(scenarios[index]._native, plain, report, keep_gil, sink, *kept, threads)

    if trace is None and (trace_window is not None or trace_events != TRACE_EVENTS):
        raise InputError("trace: a window or a limit on events needs a file to trace to")
    if trace is not None:
        from nicsim.core.tracing import tracing
    with (
        nullcontext()
        if trace is None
        else tracing(scenario, trace, trace_window, trace_events) as sink
    ):
        figures, columns, series = simulate(0, sink)
    # The other fits run for as long, or their counts could not be compared.
    scenarios[1:] = [with_fixed_duration(each, lambda _: Result(figures)) for each in scenarios[1:]]
    others = [simulate(index)[0] for index in range(1, len(scenarios))]
    result = result_of(scenario, figures)
    if interval:
        wanted = texts(interval) if isinstance(interval, Iterable) else []
        result._figures = intervals.with_intervals(scenario, result._figures, others, wanted)
    if records:
        from nicsim.core.arrays import to_records

        result._records = to_records(columns)
    if every is not None:
        import pandas as pd

        result._series = pd.DataFrame(series)
    return result


def result_of(scenario: Scenario, figures: dict[str, Any]) -> Result:
    """The model's figures, with the warnings that only the profile's record can give."""
    figures["warnings"] += intervals.range_warnings(scenario) + workload_warnings(scenario)
    result = Result(figures)
    result._settings = partial(changed_settings, scenario)
    return result
