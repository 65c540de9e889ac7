"""What a sweep shows, in a few sentences: which rows keep up, and which of those is best."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nicsim.files.wording import counted, number
from nicsim.reporting import grid
from nicsim.reporting.axis import Axis
from nicsim.reporting.figures import name_of
from nicsim.reporting.page import Ranked, Table
from nicsim.reporting.sheet import Sheet
from nicsim.tuning.figures import CPU, GROWTH, LOSS, RATE, more_is_better

_MOST_LOADS = 40
_FAULTS = (LOSS, GROWTH)


class SweepAnswer:
    """Ranks the rows by `figure`. A row that loses packets or falls behind is never the best."""

    def __init__(self, sheet: Sheet, figure: str) -> None:
        self._sheet, self._figure = sheet, figure
        self._failing = (sheet.figures.filter(_FAULTS) > 0).any(axis="columns").to_numpy()
        self._settings = grid.settings(sheet)
        # Latency is lowest at the lowest load whatever the settings, so they compete load by load.
        loads = [a for a in self._settings if a.is_load and len(a.levels) <= _MOST_LOADS]
        self._load = loads[0] if loads and len(self._settings) > 1 else None
        self._rest = [axis for axis in sheet.axes if axis is not self._load]
        self._ranks = sheet.figures[figure].to_numpy() * (-1 if more_is_better(figure) else 1)
        barred = self._failing & (figure not in _FAULTS)
        self._passing = np.flatnonzero(~barred & np.isfinite(self._ranks))
        self._proviso = " without loss" if barred.any() else ""

    def sentences(self) -> list[str]:
        """The rate comes first if the sweep reaches a load that no row carries."""
        best, rate = self._best(), self._rate()
        tops = (axis.codes == axis.codes.max() for axis in self._settings if axis.is_load)
        overloaded = any(self._failing[top].all() for top in tops)
        return [*(rate + best if overloaded else best + rate), self._lever()]

    def by_load(self) -> Table | None:
        """The best row at each load."""
        sheet, load = self._sheet, self._load
        if not load or not len(self._passing):
            return None
        shown = list(sheet.figures.filter([*dict.fromkeys([self._figure, CPU])]).columns)
        rows: list[list[str | Ranked]] = []
        for code, cell in enumerate(load.cells):
            rivals = self._passing[load.codes[self._passing] == code]
            if len(rivals):
                best = rivals[np.argmin(self._ranks[rivals])]
                values = (number(sheet.row(best).get(key)) for key in shown)
                rows.append([cell, _label(self._rest, best), *values])
            else:
                rows.append([cell, "none keeps up", *[""] * len(shown)])
        header = [load.key, "Settings", *map(sheet.title, shown)]
        title = f"The best {name_of(self._figure)}{self._proviso} at each load"
        return Table(title, header, rows, "<<" + ">" * len(shown), folded=len(rows) > 6)

    def _rate(self) -> list[str]:
        sheet, failing = self._sheet, self._failing
        if LOSS not in sheet.figures:
            return []
        if not failing.any():
            return ["No row loses a packet."]
        text = "Every row loses packets or falls behind."
        rivals, kind = np.arange(len(sheet)), "delivered"
        if not failing.all():
            rivals, kind = np.flatnonzero(~failing), "delivered without loss"
            text = (
                f"Of {counted(len(sheet), 'row')}, {failing.sum():,} lost packets or fell behind."
            )
        if RATE not in sheet.figures or (rates := sheet.figures[RATE].iloc[rivals]).isna().all():
            return [text]
        near = rates.index[rates >= 0.99 * rates.max()]
        shared = [axis for axis in sheet.axes if np.ptp(axis.codes[near]) == 0]
        row = int(rivals[np.nanargmax(rates)])
        ties = f" ({len(near):,} rows come within 1%)" if len(near) > 1 else ""
        return [f"The most {kind} is {sheet.amount(RATE, row)}{_with(shared, row)}{ties}.", text]

    def _best(self) -> list[str]:
        sheet, figure, rivals = self._sheet, self._figure, self._passing
        if not len(rivals):
            return []
        start, name = "The", name_of(figure) + self._proviso
        if load := self._load:
            rivals = rivals[load.codes[rivals] == load.codes[rivals].max()]
            start = f"At {load.key}={load.briefs[load.codes[rivals[0]]]}, the"
        best, worst = (rivals[end(self._ranks[rivals])] for end in (np.argmin, np.argmax))
        first, last = (sheet.amount(figure, row) for row in (best, worst))
        if first == last:
            where = _with(self._rest, best) if len(rivals) == 1 else f" in all {len(rivals):,} rows"
            return [f"{start} {name} is {first}{where}."]
        good, bad = ("highest", "lowest") if more_is_better(figure) else ("lowest", "highest")
        return [
            f"{start} {good} {name} is {first}{_with(self._rest, best)}.",
            f"The {bad}{self._proviso} is {last}{_with(self._rest, worst)}.",
        ]

    def _lever(self) -> str:
        """The setting whose levels explain most of the variance in the rows' order, if one does."""
        order = pd.Series(self._ranks).rank()
        if len(self._settings) < 2 or not order.var() > 0:
            return ""

        def share(axis: Axis) -> float:
            levels = order.groupby(axis.binned(8).codes)
            left = (order - levels.transform("mean")).pow(2).sum()
            free = order.count() - levels.ngroups
            return float(1 - left / free / order.var()) if free > 0 else 0.0

        second, first = sorted(self._settings, key=share)[-2:]
        if share(first) < max(0.25, 2 * share(second)):
            return ""
        return f"Of the settings, {first.key} moves the {name_of(self._figure)} most."


def _label(axes: Sequence[Axis], row: int) -> str:
    return ", ".join(f"{axis.key}={axis.briefs[axis.codes[row]]}" for axis in axes)


def _with(axes: Sequence[Axis], row: int) -> str:
    return f", with {_label(axes, row)}" if axes else ""
