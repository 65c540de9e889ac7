"""A table's figures against its settings."""

from collections.abc import Iterator, Sequence

import numpy as np

from nicsim.core.keys import CONFIDENCE_GROUP
from nicsim.files.wording import number
from nicsim.reporting import charts, grid
from nicsim.reporting.axis import Axis, Floats
from nicsim.reporting.overlay import Overlay
from nicsim.reporting.page import Chart, Key, Menu, is_out_of_range
from nicsim.reporting.sheet import Sheet

_MOST_POINTS = 3000
_MOST_BARS = 32
_MOST_BINS = 40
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
    """Lines where the rows form them, bars for a few categories, and a cloud for the rest."""

    def __init__(self, sheet: Sheet, overlays: Sequence[Overlay]) -> None:
        self._sheet, self._overlays = sheet, overlays
        self._beyond = sheet.texts["warnings"].map(is_out_of_range).to_numpy(dtype=bool)

    def against_settings(self, figures: Sequence[str]) -> Iterator[Chart]:
        """A chart for each figure. As a cloud, the first is also drawn against each setting."""
        plan, axes = grid.arrange(self._sheet), grid.ranked(self._sheet)
        if len(self._sheet) <= _MOST_BARS and not (plan and plan.x.is_ordered):
            yield from map(self._bars, figures)
        elif plan:
            yield from (self._lines(figure, plan) for figure in figures)
        elif axes:
            yield from (self._cloud(figure, axes[0]) for figure in figures)
            others = grid.settings(self._sheet)[1:9]
            yield from (self._cloud(figure, axis) for figure in figures[:1] for axis in others)

    def _bars(self, figure: str) -> Chart:
        sheet = self._sheet
        low, high, note = spans(sheet, figure)
        names, legend = sheet.names(range(len(sheet)))
        names = [
            n + " (out of range)" * int(far) for n, far in zip(names, self._beyond, strict=True)
        ]
        parts = {Key("", charts.colour(2 * sheet.measured)): sheet.figures[figure].tolist()}
        title = sheet.title(figure)
        ends = (low.tolist(), high.tolist()) if note else None
        return charts.bars(title, names, parts, title, f"{legend} {note}", ends)

    def _lines(self, figure: str, plan: grid.Arrangement) -> Chart:
        sheet, x, values = self._sheet, plan.x, self._sheet.figures[figure].to_numpy()
        low, high, note = spans(sheet, figure)
        keys = self._keys(plan.coloured)
        line = grid.groups([*plan.coloured, *plan.held], len(sheet))
        lines = np.split(np.lexsort((x.codes, line)), np.cumsum(np.bincount(line))[:-1])
        series = []
        for rows in lines:
            key = keys[rows[0]]
            series.append(
                charts.Series(
                    key._replace(shape="diamond") if sheet.measured else key,
                    _places(x)[x.codes[rows]].tolist(),
                    values[rows].tolist(),
                    [f"{sheet.label(row)}: {number(values[row])}" for row in rows],
                    low[rows].tolist(),
                    high[rows].tolist(),
                    self._beyond[rows].tolist(),
                    joined=not sheet.measured,
                    options=[int(axis.codes[rows[0]]) for axis in plan.held],
                )
            )
        drawn = len(series)
        series += [s for each in self._overlays for s in each.series(figure, x, lines, series)]
        note += " Diamonds are measured, and lines simulated." if len(series) > drawn else ""
        note += " Hollow points are out of the calibrated range." if self._beyond.any() else ""
        return self._plot(figure, x, series, note, grid.menus(plan.held))

    def _keys(self, axes: Sequence[Axis]) -> list[Key]:
        """For each row. With two settings, the colour shows one and the dashes the other."""
        size = len(self._sheet)
        dashed = len(axes) == 2 and len(axes[1].levels) <= len(_DASHES) and not self._sheet.measured
        shades = grid.groups(axes[:1] if dashed else axes, size)
        count = int(shades.max()) + 1
        ordered = len(axes) == 1 and axes[0].is_ordered and count > 6
        colours = charts.ramp(count) if ordered else [*map(charts.colour, range(count))]
        return [
            Key(
                ", ".join(axis.label(row) for axis in axes),
                colours[shades[row]],
                _DASHES[axes[1].codes[row] if dashed else 0],
            )
            for row in range(size)
        ]

    def _cloud(self, figure: str, axis: Axis) -> Chart:
        """Medians, and beneath them the rows themselves if a page can hold them."""
        sheet, values = self._sheet, self._sheet.figures[figure]
        x = axis.binned(max(8, min(_MOST_BINS, len(sheet) // 24)))
        split = [a for a in grid.settings(sheet) if a is not axis and len(a.levels) <= 8][:1]
        keys, group = self._keys(split), grid.groups(split, len(sheet))
        dots, medians = [], []
        for rows in (np.flatnonzero(group == each).tolist() for each in range(group.max() + 1)):
            key = keys[rows[0]]
            if len(sheet) <= _MOST_POINTS:
                hover = [f"{sheet.label(row)}: {number(values.iat[row])}" for row in rows]
                places = _places(axis)[axis.codes[rows]].tolist()
                dots.append(charts.Series(key, places, [*values.iloc[rows]], hover, joined=False))
            bins = values.iloc[rows].groupby(x.codes[rows])
            low, middle, high = (bins.quantile(share) for share in (0.1, 0.5, 0.9))
            hover = [
                f"{x.level_label(level)} {key.text}: median {number(value)}"
                for level, value in zip(middle.index, middle, strict=True)
            ]
            ends = ([], []) if dots else ([*low], [*high])
            places, joined = _places(x)[middle.index].tolist(), x.numbers is not None
            medians.append(charts.Series(key, places, [*middle], hover, *ends, (), joined))
        note = grid.pooling(sheet, [x, *split], "large point" if dots else "point")
        note += " Each dot is a row." if dots else " Bands and bars hold their middle 80%."
        chart = self._plot(figure, x, [*dots, *medians], note)
        for trace in chart.data[: len(dots)]:
            trace["marker"] |= {"size": 4, "opacity": 0.5, "line": {"width": 0}}
        return chart

    def _plot(
        self,
        figure: str,
        x: Axis,
        series: Sequence[charts.Series],
        note: str,
        menus: Sequence[Menu] = (),
    ) -> Chart:
        if x.numbers is None:
            across = charts.categories(x.briefs, x.key, 16)
            across = charts.thinned(across, 16) | {"range": [-0.5, len(x.levels) - 0.5]}
        else:
            places = (place for each in series for place in each.x)
            across = charts.scale(x.title, places, x.logarithmic) | {"rangemode": "normal"}
        title = self._sheet.title(figure)
        values = (value for each in series for value in each.y)
        up = charts.scale(title, values, False if figure.endswith("_pct") else None)
        title = f"{title.partition(',')[0]} against {'load' if x.is_load else x.key}"
        return charts.plot(title, series, across, up, note, menus)


def _places(axis: Axis) -> Floats:
    return np.arange(len(axis.levels), dtype=float) if axis.numbers is None else axis.numbers
