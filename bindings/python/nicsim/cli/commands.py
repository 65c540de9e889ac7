"""The table of commands, and the Typer application that is made from it."""

import gc
import importlib
from typing import Annotated

import typer

from nicsim._core import __version__

# Each command's module in this package and its function or group, in the order of `--help`.
_COMMANDS = {
    "run": ("simulate", "run"),
    "sweep": ("sweeps", "sweep"),
    "capacity": ("capacity", "capacity"),
    "size": ("sizing", "size"),
    "tune": ("tuning", "tune"),
    "snapshot": ("diagnosing", "snapshot"),
    "diagnose": ("diagnosing", "diagnose"),
    "import": ("importing", "import_files"),
    "calibrate": ("fitting", "calibrate"),
    "validate": ("fitting", "validate"),
    "probe": ("probing", "probe"),
    "prove": ("probing", "prove"),
    "emulate": ("emulating", "emulate"),
    "report": ("reporting", "report"),
    "demo": ("demo", "demo"),
    "list": ("browse", "list_bundled"),
    "explain": ("browse", "explain"),
    "export": ("exporting", "app"),
}
# The probe kit reads its own options, `--help` among them.
_PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def build_app(first_word: str = "") -> typer.Typer:
    """With only the command that `first_word` names, which starts faster; otherwise with all."""
    app = typer.Typer(
        help="Simulate Linux's path from the NIC to the socket. Start with: nicsim demo",
        no_args_is_help=True,
        add_completion=first_word not in _COMMANDS,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_options)
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        module, member = _COMMANDS[name]
        command = getattr(importlib.import_module(f"nicsim.cli.{module}"), member)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, context_settings=_PASS_THROUGH if name == "probe" else None)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nicsim {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Holds the options that come before a command, and runs just before it."""
    # What has been imported lives to the end, so no collection need look at it, even on exit.
    gc.freeze()
    gc.enable()
