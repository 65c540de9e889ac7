"""Writes imported settings as TOML, and leaves out those that the model refuses."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence

from nicsim._core import InputError
from nicsim.core.scenario import Scenario, parameters
from nicsim.importing.reading import Settings

# What other keys are checked against comes first.
_FIRST = ("version", "hz", "cores", "driver", "queues", "kind", "socket", "pattern")
_QDISC = ("qdisc.", "htb_class.")
_OPENING = """\
# How does this host behave?
#
# Imported from saved output. A key that is missing here is unknown, and takes the profile's value.
"""


def to_toml(settings: Settings, tools: Mapping[str, str] | None = None) -> str:
    """Each key is followed by the tool that gave it. File names may name a host, so none is."""
    order = {parameter.key: index for index, parameter in enumerate(parameters())}
    tables: dict[tuple[str, ...], list[str]] = {}
    ranked = sorted(settings, key=lambda key: order[re.sub(r"\..*\.", ".", key)])
    names = list(dict.fromkeys(tuple(key.split(".")[:-1]) for key in settings))
    for key in ranked:
        *table, leaf = key.split(".")
        comment = f"  # {tools[key]}" if tools and key in tools else ""
        tables.setdefault(tuple(table), []).append(f"{leaf} = {_value(settings[key])}{comment}")
    kinds = list(dict.fromkeys(table[0] for table in tables))
    blocks = [_OPENING]
    # The first NIC carries the traffic, so named tables keep the order in which they were read.
    for name in sorted(names, key=lambda name: kinds.index(name[0])):
        head = f'[[{name[0]}]]\nname = "{name[1]}"' if name[1:] else f"[{name[0]}]"
        blocks.append("\n".join([head, *tables[name], ""]))
    return "\n".join(blocks)


def _value(value: object) -> str:
    text = json.dumps(value)
    if not isinstance(value, list) or len(text) < 70:
        return text
    return (
        "[\n" + textwrap.fill(text[1:-1], 98, initial_indent="  ", subsequent_indent="  ") + "\n]"
    )


def accepted(settings: Settings, notes: list[str], base: Settings | None = None) -> Settings:
    """As many of the settings as will run on top of `base`, with a note for each of the rest."""
    base = base or {}
    if not _refusal(base | settings):
        return settings
    kept: Settings = {}

    def admit(groups: list[list[str]]) -> None:
        """By halves, since few are refused and each trial reads all that are kept."""
        more = {key: settings[key] for group in groups for key in group}
        if not (reason := _refusal(base | kept | more)):
            kept.update(more)
        elif len(groups) > 1:
            admit(groups[: len(groups) // 2])
            admit(groups[len(groups) // 2 :])
        else:
            notes.append(f"left out {', '.join(more)}, as the model refuses: {reason}")

    admit(_groups(list(settings)))
    return {key: value for key, value in settings.items() if key in kept}


def _groups(keys: Sequence[str]) -> list[list[str]]:
    """A qdisc is valid only as a whole."""
    qdisc = [key for key in keys if key.startswith(_QDISC)]
    ranks = {leaf: rank for rank, leaf in enumerate(_FIRST)}
    rest = [key for key in keys if not key.startswith(_QDISC)]
    rest.sort(key=lambda key: ranks.get(key.rpartition(".")[2], len(ranks)))
    return [[key] for key in rest] + ([qdisc] if qdisc else [])


def _refusal(settings: Settings) -> str | None:
    try:
        Scenario.parse(to_toml(settings), "import").check()
    except InputError as error:
        return re.sub(r"^import(:\d+)*: ", "", str(error))
    return None
