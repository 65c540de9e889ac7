"""A figure of the reader's choice over two settings."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from nicsim.core import keys
from nicsim.reporting import charts, grid
from nicsim.reporting.axis import Axis
from nicsim.reporting.page import Chart, Menu
from nicsim.reporting.sheet import Sheet

_MOST_BINS = 40
_MOST_ROWS_MAPPED_THRICE = 1000
_CELLS_IN_ALL = 24_000


def heat_maps(sheet: Sheet, headline: Sequence[str]) -> Iterator[Chart]:
    """One for each pair of the first three settings. In a grid, menus hold the others still."""
    size, crossed = len(sheet), grid.is_crossed(sheet)
    pairs = list(combinations(grid.settings(sheet)[:3], 2))
    pairs[1:] = [pair for pair in pairs[1:] if all(len(axis.levels) > 2 for axis in pair)]
    pairs = pairs[:1] if crossed and size > _MOST_ROWS_MAPPED_THRICE else pairs
    varied = [key for key in sheet.figures if sheet.figures[key].nunique() > 1]
    others = sorted(filter(keys.is_measurable, map(str, varied)), key=_is_detail)
    for pair in pairs:
        held = [axis for axis in sheet.axes if crossed and all(axis is not a for a in pair)]
        x, y = sorted(pair, key=lambda axis: len(axis.levels))
        if not crossed:
            full = len(x.levels) * len(y.levels) <= size
            most = _MOST_BINS if full else max(4, min(8, math.isqrt(size // 3)))
            x, y = x.binned(most), y.binned(most)
        cells = len(x.levels) * len(y.levels)
        if grid.groups([x, y], size).max() + 1 >= max(6, cells / 2):
            room = max(len(headline), _CELLS_IN_ALL // (size if crossed else cells) // len(pairs))
            if figures := list(dict.fromkeys([*headline, *others]))[:room]:
                yield _heat_map(sheet, figures, x, y, held)


def _is_detail(key: str) -> bool:
    return "." in key and not key.startswith("latency_us.")


def _heat_map(sheet: Sheet, figures: list[str], x: Axis, y: Axis, held: list[Axis]) -> Chart:
    by = [*held, y, x]
    medians = sheet.figures[figures].groupby([axis.codes for axis in by]).median()
    places = tuple(medians.index.to_frame().to_numpy().T)
    layers = []
    for option, figure in enumerate(figures):
        cells = np.full([len(axis.levels) for axis in by], np.nan)
        cells[places] = values = medians[figure].to_numpy()
        shades = [np.nanmin(values), np.nanmax(values)]
        layers += [
            charts.Layer([option, *at], sheet.title(figure), cells[at].tolist(), shades)
            for at in np.ndindex(cells.shape[:-2])
        ]
    return charts.heat_map(
        f"Heat map: {y.key} and {x.key}",
        layers,
        charts.categories(x.briefs, x.key, 12),
        charts.categories(y.briefs, y.key, 12),
        grid.pooling(sheet, by, "cell"),
        [Menu("Figure:", [sheet.title(figure) for figure in figures]), *grid.menus(held)],
    )
