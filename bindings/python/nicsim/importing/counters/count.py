"""One number that a tool showed, and what the readers of lines share."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

INTERFACE = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}"
"""A name that is safe in a command. An interface with any other is not read."""
WHOLE = r"-?\d{1,20}(?:,\d{3}){0,6}"


class Kind(Enum):
    """What a number stands for."""

    TOTAL = "a total, as since boot"
    CHANGE = "the growth since the tool last looked"
    RATE = "a mean over an interval"
    LEVEL = "a size or a state"
    UNLESS_SHOWN = "a total that an earlier reading had, unless that showed another"


class Key(NamedTuple):
    """As in `("link", "eth0", "rx_packets")`. The owner is empty if unknown or the host."""

    group: str
    owner: str
    name: str


@dataclass(frozen=True)
class Count:
    """A number, with the tool that showed it."""

    key: Key
    value: float
    kind: Kind
    tool: str
    line: int
    time_s: float | None = None
    """When, by a clock that the file shows. For a change, how long it took."""


@dataclass
class Cursor:
    """Where in a file a reader is."""

    counts: list[Count] = field(default_factory=list)
    line: int = 0
    time_s: float | None = None
    command: str = ""
    runs: list[float | None] = field(default_factory=list)
    """When this same command ran, up to and including now."""
    state: dict[str, str] = field(default_factory=dict)
    """What earlier lines of this output said: a heading, or whose counters follow."""
    seen: Counter[str] = field(default_factory=Counter)
    """Numbers the rows of this output that have no name of their own."""

    def add(
        self,
        tool: str,
        group: str,
        owner: str,
        values: Mapping[str, float],
        kind: Kind = Kind.TOTAL,
    ) -> bool:
        """True, so that a reader can return it."""
        time_s = self.time_s if kind is not Kind.CHANGE else self._interval_s()
        self.counts += [
            Count(Key(group, owner, name), value, kind, tool, self.line, time_s)
            for name, value in values.items()
        ]
        return True

    def _interval_s(self) -> float | None:
        if (seconds := slept_s(self.command)) is not None:
            return seconds
        earlier = self.state.get("since")
        return self.time_s - float(earlier) if earlier and self.time_s is not None else None


Reader = Callable[[str, Cursor], bool]
"""Takes a line with single spaces, and says whether the line was its own."""


def integer(text: str) -> int:
    """Old tools print a counter of 32 bits with a sign."""
    value = int(text.replace(",", ""))
    return value + 2**32 if -(2**31) <= value < 0 else abs(value)


def slept_s(command: str) -> float | None:
    """How long a command sleeps."""
    found = re.search(r"\bsleep (\d{1,6}(?:\.\d{1,6})?)([smh]?)\b", command)
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1) if found else None
