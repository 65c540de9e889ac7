"""Writes imported settings as TOML, and leaves out those that the model refuses."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit
from tomlkit.items import AoT, Array, Table

from nicsim._core import InputError
from nicsim.core.scenario import Scenario, parameters
from nicsim.importing.reading import Settings

# What other keys are checked against comes first.
_FIRST = ("version", "hz", "cores", "smt", "driver", "queues", "kind", "socket", "pattern")
_NUMA = ("cpu.numa_nodes", "cpu.numa_map")
_QDISC = ("qdisc.", "htb_class.")
_OPENING = """\
# How does this host behave?
#
# Imported from saved output. A key that is missing here is unknown, and takes the profile's value.

"""
_PER_LINE = 16


def to_toml(
    settings: Settings,
    tools: Mapping[str, str] | None = None,
    directory: Path | None = None,
    opening: str = _OPENING,
) -> str:
    """Each key is followed by the tool that gave it. File names may name a host, so none is."""
    document = tomlkit.document()
    document.update({key: value for key, value in settings.items() if "." not in key})
    settings = {key: value for key, value in settings.items() if "." in key}
    order = {parameter.key: index for index, parameter in enumerate(parameters())}
    ranked = sorted(settings, key=lambda key: order[re.sub(r"\..*\.", ".", key)])
    kinds = list(dict.fromkeys(key.partition(".")[0] for key in ranked))
    # The first NIC carries the traffic, so named tables keep the order in which they were read.
    tables: dict[str, Table] = {key.rpartition(".")[0]: tomlkit.table() for key in settings}
    for name, table in tables.items():
        if "." in name:
            table["name"] = name.partition(".")[2]
    for key in ranked:
        name, _, leaf = key.rpartition(".")
        value = settings[key]
        if leaf == "driver" and directory and Path(value).is_absolute():
            value = os.path.relpath(value, directory.resolve())
        item = _wrapped(value) if isinstance(value, list) else tomlkit.item(value)
        tables[name][leaf] = item
        if tools and key in tools:
            item.comment(tools[key])
    for kind in kinds:
        named = [table for name, table in tables.items() if name.startswith(f"{kind}.")]
        document[kind] = AoT(named) if named else tables[kind]
    return opening + tomlkit.dumps(document)


def _wrapped(values: list[int]) -> Array:
    array = tomlkit.array()
    if len(values) <= _PER_LINE:
        array.extend(values)
        return array
    for start in range(0, len(values), _PER_LINE):
        array.add_line(*values[start : start + _PER_LINE], indent="  ")
    array.add_line(indent="")
    return array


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
    """A qdisc is valid only as a whole, and so are the NUMA nodes."""
    qdisc, numa = ([key for key in keys if key.startswith(each)] for each in (_QDISC, _NUMA))
    ranks = {leaf: rank for rank, leaf in enumerate(_FIRST)}
    groups = [numa, *([key] for key in keys if not key.startswith(_QDISC + _NUMA)), qdisc]
    return sorted(
        filter(None, groups), key=lambda keys: ranks.get(keys[0].rpartition(".")[2], len(ranks))
    )


def _refusal(settings: Settings) -> str | None:
    try:
        Scenario.parse(to_toml(settings), "import").check()
    except InputError as error:
        return re.sub(r"^import(:\d+)*: ", "", str(error))
    return None
