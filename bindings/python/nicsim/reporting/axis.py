"""A setting that a table varies: numbers in one unit where they all are, or else categories."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nicsim._core import InputError, unit_size
from nicsim.core.scenario import Parameter, parameters
from nicsim.reporting.page import Ranked

Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.intp]

_AMOUNT = re.compile(r"(\d+\.?\d*(?:e[+-]?\d{1,2})?) ?([^\d\s.]\S*)?", re.IGNORECASE)
_LOADS = ("rate", "outstanding")
# The kinds that a parameter's value may be, if they are not just its own.
_KINDS = {"rate": ("rate", "bit_rate"), "cost": ("duration",), "sizes": ("bytes",)}
# For each kind: the unit of its axis as a page writes it, and as a scenario does.
_AXIS_UNITS = {
    "duration": ("µs", "us"),
    "rate": ("messages/s", "pps"),
    "bit_rate": ("bit/s", "bit/s"),
    "frequency": ("GHz", "GHz"),
    "bytes": ("bytes", "B"),
}


@dataclass(frozen=True)
class Axis:
    """Numeric levels and loads are in order of size, and others as they first appear."""

    key: str
    codes: Rows
    """Each row's level."""
    levels: list[str]
    """An empty one is the scenario's own value."""
    numbers: Floats | None
    unit: str = ""
    name: str = ""
    """The key in labels: its last part, unless another axis ends in that too."""

    @property
    def title(self) -> str:
        return f"{self.key}, {self.unit}" if self.unit else self.key

    @property
    def is_load(self) -> bool:
        return self.key.startswith("traffic.") and self.key.rpartition(".")[2] in _LOADS

    @property
    def is_ordered(self) -> bool:
        return self.numbers is not None or self.is_load

    @property
    def logarithmic(self) -> bool:
        """Whether the levels span a decade, and crowd at its low end."""
        if self.numbers is None or self.numbers[0] <= 0:
            return False
        low, high = self.numbers[0], self.numbers[-1]
        return bool(high >= 10 * low and np.median(self.numbers) < 0.3 * high)

    @property
    def identities(self) -> list[tuple[float, str] | str]:
        """For each level, what equal settings share however they are spelled."""
        amounts = (_amount(self.key, level) for level in self.levels)
        return [each or text.lower() for each, text in zip(amounts, self.levels, strict=True)]

    def label(self, row: int) -> str:
        return self.level_label(self.codes[row])

    def level_label(self, code: int) -> str:
        return self.briefs[code] if self.key == "variant" else f"{self.name}={self.briefs[code]}"

    @functools.cached_property
    def briefs(self) -> list[str]:
        """The levels, without the many digits of a sampled one."""

        def brief(level: str) -> str:
            match = _AMOUNT.fullmatch(level)
            if self.numbers is None or not match or "." not in match[1] or len(match[1]) < 8:
                return level or "default"
            return f"{float(f'{float(match[1]):.4g}'):.12g}{match[2] or ''}"

        return [*map(brief, self.levels)]

    @property
    def cells(self) -> Sequence[str | Ranked]:
        """The levels as a table shows them: whole, and sorting by their size."""
        texts = [level or "default" for level in self.levels]
        return texts if self.numbers is None else [*map(Ranked, texts, self.numbers.tolist())]

    def by_load(self, offered: pd.Series[float] | None) -> Axis:
        """Loads that share no unit, such as `line` and `1Mpps`, in the order of what they offer."""
        if offered is None or self.numbers is not None or not self.is_load:
            return self
        order = np.argsort(offered.groupby(self.codes).median().to_numpy(), kind="stable")
        levels = [self.levels[code] for code in order]
        return replace(self, codes=np.argsort(order)[self.codes], levels=levels)

    def binned(self, most: int) -> Axis:
        """Neighbouring numbers joined into at most so many ranges, each at its median."""
        if self.numbers is None or len(self.levels) <= most:
            return self
        bins = np.arange(len(self.levels)) * most // len(self.levels)
        members = [np.flatnonzero(bins == each) for each in range(most)]
        levels = [" to ".join(dict.fromkeys(self.briefs[m[i]] for i in (0, -1))) for m in members]
        numbers = np.array([np.median(self.numbers[each]) for each in members])
        return replace(self, codes=bins[self.codes], levels=levels, numbers=numbers)


def axis_of(key: str, cells: pd.Series[Any]) -> Axis:
    """`1ms` and `1000us` become one level."""
    codes, uniques = pd.factorize(cells)
    levels = [str(each) for each in uniques]
    amounts = [_amount(key, level) for level in levels]
    known = [amount for amount in amounts if amount]
    if len(known) < len(levels) or len({unit for _, unit in known}) != 1:
        return Axis(key, codes, levels, None)
    numbers, first, order = np.unique([n for n, _ in known], return_index=True, return_inverse=True)
    return Axis(key, order[codes], [levels[each] for each in first], numbers, known[0][1])


def named(axes: Sequence[Axis]) -> list[Axis]:
    """Gives each its `name`."""
    ends = [axis.key.rpartition(".")[2] for axis in axes]
    return [
        replace(axis, name=end if ends.count(end) == 1 else axis.key)
        for axis, end in zip(axes, ends, strict=True)
    ]


@functools.lru_cache(maxsize=1024)
def parameter_of(key: str) -> Parameter | None:
    """Whichever host or named table the key is of."""
    parts = key.removeprefix("peer.").split(".")
    names = (key, ".".join(parts), ".".join(parts[:-2] + parts[-1:]))
    known = {each.key: each for each in parameters()}
    return next((known[name] for name in names if name in known), None)


def _amount(key: str, text: str) -> tuple[float, str] | None:
    match = _AMOUNT.fullmatch(text)
    scale = _scale(key, match[2] or "") if match else None
    return (float(f"{float(match[1]) * scale[0]:.12g}"), scale[1]) if match and scale else None


@functools.lru_cache(maxsize=1024)
def _scale(key: str, unit: str) -> tuple[float, str] | None:
    """What one of a written unit is on the axis, by the loader's own reading of it."""
    known = parameter_of(key)
    kind, bare = (known.kind, known.unit) if known else ("", "")
    if kind in ("version", "text", "path", "choice", "driver", "list"):
        return None
    for each in _KINDS.get(kind, (kind,)):
        with suppress(InputError):  # A unit that could mean two things stays as it is written.
            if each in _AXIS_UNITS and (size := unit_size(unit or bare, each)):
                name, spelled = _AXIS_UNITS[each]
                return size / (unit_size(spelled, each) or 1), name
    return 1.0, unit
