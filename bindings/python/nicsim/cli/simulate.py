"""`nicsim run`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from nicsim._core import InputError
from nicsim.cli import options
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, say, warn
from nicsim.cli.options import option
from nicsim.cli.run_summary import print_summary, print_trust
from nicsim.core.result import TRACE_EVENTS
from nicsim.core.result import run as run_scenario
from nicsim.files.output import check_destination


def run(
    scenario: options.ScenarioArgument,
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
    as_json: options.JsonOption = False,
    plain: Annotated[
        bool, typer.Option("--plain", help="Skip nothing. Slower, with the same result.")
    ] = False,
    interval: options.IntervalOption = False,
    series: Annotated[
        Path | None, option("FILE.csv", "Write the figures of each interval, as CSV or Parquet.")
    ] = None,
    every: Annotated[
        str | None, option("TIME", "The series' interval. The default is 1ms.")
    ] = None,
    trace: Annotated[Path | None, option("FILE", "Write a timeline that Perfetto opens.")] = None,
    trace_window: Annotated[
        str | None, option("START..END", "Trace 10ms..12ms, say, and not all measured time.")
    ] = None,
    trace_events: Annotated[int, option("N", "Cut the trace after so many events.")] = TRACE_EVENTS,
    jobs: Annotated[
        int | None,
        option(
            "N",
            "Threads, if the queues share nothing. The default is one per core.",
            "--jobs",
            "-j",
        ),
    ] = None,
) -> None:
    """Simulate one scenario."""
    loaded = options.load_scenario(scenario, profile, settings, plugins)
    if trace:
        check_destination(trace, plugins or ())
    if series:
        from nicsim.tables import writer

        writer.check_format(series)
        check_destination(series, [*loaded._inputs(), *(plugins or ())])
    elif every is not None:
        raise InputError("--every: it needs --series FILE.csv")
    with Meter("simulating") as meter, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        result = run_scenario(
            loaded,
            plain=plain,
            interval=interval,
            progress=meter,
            every=("1ms" if every is None else every) if series else None,
            trace=trace,
            trace_window=trace_window,
            trace_events=trace_events,
            jobs=jobs,
        )
    if series:
        writer.write_series(result.series, series)
        say(f"wrote {series}; plot it with nicsim report")
    if as_json:
        print_json(result.to_dict())
    else:
        page = Page()
        print_summary(page, result)
        print_trust(page, loaded)
    for text in [*result["warnings"], *(str(each.message) for each in caught)]:
        warn(text)
    if trace:
        say(f"wrote {trace}; open it at https://ui.perfetto.dev")
