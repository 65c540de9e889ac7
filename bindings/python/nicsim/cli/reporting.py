"""`nicsim report`."""

from pathlib import Path
from typing import Annotated

import typer

from nicsim.cli.messages import say
from nicsim.cli.options import destination, option


def report(
    results: Annotated[
        list[str],
        typer.Argument(
            metavar="RESULTS...",
            help="The --json output of run, capacity, tune, calibrate or validate; a sweep's CSV "
            "or Parquet; or a table of measurements.",
        ),
    ],
    output: Annotated[Path, destination("FILE.html", "The page to write.")],
    title: Annotated[str, option("TEXT", "Its heading.")] = "nicsim report",
) -> None:
    """Draw results in one HTML file that needs no network."""
    from nicsim import reporting

    reporting.report(*results, output=output, title=title)
    say(f"wrote {output}")
