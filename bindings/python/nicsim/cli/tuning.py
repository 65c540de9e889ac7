"""`nicsim tune`."""

from typing import Annotated

import typer

from nicsim.cli import completion
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, warn
from nicsim.cli.options import (
    JobsOption,
    JsonOption,
    PluginOption,
    ProfileOption,
    ScenarioArgument,
    SetOption,
    load_scenario,
    varied,
)


def tune(
    scenario: ScenarioArgument,
    settings: SetOption = None,
    profile: ProfileOption = None,
    plugins: PluginOption = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIGURE[@LOAD]",
            help="What to improve: p99 (the default), p50, mean, loss, rate, cpu, irqs or a result "
            "key. May be repeated.",
            autocompletion=completion.figure_names,
        ),
    ] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIGURE[@LOAD]=BOUND",
            help="What must hold: cpu=50%, p99=200us, rate=1Mpps. May be repeated.",
        ),
    ] = None,
    load: Annotated[
        list[str] | None,
        typer.Option(metavar="RATE", help="A rate to judge at, or peak. May be repeated."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="Change only this key or table. May be repeated.",
            autocompletion=completion.key_names,
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="Leave this key or table as it is. May be repeated.",
            autocompletion=completion.key_names,
        ),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES",
            help="Try these values of a key. May be repeated.",
            autocompletion=completion.settings,
        ),
    ] = None,
    interface: Annotated[
        str | None, typer.Option(metavar="NAME", help="The interface to name in the commands.")
    ] = None,
    evaluations: Annotated[
        int, typer.Option(metavar="N", help="Stop combining settings after so many trials.")
    ] = 200,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search a host's settings for a goal, and print the commands. None is run."""
    from nicsim import tuning
    from nicsim.cli.tune_summary import print_tuning

    loaded = load_scenario(scenario, profile, settings, plugins)
    with Meter("tuning") as meter:
        found = tuning.tune(
            loaded,
            goal or (),
            limit or (),
            load or (),
            only=only or (),
            keep=keep or (),
            vary=varied(loaded, vary),
            interface=interface,
            evaluations=evaluations,
            jobs=jobs,
            progress=meter,
        )
    if as_json:
        print_json(found.to_dict())
    else:
        print_tuning(Page(), found)
    for text in found.warnings:
        warn(text)
    if found.unmet:
        raise RuntimeError(f"no settings were found with {' and '.join(found.unmet)}")
