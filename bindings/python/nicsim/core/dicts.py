"""A scenario that is written as Python's dicts and lists."""

import os
from collections.abc import Mapping
from typing import Any

import tomlkit

from nicsim._core import InputError

_KEEP_THEIR_DOTS = ("sweep", "set", "fit")


def as_toml(tables: Mapping[str, object], source: str) -> str:
    """The file that says the same."""
    if not isinstance(tables, Mapping):
        raise InputError(f'{source}: give a dict, such as {{"traffic": {{"rate": "1Mpps"}}}}')
    return tomlkit.dumps(_plain(tables, f"{source}: ", nests=True))


def _plain(node: Any, place: str, nests: bool) -> Any:
    if hasattr(node, "tolist"):
        node = node.tolist()
    if isinstance(node, Mapping):
        table: dict[str, Any] = {}
        for key, child in node.items():
            first, dot, rest = str(key).partition(".") if nests else (str(key), "", "")
            inner = nests and first not in _KEEP_THEIR_DOTS
            value = _plain({rest: child} if dot else child, f"{place}{first}.", inner)
            _merge(table, {first: value}, place)
        return table
    if isinstance(node, list | tuple | range):
        return [_plain(item, place, nests) for item in node]
    if isinstance(node, os.PathLike):
        return os.fspath(node)
    if not isinstance(node, str | int | float):
        raise InputError(f"{place[:-1]}: {node!r} is not a number, a text, a list or a dict")
    return node


def _merge(table: dict[str, Any], more: dict[str, Any], place: str) -> None:
    for key, value in more.items():
        if key not in table:
            table[key] = value
        elif isinstance(table[key], dict) and isinstance(value, dict):
            _merge(table[key], value, f"{place}{key}.")
        else:
            raise InputError(f"{place}{key}: is given twice")
