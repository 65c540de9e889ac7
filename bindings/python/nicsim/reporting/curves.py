"""Charts of a table's figures against its settings. Their shape follows the table's."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np
import pandas as pd

from nicsim.core.keys import CONFIDENCE_GROUP
from nicsim.files.wording import number
from nicsim.reporting import charts
from nicsim.reporting.axis import Axis, Floats, Rows
from nicsim.reporting.overlay import Overlay
from nicsim.reporting.page import Chart, Key, is_out_of_range
from nicsim.reporting.sheet import Sheet

_MOST_LINES = 12
_MOST_POINTS = 3000
_MOST_BARS = 32
_MOST_CELLS = 40
_DASHES = ("solid", "dash", "dot", "dashdot")


def spans(sheet: Sheet, figure: str) -> tuple[Floats, Floats, str]:
    """The ends of each row's interval, and what kind it is. Without one they are NaN."""
    values, columns = sheet.figures[figure].to_numpy(), sheet.figures
    low, high = (columns.get(f"interval.{figure}.{end}") for end in ("low", "high"))
    if low is not None and high is not None:
        return low.to_numpy(), high.to_numpy(), "Bands and bars are 90% intervals."
    if (reach := columns.get(CONFIDENCE_GROUP + figure)) is not None:
        note = "Bands and bars are 95% confidence intervals, for the seeds' luck alone."
        return np.maximum(values - reach.to_numpy(), 0), values + reach.to_numpy(), note
    return values * np.nan, values * np.nan, ""


class Curves:
    """Lines while each row can be a point, bars for a few categories, and medians for the rest."""

    def __init__(self, sheet: Sheet, overlays: Sequence[Overlay]) -> None:
        self._sheet, self._overlays = sheet, overlays
        # The load comes first, then numbers, then whatever has most levels. A seed is no setting.
        self._axes = sorted(
            sheet.axes,
            key=lambda a: (a.key == "seed", not a.is_load, a.numbers is None, -len(a.levels)),
        )
        self._beyond = sheet.texts["warnings"].map(is_out_of_range).to_numpy(dtype=bool)
        others = {axis.key: axis.codes for axis in self._axes[1:]}
        self._lines: list[Rows] = [np.arange(len(sheet))]
        if others:
            line = pd.DataFrame(others).groupby(list(others)).ngroup().to_numpy()
            few = line.max() < _MOST_LINES
            self._lines = [np.flatnonzero(line == i) for i in range(line.max() + 1)] if few else []

    def against_settings(self, figures: Sequence[str]) -> Iterator[Chart]:
        """A chart for each figure. With medians, the first is also drawn against each setting."""
        size = len(self._sheet)
        x = self._axes[0] if self._axes else None
        ordered = x and (x.numbers is not None or x.is_load)
        joinable = 0 < len(self._lines) <= size / 2 and size <= _MOST_POINTS
        if size <= _MOST_BARS and not (ordered and joinable):
            yield from map(self._bars, figures)
        elif x and joinable:
            yield from (self._exact(figure, x) for figure in figures)
        elif x:
            yield from (self._medians(figure, x) for figure in figures)
            yield from (self._medians(f, axis) for f in figures[:1] for axis in self._settings[1:9])

    def heat_maps(self, figures: Sequence[str]) -> Iterator[Chart]:
        """Two figures over two settings, or one over each pair of the first three."""
        axes = self._settings[:3]
        side = max(4, min(_MOST_CELLS, math.isqrt(len(self._sheet) // 3)))
        pairs = list(combinations(axes, 2))
        for pair in pairs[:1] + [p for p in pairs[1:] if all(len(a.levels) > 2 for a in p)]:
            cells = math.prod(len(axis.levels) for axis in pair)
            x, y = (
                axis.binned(_MOST_CELLS if cells <= len(self._sheet) else side) for axis in pair
            )
            filled = len(set(zip(x.codes.tolist(), y.codes.tolist(), strict=True)))
            if filled >= max(6, len(x.levels) * len(y.levels) / 2):
                shown = islice(figures, 2 if len(axes) == 2 else 1)
                yield from (self._heat_map(f, x, y, filled < len(self._sheet)) for f in shown)

    @property
    def _settings(self) -> list[Axis]:
        return [axis for axis in self._axes if axis.key != "seed"]

    def _bars(self, figure: str) -> Chart:
        sheet = self._sheet
        low, high, note = spans(sheet, figure)
        names, legend = sheet.names(range(len(sheet)))
        names = [
            n + " (out of range)" * int(far) for n, far in zip(names, self._beyond, strict=True)
        ]
        parts = {Key("", charts.colour(2 * sheet.measured)): sheet.figures[figure].tolist()}
        title = charts.title_of(figure)
        ends = (low.tolist(), high.tolist()) if note else None
        return charts.bars(title, names, parts, title, f"{legend} {note}", ends)

    def _exact(self, figure: str, x: Axis) -> Chart:
        sheet, values = self._sheet, self._sheet.figures[figure].to_numpy()
        low, high, note = spans(sheet, figure)
        series = []
        for index, members in enumerate(self._lines):
            rows = members[np.argsort(x.codes[members], kind="stable")]
            key = self._key(index, rows[0])
            series.append(
                charts.Series(
                    key._replace(shape="diamond") if sheet.measured else key,
                    _places(x)[x.codes[rows]].tolist(),
                    values[rows].tolist(),
                    [f"{sheet.label(row)}: {_number(values[row])}" for row in rows],
                    low[rows].tolist(),
                    high[rows].tolist(),
                    self._beyond[rows].tolist(),
                    joined=not sheet.measured,
                )
            )
        drawn = len(series)
        series += [
            s for each in self._overlays for s in each.series(figure, x, self._lines, series)
        ]
        note += " Diamonds are measured, and lines simulated." if len(series) > drawn else ""
        note += " Hollow points are out of the calibrated range." if self._beyond.any() else ""
        return _plot(figure, x, series, note)

    def _key(self, index: int, row: int) -> Key:
        """With two other settings, the colour shows one and the dashes the other."""
        others = self._axes[1:]
        name = ", ".join(axis.label(row) for axis in others)
        if len(others) == 2 and len(others[1].levels) <= len(_DASHES) and not self._sheet.measured:
            return Key(name, charts.colour(others[0].codes[row]), _DASHES[others[1].codes[row]])
        return Key(name, charts.colour(index))

    def _medians(self, figure: str, axis: Axis) -> Chart:
        x = axis.binned(max(8, min(_MOST_CELLS, len(self._sheet) // 24)))
        few = (a for a in self._settings if a is not axis and len(a.levels) <= 8)
        split = next(few, None)
        values = self._sheet.figures[figure]
        series = []
        for code in range(len(split.levels) if split else 1):
            rows = np.flatnonzero(split.codes == code) if split else np.arange(len(values))
            groups = values.iloc[rows].groupby(x.codes[rows])
            low, middle, high = (groups.quantile(share) for share in (0.1, 0.5, 0.9))
            key = Key(split.level_label(code) if split else "", charts.colour(code))
            hover = [
                f"{x.level_label(level)} {key.text}: median {_number(value)}"
                for level, value in zip(middle.index, middle, strict=True)
            ]
            places = _places(x)[middle.index].tolist()
            joined = x.numbers is not None
            series.append(charts.Series(key, places, [*middle], hover, [*low], [*high], (), joined))
        note = "Medians of the rows at or near each value; bands and bars hold their middle 80%."
        return _plot(figure, x, series, note)

    def _heat_map(self, figure: str, x: Axis, y: Axis, pooled: bool) -> Chart:
        medians = self._sheet.figures[figure].groupby([y.codes, x.codes]).median().unstack()
        down, across = (list(medians.index[:_MOST_CELLS]), list(medians.columns[:_MOST_CELLS]))
        note = "Each cell is the median of its rows." if pooled else ""
        if medians.shape != (len(down), len(across)):
            note += f" Only the first {_MOST_CELLS} values of a key are shown."
        return charts.heat_map(
            f"Heat map: {charts.title_of(figure)}",
            medians.loc[down, across].to_numpy().tolist(),
            charts.categories([x.brief(int(code)) for code in across], x.key, 16),
            charts.categories([y.brief(int(code)) for code in down], y.key, 16),
            note,
        )


def _number(value: float) -> str:
    return number(None if math.isnan(value) else float(value))


def _places(axis: Axis) -> Floats:
    return np.arange(len(axis.levels), dtype=float) if axis.numbers is None else axis.numbers


def _plot(figure: str, x: Axis, series: Sequence[charts.Series], note: str) -> Chart:
    if x.numbers is None:
        across = charts.categories([x.brief(code) for code in range(len(x.levels))], x.key, 16)
        across = charts.thinned(across, 16) | {"range": [-0.5, len(x.levels) - 0.5]}
    else:
        places = (place for each in series for place in each.x)
        across = charts.scale(x.title, places, x.logarithmic) | {"rangemode": "normal"}
    title = charts.title_of(figure)
    values = (value for each in series for value in each.y)
    up = charts.scale(title, values, False if figure.endswith("_pct") else None)
    against = "load" if x.is_load else x.key
    return charts.plot(f"{title.partition(',')[0]} against {against}", series, across, up, note)
