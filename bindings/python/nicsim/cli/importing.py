"""`nicsim import`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import say
from nicsim.cli.options import JsonOption
from nicsim.files.wording import counted, number

if TYPE_CHECKING:
    from nicsim.importing import Imported

_LONGEST_VALUE = 48


def import_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Saved output, recognised by content.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="SCENARIO", help="Write the scenario to this file."),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write the measurements here. With -o NAME.toml the default is NAME.measured.csv.",
        ),
    ] = None,
    interface: Annotated[
        str | None, typer.Option(metavar="NAME", help="Read only this interface's settings.")
    ] = None,
    driver: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="The NIC's driver, unless the output names another that the model has.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Read saved output of ethtool, sysctl, tc and benchmarks."""
    from nicsim import importing

    imported = importing.import_files(*files, interface=interface, driver=driver)
    if output and imported.runs and not table:
        table = output.parent / f"{output.stem}.measured.csv"
    imported.save(output, table)
    if as_json:
        print_json(imported.to_dict())
    else:
        _print_imported(Page(), imported)
    for note in imported.notes:
        say(f"note: {note}")
    if output:
        say(f"wrote {counted(len(imported.settings), 'setting')} to {output}")
    if table:
        say(f"wrote {counted(len(imported.runs), 'row')} to {table}")


def _print_imported(page: Page, imported: Imported) -> None:
    page.heading("Settings" if imported.settings else "No settings")
    rows = [[key, _brief(value), imported.tools[key]] for key, value in imported.settings.items()]
    if rows:
        page.table([], rows, "<<<")
    for index, run in enumerate(imported.runs, start=1):
        page.heading("Measured" + (f", run {index}" if len(imported.runs) > 1 else ""))
        own = [[key, _brief(value)] for key, value in run.settings.items()]
        figures = [[key, number(value)] for key, value in run.measured.items()]
        page.table([], (own if len(imported.runs) > 1 else []) + figures, "<>")


def _brief(value: object) -> str:
    from nicsim.tables.writer import cell_text

    text = cell_text(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
