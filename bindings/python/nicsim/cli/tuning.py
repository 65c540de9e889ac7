"""`nicsim tune`."""

from typing import Annotated

from nicsim.cli import completion, options
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, warn
from nicsim.cli.options import Texts, option, repeated


def tune(
    scenario: options.ScenarioArgument,
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
    goal: Annotated[
        Texts,
        repeated(
            "FIGURE[@LOAD]",
            "What to improve: p99 (the default), p50, mean, loss, rate, cpu, irqs or a result key.",
            autocompletion=completion.figure_names,
        ),
    ] = None,
    limit: Annotated[
        Texts, repeated("FIGURE[@LOAD]=BOUND", "What must hold: cpu=50%, p99=200us, rate=1Mpps.")
    ] = None,
    load: Annotated[Texts, repeated("RATE", "A rate to judge at, or peak.")] = None,
    only: Annotated[
        Texts,
        repeated("KEY", "Change only this key or table.", autocompletion=completion.key_names),
    ] = None,
    keep: Annotated[
        Texts,
        repeated("KEY", "Leave this key or table as it is.", autocompletion=completion.key_names),
    ] = None,
    vary: Annotated[
        Texts,
        repeated("KEY=VALUES", "Try these values of a key.", autocompletion=completion.settings),
    ] = None,
    interface: Annotated[
        str | None, option("NAME", "The interface to name in the commands.")
    ] = None,
    evaluations: Annotated[int, option("N", "Stop combining settings after so many trials.")] = 200,
    jobs: options.JobsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Search a host's settings for a goal, and print the commands. None is run."""
    from nicsim import tuning
    from nicsim.cli.tune_summary import print_tuning

    loaded = options.load_scenario(scenario, profile, settings, plugins)
    with Meter("tuning") as meter:
        found = tuning.tune(
            loaded,
            goal or (),
            limit or (),
            load or (),
            only=only or (),
            keep=keep or (),
            vary=options.varied(loaded, vary),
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
