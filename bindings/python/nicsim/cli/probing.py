"""`nicsim probe`."""

import os

import typer

from nicsim.kit import kit_path

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def probe(context: typer.Context) -> None:
    """Measure a host, for `nicsim calibrate`."""
    kit = kit_path()
    if context.args == ["--path"]:
        print(kit)
        return
    # Replacing this process leaves signals, the exit status and the clean-up to the kit alone.
    os.execv(kit, [kit.name, *context.args])
