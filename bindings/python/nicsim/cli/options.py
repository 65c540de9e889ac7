"""The arguments that several commands share."""

import re
from collections.abc import Sequence
from typing import Annotated

import typer

from nicsim._core import InputError
from nicsim.cli import completion
from nicsim.core.scenario import Scenario

ScenarioArgument = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A TOML file, or a name from `nicsim list`.",
        autocompletion=completion.scenario_names,
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a key. May be repeated.",
        autocompletion=completion.settings,
    ),
]
ProfileOption = Annotated[
    str | None,
    typer.Option(
        "--profile",
        metavar="P",
        help="A profile's file or name, for the scenario's own.",
        autocompletion=completion.profile_names,
    ),
]
PluginOption = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        help="Run this Python file or module, for its policies. May be repeated.",
    ),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="Runs at a time. The default is one per core."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
IntervalOption = Annotated[
    bool,
    typer.Option("--interval", help="Add 90% intervals. Runs each fit of the profile's ensemble."),
]
FigureOption = Annotated[
    list[str] | None,
    typer.Option("--figure", metavar="KEY", help="Use only this result column. May be repeated."),
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where", metavar="KEY=VALUE", help="Use only rows with this setting. May be repeated."
    ),
]


def load_scenario(
    name: str,
    profile: str | None,
    settings: Sequence[str] | None,
    plugins: Sequence[str] | None = None,
) -> Scenario:
    """The scenario under `--profile`, `--plugin` and `--set`."""
    scenario = Scenario.load(name, profile)
    for plugin in plugins or ():
        scenario = scenario.with_plugin(plugin)
    for key, value in assignments("--set", settings):
        scenario = scenario.with_({key: value}, "--set")
    return scenario


def conditions(texts: Sequence[str] | None) -> dict[str, str]:
    """What `--where` asks for."""
    found: dict[str, str] = {}
    for key, value in assignments("--where", texts):
        if found.setdefault(key, value) != value:
            raise InputError(f"--where: {key} is given twice, and no row can have both values")
    return found


def varied(scenario: Scenario, texts: Sequence[str] | None) -> dict[str, list[int | str]]:
    """What `--vary` asks for. Commas outside brackets part the values."""
    axes: dict[str, list[int | str]] = {}
    for name, text in assignments("--vary", texts):
        items = map(str.strip, re.findall(r"(?:\[(?:[^][]|\[[^][]*\])*\]|[^,])+", text))
        values = [int(item) if re.fullmatch(r"\d{1,18}", item) else item for item in items if item]
        axes.setdefault(scenario.canonical_key(name), []).extend(values)
    return axes


def assignments(option: str, texts: Sequence[str] | None) -> list[tuple[str, str]]:
    """Splits each `KEY=VALUE`."""
    pairs = []
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} {text}: write KEY=VALUE, such as nic.rx_usecs=50")
        pairs.append((key.strip(), value.strip()))
    return pairs
