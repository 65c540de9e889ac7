"""A run over time: a chart for each group of figures that says something."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from nicsim._core import InputError
from nicsim.files.wording import counted, number, suggestion
from nicsim.reporting import charts
from nicsim.reporting.figures import title_of
from nicsim.reporting.page import Chart, Key, Section
from nicsim.reporting.sheet import TIME

_MOST_LINES = 12
_MOST_POINTS = 2000


class _Panel(NamedTuple):
    title: str
    unit: str
    patterns: Sequence[str]
    only_if_it_moves: bool = False


_PANELS = (
    _Panel("Rates", "messages/s", ("offered_pps", "delivered_pps")),
    _Panel("Latency", "µs", ("latency_us.p50", "latency_us.p99")),
    _Panel("Drops by place", "messages in an interval", ("drops.*",)),
    _Panel("Idle time of each core", "%", ("cpus.*.idle_pct",), only_if_it_moves=True),
    _Panel("Interrupts", "a second", ("irqs_per_s",)),
    _Panel("Moderation delay of each queue", "µs", ("queues.*.rx_usecs",), only_if_it_moves=True),
    _Panel("Backlogs", "packets", ("queues.*backlog", "cpus.*.backlog", "sockets.*.backlog")),
    _Panel("Package power", "W", ("power_w",), only_if_it_moves=True),
)


def section(name: str, series: pd.DataFrame) -> Section:
    """The page's part for one series."""
    series = series.dropna(subset=TIME).sort_values(TIME, ignore_index=True)
    found = Section(f"Over time: {name}", ["simulated"])
    found.answers.append(
        f"{counted(len(series), 'interval')} cover {number(1e3 * series[TIME].max())} ms, "
        "from the start of the warm-up."
    )
    found.doubt_costs()
    found.add(*usual(series))
    return found


def usual(series: pd.DataFrame) -> list[Chart]:
    """Leaves out the lines that stay at zero, and the charts that then have none."""
    drawn = []
    for panel in _PANELS:
        lines = series[_matching(series, panel.patterns)]
        telling = lines.nunique() > 1 if panel.only_if_it_moves else lines.max() > 0
        if telling.any():
            drawn.append(_chart(panel, series[TIME], lines.loc[:, telling]))
    return drawn


def chosen(series: pd.DataFrame, patterns: Sequence[str]) -> list[Chart]:
    """A chart for each key, in which `*` stands for anything."""
    drawn = []
    for pattern in patterns:
        if not (found := _matching(series, [pattern])):
            hint = suggestion(pattern, list(series.columns))
            raise InputError(f"plot: the series has no figure {pattern!r}{hint}")
        drawn.append(_chart(_Panel(title_of(pattern), "", found), series[TIME], series[found]))
    return drawn


def _matching(series: pd.DataFrame, patterns: Sequence[str]) -> list[str]:
    return [key for each in patterns for key in series.columns if fnmatchcase(key, each)]


def _chart(panel: _Panel, time_s: "pd.Series[float]", lines: pd.DataFrame) -> Chart:
    notes = [f"The line is {lines.columns[0]}."] if len(lines.columns) == 1 else []
    if (count := len(lines.columns)) > _MOST_LINES:
        lines = lines[(lines.max() - lines.min()).nlargest(_MOST_LINES).index]
        notes.append(f"These are the {_MOST_LINES} of {count} lines that move the most.")
    if len(lines) > _MOST_POINTS:
        notes.append("Among neighbouring intervals, the highest and the lowest are drawn.")
    drawn = []
    for index, key in enumerate(lines.columns):
        values = _extremes(lines[key])
        x, y = (1e3 * time_s[values.index]).tolist(), values.replace(np.nan, None).tolist()
        hover = [f"{key}: {number(v)} at {number(ms)} ms" for ms, v in zip(x, y, strict=True)]
        drawn.append(charts.Series(Key(key, charts.colour(index)), x, y, hover))
    x_axis = charts.scale("Time, ms", 1e3 * time_s, log=False)
    y_axis = charts.scale(panel.unit, (value for each in drawn for value in each.y))
    chart = charts.plot(panel.title, drawn, x_axis, y_axis, " ".join(notes))
    for trace in chart.data:
        trace["mode"] = "lines" if len(lines) > 50 else trace["mode"]
    return chart


def _extremes(values: "pd.Series[float]") -> "pd.Series[float]":
    """Thinning that keeps every spike."""
    if len(values) <= _MOST_POINTS:
        return values
    known = values.dropna()
    groups = known.groupby(known.index * (_MOST_POINTS // 2) // len(values))
    return known.loc[sorted({*groups.idxmin(), *groups.idxmax()})]
