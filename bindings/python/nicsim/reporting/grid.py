"""How a table's settings are shared out among an axis, colours and menus."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nicsim.reporting.axis import Axis, Rows
from nicsim.reporting.page import Menu
from nicsim.reporting.sheet import Sheet

MOST_COLOURS = 12
_MOST_IN_RAMP = 20
_MOST_ROWS = 12_000


class Arrangement(NamedTuple):
    """Under it, every row is a point of a line."""

    x: Axis
    coloured: list[Axis]
    held: list[Axis]
    """A menu chooses the value of each."""


def ranked(sheet: Sheet) -> list[Axis]:
    """The load comes first, then numbers, then whatever has most levels. A seed is no setting."""
    return sorted(
        sheet.axes,
        key=lambda a: (a.key == "seed", not a.is_load, a.numbers is None, -len(a.levels)),
    )


def settings(sheet: Sheet) -> list[Axis]:
    return [axis for axis in ranked(sheet) if axis.key != "seed"]


def is_crossed(sheet: Sheet) -> bool:
    """Whether most combinations of the levels have a row, and a page can hold them all."""
    return math.prod(len(axis.levels) for axis in sheet.axes) / 2 <= len(sheet) <= _MOST_ROWS


def groups(axes: Sequence[Axis], size: int) -> Rows:
    """A number for each row, which it shares with those that agree with it on `axes`."""
    codes = np.column_stack([np.zeros(size, np.intp), *(axis.codes for axis in axes)])
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def arrange(sheet: Sheet) -> Arrangement | None:
    """None if the rows form no lines, or are too many."""
    axes, size = ranked(sheet), len(sheet)
    if size > _MOST_ROWS:
        return None
    lines = {x.key: groups([a for a in axes if a is not x], size).max() + 1 for x in axes}
    fitting = [axis for axis in settings(sheet) or axes if lines[axis.key] <= size / 2]
    fitting = [axis for axis in fitting if axis.is_ordered] or fitting
    for x in fitting:
        if lines[x.key] <= MOST_COLOURS:
            return Arrangement(x, [axis for axis in axes if axis is not x], [])
    if not fitting or not is_crossed(sheet):
        return None
    found = Arrangement(next((a for a in fitting if len(a.levels) > 3), fitting[0]), [], [])
    for axis in (axis for axis in axes if axis is not found.x):
        most = _MOST_IN_RAMP if axis.is_ordered and not found.coloured else MOST_COLOURS
        fits = math.prod(len(each.levels) for each in [*found.coloured, axis]) <= most
        (found.coloured if fits else found.held).append(axis)
    return found


def menus(held: Sequence[Axis]) -> list[Menu]:
    """They open at the first row's values, so that there is something to show."""
    return [Menu(f"{axis.key} =", axis.briefs, int(axis.codes[0])) for axis in held]


def pooling(sheet: Sheet, by: Sequence[Axis], mark: str) -> str:
    """Says what a mark pools, if each stands for the rows that agree on `by`."""
    group = groups(by, len(sheet))
    sizes = np.bincount(group)
    if sizes.max() == 1:
        return ""
    mixed = [a.key for a in sheet.axes if pd.Series(a.codes).groupby(group).nunique().max() > 1]
    count = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes.min(), sizes.max())))
    how = f"differ in {', '.join(mixed)}" if mixed else "repeat the same settings"
    return f"Each {mark} is the median of {count} rows, which {how}."
