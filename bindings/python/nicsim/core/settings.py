"""The settings that a result carries, so that two results can say how they differ.

They are the values in effect, each in one spelling, so neither the way in which a value was
written nor the layer that it came from shows.
"""

import functools
import re
from collections.abc import Mapping

from nicsim.core.scenario import Scenario


def changed_settings(scenario: Scenario) -> list[str]:
    """`KEY=VALUE` for each that differs from an empty scenario's."""
    own = scenario._native.settings()
    return [f"{key}={value}" for key, value in own.items() if value != default_text(key, own)]


def spelled(scenario: Scenario, key: str) -> str:
    """One value in effect: `true` for `on`, and `[0, 1]` for `0-1`."""
    own, key = scenario._native.settings(), scenario.canonical_key(key)
    # A table's name is part of its keys only if there are several such tables.
    return own.get(key) or own[re.sub(r"\..*\.", ".", key)]


def default_text(key: str, own: Mapping[str, str]) -> str:
    """What a key is in a run that does not list it, and that lists `own`."""
    defaults = _defaults()
    table, _, rest = key.partition(".")
    if table == "peer" and key not in defaults:  # A mirror is like the host.
        return own.get(rest) or default_text(rest, own)
    if not rest:
        return defaults.get(key, "one")
    if table not in own:
        return defaults.get(key, "none")
    name, _, rest = rest.partition(".")
    return defaults.get(f"{table}.{rest}", "none") if name in own[table].split(", ") else "none"


@functools.cache
def _defaults() -> dict[str, str]:
    return Scenario.parse("")._native.settings()
