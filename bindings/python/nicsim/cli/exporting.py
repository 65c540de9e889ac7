"""`nicsim export`."""

from pathlib import Path
from typing import Annotated

import typer

from nicsim.cli import options
from nicsim.cli.messages import Meter, say, warn
from nicsim.cli.options import destination, option
from nicsim.files.output import check_destination
from nicsim.files.wording import counted

app = typer.Typer(
    help="Hand a host to another simulator.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def simgrid(
    scenario: options.ScenarioArgument,
    hosts: Annotated[int, option("N", "Hosts, all on one switch.")],
    output: Annotated[Path, destination("PLATFORM.xml", "The file to write.")],
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
) -> None:
    """Write a platform file for smpirun."""
    from nicsim.running.simgrid import export_simgrid

    loaded = options.load_scenario(scenario, profile, settings, plugins)
    check_destination(output, plugins or ())
    with Meter("timing messages") as meter:
        warnings = export_simgrid(loaded, output, hosts=hosts, progress=meter)
    for text in warnings:
        warn(text)
    say(f"wrote {output}: {counted(hosts, 'host')}, timed by a TCP ping-pong between two of them")
