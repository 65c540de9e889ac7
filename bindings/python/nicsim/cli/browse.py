"""`nicsim list` and `nicsim explain`."""

import tomllib
from typing import Annotated

import typer

from nicsim import InputError, Parameter, Scenario, bundled_text, catalog, parameters
from nicsim.cli.display import Page
from nicsim.cli.options import ProfileOption


def list_bundled() -> None:
    """List the bundled scenarios, profiles and measurements."""
    page = Page()
    page.heading("Scenarios")
    questions = [
        [name, catalog.opening_question(bundled_text(path))]
        for name, path in catalog.scenarios().items()
    ]
    page.table([], questions, "<<")
    page.heading("Profiles")
    descriptions = [
        [name, tomllib.loads(bundled_text(path)).get("description", "")]
        for name, path in catalog.profiles().items()
    ]
    page.table([], descriptions, "<<")
    if tables := catalog.tables():
        page.heading("Measurements")
        page.table([], [[name] for name in tables], "<")


def explain(
    key: Annotated[
        str, typer.Argument(metavar="KEY", help="A key such as nic.rx_usecs, or a table: nic.")
    ],
    profile: ProfileOption = None,
) -> None:
    """Say what a key means, or list the keys of a table."""
    scenario = Scenario.parse("")
    if profile:
        scenario = scenario.with_profile(profile)
    known = parameters()
    wanted = key.strip().lower().replace("-", "_")
    page = Page()
    if members := [each for each in known if each.key.startswith(wanted.rstrip(".") + ".")]:
        page.table([], [[each.key, each.help] for each in members], "<<")
        return
    matches = [each for each in known if f".{each.key}".endswith(f".{wanted}")]
    if not matches:
        # The loader names the nearest key, or accepts the peer's copy of one.
        own = scenario.canonical_key(key).removeprefix("peer.")
        matches = [each for each in known if each.key == own]
    if not matches:
        raise InputError(f"{key}: is not a parameter; try a table, such as `nicsim explain nic`")
    for parameter in matches:
        _print_parameter(page, parameter, scenario)


def _print_parameter(page: Page, parameter: Parameter, scenario: Scenario) -> None:
    from nicsim.sweep_table import cell_text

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
