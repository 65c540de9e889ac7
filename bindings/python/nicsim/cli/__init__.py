"""The `nicsim` command. Each command imports what is slow to load only when it runs."""

import signal
import sys
from typing import Annotated, NoReturn

import typer

from nicsim import InputError, __version__
from nicsim.cli import (
    browse,
    capacity,
    demo,
    emulating,
    exporting,
    fitting,
    importing,
    probing,
    reporting,
    simulate,
    streams,
    sweeps,
    tuning,
)
from nicsim.cli.messages import say

app = typer.Typer(
    help="Simulate Linux's path from the NIC to the socket. Start with: nicsim demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(simulate.run)
app.command()(sweeps.sweep)
app.command()(capacity.capacity)
app.command()(tuning.tune)
app.command("import")(importing.import_files)
app.command()(fitting.calibrate)
app.command()(fitting.validate)
app.command(context_settings=probing.PASS_THROUGH)(probing.probe)
app.command()(probing.prove)
app.command()(emulating.emulate)
app.add_typer(exporting.app, name="export")
app.command()(reporting.report)
app.command()(demo.demo)
app.command("list")(browse.list_bundled)
app.command()(browse.explain)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nicsim {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Holds the options that come before a command."""


def main() -> None:
    """Exits with 0 on success, 2 for bad input, 130 after Ctrl-C and 1 for any other failure."""
    streams.prepare()
    # Unwinding, unlike the default action, removes a half-written output's draft.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            app(prog_name="nicsim")
        finally:
            sys.stdout.flush()
    except InputError as error:
        _fail(str(error), status=2)
    except BrokenPipeError:
        streams.abandon_output()
        sys.exit(1)
    except OSError as error:
        streams.abandon_output()
        reason = error.strerror or str(error)
        _fail(f"{error.filename}: {reason}" if error.filename else reason, status=1)
    except MemoryError:
        _fail("out of memory", status=1)
    except RuntimeError as error:
        _fail(str(error), status=1)


def _fail(message: str, status: int) -> NoReturn:
    say(f"error: {message}")
    sys.exit(status)
