"""`nicsim sweep`."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nicsim._core import InputError
from nicsim.cli import completion, options
from nicsim.cli.display import Page, stacked
from nicsim.cli.messages import Meter, say, warn, warn_of_many
from nicsim.cli.options import Texts, destination, option, repeated
from nicsim.core.scenario import Scenario
from nicsim.files.output import check_destination
from nicsim.files.wording import cell_text, counted, number

if TYPE_CHECKING:
    from nicsim.sweeping.plan import Plan
    from nicsim.sweeping.sweeper import Method
    from nicsim.tables.writer import SweepTable

# Workers may join a cluster after the sweep has begun.
_LEAST_CLUSTER_JOBS = 16
_ROWS_PRINTED = 1000
_PRINTED_FIGURES = {
    "delivered_pps": "delivered\na second",
    "transactions_per_s": "transactions\na second",
    "loss_pct": "loss\n%",
    "latency_us.p50": "p50\nus",
    "latency_us.p99": "p99\nus",
    "irqs_per_s": "IRQs\na second",
    "cpu_busy_pct": "CPU\n%",
    "power_w": "power\nW",
}


def sweep(
    scenario: options.ScenarioArgument,
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
    vary: Annotated[
        Texts,
        repeated(
            "KEY=VALUES",
            "An axis, in place of [sweep]: 0,20,50 or 0..100:step=10 or 1kpps..1Mpps:n=7:log.",
            autocompletion=completion.settings,
        ),
    ] = None,
    points: Annotated[
        str | None, option("TABLE", "Run each row of a table, in place of [sweep].")
    ] = None,
    sobol: Annotated[int | None, option("N", "Sample N points, and do not cross the axes.")] = None,
    replicates: Annotated[
        int, option("N", "Average over N seeds, with 95% confidence intervals.")
    ] = 1,
    jobs: options.JobsOption = None,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Run on this Dask scheduler's workers.")
    ] = None,
    interval: options.IntervalOption = False,
    output: Annotated[
        Path | None,
        destination(
            "FILE", "Write every figure to a .csv or .parquet file. The same command then resumes."
        ),
    ] = None,
) -> None:
    """Simulate every point of the scenario's [sweep], or of a table."""
    from nicsim.core.jobs import MAX_JOBS, job_count
    from nicsim.running.executors import LocalProcesses, dask_executor
    from nicsim.sweeping.sweeper import Method, make_plan
    from nicsim.tables.writer import check_format

    loaded = options.load_scenario(scenario, profile, settings, plugins)
    if output:
        check_format(output)
        check_destination(output, [scenario, loaded.profile_name, points, *(plugins or ())])
    axes = _axes(loaded, settings, vary) if points is None or vary else None
    if axes == {}:
        warn(f"{scenario} has no [sweep] table and --points is not given, so one point runs")
    plan = make_plan(loaded, axes, points, sobol)
    if not output and plan.size > _ROWS_PRINTED:
        raise InputError(f"{plan.size:,} points are too many to print; write them with -o FILE.csv")
    with ExitStack() as stack:
        method = Method(replicates, interval, jobs)
        if scheduler is not None:
            executor, threads = stack.enter_context(dask_executor(scheduler, warn))
            jobs = jobs or min(max(threads, _LEAST_CLUSTER_JOBS), MAX_JOBS)
            method = replace(method, jobs=jobs, executor=executor)
        elif plugins and _can_travel(loaded):
            # On threads, policies would take turns at the GIL, and one crash would end them all.
            method = replace(method, executor=stack.enter_context(LocalProcesses(job_count(jobs))))
        carry_out(loaded, plan, method, output, None if output else Page())


def _can_travel(scenario: Scenario) -> bool:
    """A policy that holds an open file, say, cannot be sent to another process."""
    try:
        pickle.dumps(scenario)
    except InputError:
        return False
    return True


def _axes(scenario: Scenario, settings: Texts, vary: Texts) -> dict[str, list[Any]]:
    pinned = {
        scenario.canonical_key(key): [value]
        for key, value in options.assignments("--set", settings)
    }
    own = {key: pinned.get(key, values) for key, values in scenario.sweep_axes.items()}
    axes = options.varied(scenario, vary)
    for key in sorted(axes.keys() & pinned.keys()):
        warn(f"--set {key} has no effect: --vary gives that key its values")
    return axes or own


def carry_out(
    scenario: Scenario, plan: Plan, method: Method, output: Path | None, page: Page | None
) -> None:
    """Runs a sweep, then writes it, prints it, or both."""
    from nicsim.sweeping.sweeper import open_journal, run_plan
    from nicsim.tables.writer import SweepTable

    saved = output and output.with_name(f"{output.name}.partial")
    with (
        SweepTable(plan.varied, output.resolve().parent if output else None) as table,
        open_journal(saved, scenario, method) as journal,
    ):
        if journal and journal.outdated:
            say(f"{saved} is of another scenario or build, so the sweep starts again")
        try:
            with Meter("sweeping") as meter:
                run_plan(scenario, plan, table, method, journal, meter)
        except (Exception, KeyboardInterrupt):
            if len(table) > table.failures:
                if page:
                    _print_sweep(page, table)
                kept = f"; they are in {saved}, and the same command resumes" if journal else ""
                say(f"stopped after {len(table):,} of {counted(plan.size, 'point')}{kept}")
            raise
        if output:
            table.write(output)
        if page:
            _print_sweep(page, table)
        warn_of_many({text: counted(count, "point") for text, count in table.warnings.items()})
        if table.failures:
            warn(f"{table.failures:,} of {len(table):,} points failed; first: {table.first_error}")
        if journal and journal.resumed:
            say(f"resumed after {counted(journal.resumed, 'point')}")
        if output:
            say(f"wrote {counted(len(table), 'row')} to {output}")


def _figure_text(row: Mapping[str, Any], key: str) -> str:
    low, high = (row.get(f"interval.{key}.{end}") for end in ("low", "high"))
    reach = row.get(f"ci95.{key}")
    text = number(row.get(key)) + ("" if reach is None else f" +-{number(reach)}")
    return text + ("" if low is None else f" ({number(low)} to {number(high)})")


def _print_sweep(page: Page, table: SweepTable) -> None:

    rows = list(islice(table.rows(), _ROWS_PRINTED))
    figures = [key for key in _PRINTED_FIGURES if any(row.get(key) for row in rows)]
    if {"delivered_pps", "transactions_per_s"} <= set(figures) and all(
        row.get("transactions_per_s") or "error" in row for row in rows
    ):
        figures.remove("delivered_pps")
    notes = ["error"] if table.failures else []
    page.table(
        [*map(stacked, table.varied), *(_PRINTED_FIGURES[key] for key in figures), *notes],
        [
            [
                *(cell_text(row.get(key)) for key in table.varied),
                *(_figure_text(row, key) for key in figures),
                *(row.get(key, "") for key in notes),
            ]
            for row in rows
        ],
        "<" * len(table.varied) + ">" * len(figures) + "<" * len(notes),
    )
