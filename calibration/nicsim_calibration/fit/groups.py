"""Reads groups.toml: which keys of a machine vary together, how far, and within what limits."""

import functools
import tomllib
from importlib import resources
from typing import Any, NamedTuple

RATED_HZ = 3e9
"""The clock at which a cost is held to its range."""


class Group(NamedTuple):
    """Keys that share a factor."""

    name: str
    within: float
    """One standard deviation of that factor among machines."""
    source: str
    ranges: dict[str, list[Any]]
    """The least and the most of each key, in its own syntax."""


@functools.cache
def groups() -> list[Group]:
    """In the file's order."""
    tables = tomllib.loads(resources.files(__package__).joinpath("groups.toml").read_text("utf-8"))
    return [Group(name, t.pop("within"), t.pop("source"), t) for name, t in tables.items()]


def physical_range(key: str) -> list[Any] | None:
    """A mirror's keys have the host's."""
    key = key.removeprefix("peer.")
    return next((group.ranges[key] for group in groups() if key in group.ranges), None)
