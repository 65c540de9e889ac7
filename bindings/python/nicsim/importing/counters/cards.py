"""`ethtool -S`, and what each driver's names mean."""

import functools
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nicsim.importing.counters.count import INTERFACE, WHOLE, Cursor, integer

_COUNTER = re.compile(
    rf"((?:\[\d+\]: )?[A-Za-z][\w .#/\[\]-]{{0,60}}?) ?: ?({WHOLE})(?: (?:<|#|\().*)?"
)
_TYPED = re.compile(rf"\bethtool (?:-S|--statistics) ({INTERFACE})(?![^ |;])")
_BLOCK = re.compile(r"([RT]x) Queue#: ?(\d{1,4})")


@functools.cache
def _meanings() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@functools.cache
def _pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    escaped = (re.escape(name).replace(r"\{queue\}", r"(\d{1,4})") for name in names)
    return re.compile("|".join(escaped))


@functools.cache
def _any_name() -> re.Pattern[str]:
    return _pattern(tuple(name for names in _meanings()["any"].values() for name in names))


def _read(line: str, cursor: Cursor) -> bool:
    typed = _TYPED.search(cursor.command)
    if line == "NIC statistics:":
        cursor.state["card"] = ""
        return True
    inside = "card" in cursor.state or bool(re.search(r"ethtool (-S|--stat)", cursor.command))
    if block := _BLOCK.fullmatch(line):
        cursor.state["card"] = f"{block[1]} Queue {block[2]}: "
        return True
    if not (found := _COUNTER.fullmatch(line)):
        if line.endswith(":"):  # Another output begins.
            cursor.state.pop("card", None)
        return False
    name = found[1]
    if name in _meanings()["in_blocks"]:
        # vmxnet3 repeats its names for each queue, and grep takes their headings away.
        cursor.seen[name] += 1
        name = (cursor.state.get("card") or f"Rx Queue {cursor.seen[name] - 1}: ") + name
    elif cursor.state.get("card"):
        name = cursor.state["card"] + name
    if not inside and not _any_name().fullmatch(name):
        return False
    return cursor.add("ethtool -S", "card", typed[1] if typed else "", {name: integer(found[2])})


def driver_by_names(names: Iterable[str]) -> str | None:
    """The driver that alone has one of these counters."""
    present = set(names)
    own = _meanings()["own"].items()
    return next(
        (driver for driver, marks in own if any(map(_pattern((*marks,)).fullmatch, present))), None
    )


def meaning(counters: Mapping[str, float], what: str, driver: str | None) -> dict[str, float]:
    """The counters that add up to `what`: of those that count the same, the largest.

    Empty if there is none, which is unknown and not zero.
    """
    found = [
        {name: value for name, value in counters.items() if _pattern((each,)).fullmatch(name)}
        for each in _names(what, driver)
    ]
    return max(found, key=lambda family: (sum(family.values()), bool(family)), default={})


def by_queue(counters: Mapping[str, float], what: str) -> dict[int, float]:
    """For a meaning whose names have a queue's number."""
    for each in _names(what, None):
        matches = ((_pattern((each,)).fullmatch(name), value) for name, value in counters.items())
        if "{queue}" in each and (found := {int(m[1]): value for m, value in matches if m}):
            return dict(sorted(found.items()))
    return {}


def named(counters: Mapping[str, float], *whats: str, driver: str | None) -> dict[str, float]:
    """Every counter of the whole card with one of these meanings."""
    names = [name for what in whats for name in _names(what, driver) if "{queue}" not in name]
    return {name: value for name, value in counters.items() if name in names}


def _names(what: str, driver: str | None) -> list[str]:
    moved: dict[str, str] = _meanings()["drivers"].get(driver, {})
    usual = [name for name in _meanings()["any"].get(what, ()) if name not in moved]
    return usual + [name for name, own in moved.items() if own == what]


READERS = (_read,)
