"""The arguments that several commands share."""

import re
from typing import Annotated, Any, TypeAlias

import typer

from nicsim._core import InputError
from nicsim.cli import completion
from nicsim.core.scenario import Scenario

Texts: TypeAlias = list[str] | None


def option(metavar: str, text: str, *flags: str, **more: Any) -> Any:
    """An option that takes a value. Without `flags`, it has the name of its parameter."""
    return typer.Option(*flags, metavar=metavar, help=text, **more)


def repeated(metavar: str, text: str, *flags: str, **more: Any) -> Any:
    """The same, for a list of values."""
    return option(metavar, f"{text} May be repeated.", *flags, **more)


def destination(metavar: str, text: str) -> Any:
    return option(metavar, text, "--output", "-o")


ScenarioArgument = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A TOML file, or a name from `nicsim list`.",
        autocompletion=completion.scenario_names,
    ),
]
SetOption = Annotated[
    Texts, repeated("KEY=VALUE", "Override a key.", "--set", autocompletion=completion.settings)
]
ProfileOption = Annotated[
    str | None,
    option(
        "P",
        "A profile's file or name, for the scenario's own.",
        "--profile",
        autocompletion=completion.profile_names,
    ),
]
PluginOption = Annotated[
    Texts, repeated("FILE.py", "Run this Python file or module, for its policies.", "--plugin")
]
JobsOption = Annotated[
    int | None, option("N", "Runs at a time. The default is one per core.", "--jobs", "-j")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
IntervalOption = Annotated[
    bool,
    typer.Option("--interval", help="Add 90% intervals. Runs each fit of the profile's ensemble."),
]
FigureOption = Annotated[Texts, repeated("KEY", "Use only this result column.", "--figure")]
WhereOption = Annotated[Texts, repeated("KEY=VALUE", "Use only rows with this setting.", "--where")]


def load_scenario(name: str, profile: str | None, settings: Texts, plugins: Texts) -> Scenario:
    """The scenario under `--profile`, `--plugin` and `--set`."""
    scenario = Scenario.load(name, profile)
    for plugin in plugins or ():
        scenario = scenario.with_plugin(plugin)
    for key, value in assignments("--set", settings):
        scenario = scenario.with_({key: value}, "--set")
    return scenario


def conditions(texts: Texts) -> dict[str, str]:
    """What `--where` asks for."""
    found: dict[str, str] = {}
    for key, value in assignments("--where", texts):
        if found.setdefault(key, value) != value:
            raise InputError(f"--where: {key} is given twice, and no row can have both values")
    return found


def varied(scenario: Scenario, texts: Texts) -> dict[str, list[int | str]]:
    """What `--vary` asks for. Commas outside brackets part the values."""
    axes: dict[str, list[int | str]] = {}
    for name, text in assignments("--vary", texts):
        items = map(str.strip, re.findall(r"(?:\[(?:[^][]|\[[^][]*\])*\]|[^,])+", text))
        values = [int(item) if re.fullmatch(r"\d{1,18}", item) else item for item in items if item]
        axes.setdefault(scenario.canonical_key(name), []).extend(values)
    return axes


def assignments(option: str, texts: Texts) -> list[tuple[str, str]]:
    """Splits each `KEY=VALUE`."""
    pairs = []
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} {text}: write KEY=VALUE, such as nic.rx_usecs=50")
        pairs.append((key.strip(), value.strip()))
    return pairs
