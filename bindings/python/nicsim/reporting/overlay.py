"""Sets a table of measurements beside a sweep, where their settings are the same."""

from collections.abc import Iterator, Sequence

import numpy as np

from nicsim.files.wording import number
from nicsim.reporting import charts
from nicsim.reporting.axis import Axis, Rows
from nicsim.reporting.page import Key
from nicsim.reporting.sheet import Sheet


def obstacle(sweep: Sheet, table: Sheet) -> str | None:
    """Why the two cannot be compared, if they cannot."""
    swept, measured = _axes(sweep), _axes(table)
    if lacking := [axis.key for axis in sweep.axes if axis.key not in measured]:
        return f"it does not give {', '.join(lacking)}"
    if extra := [axis.key for axis in table.axes if axis.key not in swept]:
        return f"the sweep does not vary {', '.join(extra)}"
    if sweep.figures.columns.intersection(table.figures.columns).empty:
        return "they have no figure in common"
    return None


class Overlay:
    """For a sweep and a table between which there is no `obstacle`."""

    def __init__(self, sweep: Sheet, table: Sheet) -> None:
        self.sweep, self.table = sweep, table
        self._keys = [key for key in _axes(sweep) if key in _axes(table)]

    def matches(self) -> list[tuple[int, int]]:
        """Each measured row that the sweep has too, with the sweep's row."""
        swept = {place: row for row, place in enumerate(_places(self.sweep, self._keys))}
        measured = enumerate(_places(self.table, self._keys))
        return [(row, swept[place]) for row, place in measured if place in swept]

    def series(
        self, figure: str, x: Axis, lines: Sequence[Rows], drawn: Sequence[charts.Series]
    ) -> Iterator[charts.Series]:
        """The measurements that belong to each line, in its colour, anywhere along it."""
        own = _axes(self.table)[x.key]
        if figure not in self.table.figures:
            return
        if x.numbers is not None and own.numbers is not None and own.unit == x.unit:
            along = own.numbers[own.codes]
        else:
            places = range(len(x.levels)) if x.numbers is None else x.numbers
            known = dict(zip(x.identities, places, strict=True))
            along = np.array([known.get(each, np.nan) for each in own.identities])[own.codes]
        others = [key for key in self._keys if key != x.key]
        swept, measured = _places(self.sweep, others), _places(self.table, others)
        values = self.table.figures[figure].to_numpy()
        usable = np.flatnonzero(np.isfinite(values + along)).tolist()
        for members, line in zip(lines, drawn, strict=False):
            if rows := [row for row in usable if measured[row] == swept[members[0]]]:
                yield charts.Series(
                    Key(f"{line.key.text} measured".strip(), line.key.colour, "diamond"),
                    along[rows].tolist(),
                    values[rows].tolist(),
                    [f"{self.table.label(row)}: measured {number(values[row])}" for row in rows],
                    joined=False,
                    options=line.options,
                )


def _axes(sheet: Sheet) -> dict[str, Axis]:
    return {axis.key: axis for axis in [*sheet.axes, *sheet.fixed]}


def _places(sheet: Sheet, keys: Sequence[str]) -> list[tuple[object, ...]]:
    """Each row's settings, however they are spelled."""
    columns = [(axis.identities, axis.codes) for axis in map(_axes(sheet).__getitem__, keys)]
    return [tuple(names[codes[row]] for names, codes in columns) for row in range(len(sheet))]
