"""`nicsim list` and `nicsim explain`."""

import tomllib
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import typer

from nicsim._core import InputError, bundled_text
from nicsim.cli import completion
from nicsim.cli.display import Page
from nicsim.cli.options import ProfileOption
from nicsim.core.calibrated import profile_documents
from nicsim.core.keys import result_key, result_sample
from nicsim.core.scenario import Parameter, Scenario, parameters
from nicsim.files import catalog
from nicsim.files.inputs import decode
from nicsim.files.wording import cell_text, settings_text, suggestion


class Kind(StrEnum):
    SCENARIOS = "scenarios"
    PROFILES = "profiles"
    MEASUREMENTS = "measurements"
    PARAMETERS = "parameters"


def list_bundled(
    kind: Annotated[
        Kind | None, typer.Argument(help="The default is all but the parameters.")
    ] = None,
) -> None:
    """List scenarios, profiles, measurements or parameters."""
    page = Page()
    if kind in (None, Kind.SCENARIOS):
        groups: dict[str, list[list[str]]] = {}
        for name, path in catalog.scenarios().items():
            folder = PurePosixPath(path).parts[1:-1][:1]
            question = catalog.opening_question(bundled_text(path))
            groups.setdefault(": ".join(["Scenarios", *folder]), []).append([name, question])
        for title, rows in groups.items():
            page.block(title, [], rows, "<<")
    if kind in (None, Kind.PROFILES):
        descriptions = [
            [name, tomllib.loads(bundled_text(path)).get("description", "")]
            for name, path in catalog.profiles().items()
        ]
        page.block("Profiles", [], descriptions, "<<")
    if kind in (None, Kind.MEASUREMENTS):
        page.block("Measurements", [], [[name] for name in catalog.tables()], "<")
    if kind is Kind.PARAMETERS:
        rows = [[each.key, each.default, each.linux] for each in parameters()]
        page.table(["key", "default", "on Linux"], rows, "<<<")


def explain(
    topic: Annotated[
        str,
        typer.Argument(
            metavar="TOPIC",
            help="A key such as nic.rx_usecs or its name on Linux, a table such as nic, "
            "a scenario or a profile.",
            autocompletion=completion.topics,
        ),
    ],
    profile: ProfileOption = None,
) -> None:
    """Describe a key, a table of keys, a scenario or a profile."""
    scenario = Scenario.parse("")
    if profile:
        scenario = scenario.with_profile(profile)
    known = parameters()
    wanted = _spelled(topic)
    page = Page()
    if members := [each for each in known if each.key.startswith(wanted.rstrip(".") + ".")]:
        page.table([], [[each.key, each.help] for each in members], "<<")
        return
    matches = [each for each in known if f".{each.key}".endswith(f".{wanted}")]
    # A scenario's exact name goes before a key's loose spelling.
    if (not matches or topic in catalog.scenarios()) and _explain_file(page, topic, profile):
        return
    matches = matches or [each for each in known if _is_linux_name(wanted, each)]
    for parameter in matches or _peers_key(topic, scenario):
        _print_parameter(page, parameter, scenario)


def _spelled(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _is_linux_name(wanted: str, parameter: Parameter) -> bool:
    words = _spelled(parameter.linux).replace(",", " ").split()
    return any(wanted in (word, word.rpartition("/")[2]) for word in words)


def _peers_key(topic: str, scenario: Scenario) -> list[Parameter]:
    """The loader accepts the peer's copy of a key, and names the nearest key to a wrong one."""
    for figure in (result_key(topic), result_key(f"counters.{topic}")):
        if figure in result_sample():
            raise InputError(f"{figure}: is a result and not a setting; see docs/results.md")
    if "." in topic:
        own = scenario.canonical_key(topic).removeprefix("peer.")
        if matches := [each for each in parameters() if each.key == own]:
            return matches
    raise InputError(
        f"{topic}: is not a key, a table, a scenario or a profile"
        + (suggestion(topic, completion.topics()) or "; `nicsim list` shows them")
    )


def _explain_file(page: Page, name: str, profile: str | None) -> bool:
    """False if there is no such scenario or profile. A testbed's name is that of both."""
    if Path(name).is_file() or name.endswith(".toml"):
        try:
            scenario = Scenario.load(name, profile)
        except InputError as error:
            try:
                _print_profile(page, name)
            except InputError:
                raise error from None
        else:
            _print_scenario(page, scenario, decode(Path(name).read_bytes(), name))
        return True
    if scenario_path := catalog.scenarios().get(name):
        _print_scenario(page, Scenario.load(name, profile), bundled_text(scenario_path))
    if profile_path := catalog.profiles().get(name):
        _print_profile(page, name)
    return bool(scenario_path or profile_path)


def _print_scenario(page: Page, scenario: Scenario, text: str) -> None:

    page.heading(f"Scenario {scenario.source}, with the profile {scenario.profile_name}")
    for line in catalog.opening_comment(text):
        page.text(line)
    document = tomllib.loads(text)
    variants = document.pop("variants", {})
    own = {key: value for key, value in document.items() if key not in ("sweep", "fit")}
    blocks = {
        "Settings": [[key, cell_text(value)] for key, value in _flat(own).items()],
        "Variants": [[name, settings_text(_flat(table), " ")] for name, table in variants.items()],
        "Sweep": [[key, ", ".join(map(cell_text, v))] for key, v in scenario.sweep_axes.items()],
    }
    for title, rows in blocks.items():
        page.block(title, [], rows, "<<")


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys, with named tables under their names and values without their origins."""
    found: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            own = {prefix + key: value["value"]} if "value" in value else None
            found |= own or _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for member in value:
                name = f"{member['name']}." if "name" in member else ""
                found |= _flat(
                    {k: v for k, v in member.items() if k != "name"}, f"{prefix}{key}.{name}"
                )
        else:
            found[prefix + key] = value
    return found


def _print_profile(page: Page, name: str) -> None:

    scenario = Scenario.parse("").with_profile(name)
    _, document = next(profile_documents(scenario._native))
    page.heading(f"Profile {name}")
    page.text(document.get("description", ""))
    page.gap()
    rows = [
        [each.key, cell_text(each.value), each.origin, each.note]
        for each in scenario.profile_settings()
    ]
    page.table(["key", "value", "origin", "note"], rows, "<<<<")


def _print_parameter(page: Page, parameter: Parameter, scenario: Scenario) -> None:

    facts = {
        "allowed": parameter.allowed,
        "default": parameter.default,
        "on Linux": parameter.linux,
    }
    for setting in scenario.profile_settings():
        if setting.key == parameter.key:
            origin = f" ({setting.origin})" if setting.origin else ""
            facts[f"in {scenario.profile_name}"] = cell_text(setting.value) + origin
            facts[""] = setting.note
    page.heading(parameter.key)
    page.text(parameter.help)
    page.table([], [[name, text] for name, text in facts.items() if text], "<<")
