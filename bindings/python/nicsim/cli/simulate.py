"""`nicsim run` and `nicsim sweep`."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import nicsim
from nicsim.cli.display import Page, number, print_json, stacked
from nicsim.cli.messages import Meter, counted, say, warn, warn_of_many
from nicsim.cli.options import (
    IntervalOption,
    JobsOption,
    JsonOption,
    ProfileOption,
    ScenarioArgument,
    SetOption,
    assignments,
    load_scenario,
)
from nicsim.cli.run_summary import print_summary

if TYPE_CHECKING:
    from nicsim.sweep_table import SweepTable
    from nicsim.sweeping import Plan

_ROWS_PRINTED = 1000
_PRINTED_FIGURES = {
    "delivered_pps": "delivered\na second",
    "transactions_per_s": "transactions\na second",
    "loss_pct": "loss\n%",
    "latency_us.p50": "p50\nus",
    "latency_us.p99": "p99\nus",
    "irqs_per_s": "IRQs\na second",
    "cpu_busy_pct": "CPU\n%",
}


def run(
    scenario: ScenarioArgument,
    settings: SetOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
    plain: Annotated[
        bool, typer.Option("--plain", help="Skip nothing. Slower, with the same result.")
    ] = False,
    interval: IntervalOption = False,
) -> None:
    """Simulate one scenario."""
    loaded = load_scenario(scenario, profile, settings)
    with Meter("simulating") as meter:
        result = nicsim.run(loaded, plain=plain, interval=interval, progress=meter)
    if as_json:
        print_json(result.to_dict())
    else:
        print_summary(Page(), result)
    for text in result["warnings"]:
        warn(text)


def sweep(
    scenario: ScenarioArgument,
    settings: SetOption = None,
    profile: ProfileOption = None,
    points: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="Run each row of a table, in place of [sweep]."),
    ] = None,
    jobs: JobsOption = None,
    interval: IntervalOption = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write every figure to a .csv or .parquet file."
        ),
    ] = None,
) -> None:
    """Simulate every point of the scenario's [sweep], or of a table."""
    from nicsim.output import check_destination
    from nicsim.sweep_table import check_format
    from nicsim.sweeping import plan_grid, plan_rows

    loaded = load_scenario(scenario, profile, settings)
    if output:
        check_format(output)
        check_destination(output, [scenario, loaded.profile_name, points])
    if points is not None:
        plan = plan_rows(loaded, points)
    else:
        if not loaded.sweep_axes:
            warn(f"{scenario} has no [sweep] table and --points is not given, so one point runs")
        pinned = {
            loaded.canonical_key(key): [value] for key, value in assignments("--set", settings)
        }
        axes = {key: pinned.get(key, values) for key, values in loaded.sweep_axes.items()}
        plan = plan_grid(loaded, axes)
    if not output and plan.size > _ROWS_PRINTED:
        raise nicsim.InputError(
            f"{plan.size:,} points are too many to print; write them with -o FILE.csv"
        )
    carry_out(loaded, plan, jobs, output, None if output else Page(), interval)


def carry_out(
    scenario: nicsim.Scenario,
    plan: Plan,
    jobs: int | None,
    output: Path | None,
    page: Page | None,
    interval: bool = False,
) -> None:
    """Runs a sweep, then writes it, prints it, or both."""
    from nicsim.sweep_table import SweepTable
    from nicsim.sweeping import run_plan

    with SweepTable(plan.varied, output.resolve().parent if output else None) as table:
        with Meter("sweeping") as meter:
            run_plan(scenario, plan, table, jobs, meter, interval)
        if output:
            table.write(output)
        if page:
            _print_sweep(page, table)
        warn_of_many({text: counted(count, "point") for text, count in table.warnings.items()})
        if table.failures:
            warn(f"{table.failures:,} of {len(table):,} points failed; first: {table.first_error}")
        if output:
            say(f"wrote {counted(len(table), 'row')} to {output}")


def _figure_text(row: Mapping[str, Any], key: str) -> str:
    low, high = (row.get(f"interval.{key}.{end}") for end in ("low", "high"))
    return number(row.get(key)) + ("" if low is None else f" ({number(low)} to {number(high)})")


def _print_sweep(page: Page, table: SweepTable) -> None:
    from nicsim.sweep_table import cell_text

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
