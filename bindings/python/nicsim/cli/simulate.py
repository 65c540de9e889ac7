"""`nicsim run`."""

from typing import Annotated

import typer

import nicsim
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, warn
from nicsim.cli.options import (
    IntervalOption,
    JsonOption,
    ProfileOption,
    ScenarioArgument,
    SetOption,
    load_scenario,
)
from nicsim.cli.run_summary import print_summary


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
