"""The few shapes of chart that a report has, as Plotly figures."""

import html
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from plotly.colors import sample_colorscale

from nicsim.files.wording import number
from nicsim.reporting.page import Chart, Key, Menu

Values: TypeAlias = Sequence[float | None]

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then some more.
COLOURS = (
    *("#1a80c4", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8a6bbe", "#8c6d31"),
    *("#b5bd00", "#7f7f7f", "#9edae5", "#f4b6b0"),
)
# The wider a logarithmic axis, the fewer ticks in each decade.
_LOG_TICKS = ((300, (1,)), (40, (1, 3)), (8, (1, 2, 5)))
# From blue to red, without the ends that a white or a dark page would swallow.
_RAMP = ["#5b6ee1", "#1fa3c9", "#2fb36b", "#c9b01c", "#f07c1e", "#d6336c"]


@dataclass(frozen=True)
class Series:
    """Points, with a band from `low` to `high` if they are joined and with bars if not."""

    key: Key
    x: Values
    y: Values
    hover: Sequence[str]
    low: Values = ()
    high: Values = ()
    hollow: Sequence[bool] = ()
    joined: bool = True
    options: Sequence[int] = ()
    """For each menu of its chart, the option that shows it."""


class Layer(NamedTuple):
    """The cells of a heat map, for one option of each menu."""

    options: Sequence[int]
    figure: str
    cells: Sequence[Values]
    shades: Values
    """The ends of its colours, which all layers of a figure share."""


def label(text: str, width: int = 0) -> str:
    """Text that Plotly shows as it is, where it would read tags, entities and `%{...}`."""
    lines = textwrap.wrap(text, width, max_lines=6, break_on_hyphens=False) if width else [text]
    return "<br>".join(html.escape(line, quote=False).replace("%{", "&#37;{") for line in lines)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def ramp(count: int) -> list[str]:
    """Colours in order, for more lines than can be told apart otherwise."""
    return list(sample_colorscale(_RAMP, count))


def scale(title: str, values: Iterable[float | None], log: bool | None = None) -> dict[str, Any]:
    """A numeric axis. Left to choose, it is logarithmic for positive values far apart."""
    known = [value for value in _finite(values) if value is not None]
    low, high = min(known, default=0), max(known, default=0)
    axis: dict[str, Any] = {"title": {"text": label(title, 48), "standoff": 8}, "type": "linear"}
    if low > 0 and (high > 30 * low if log is None else log):
        steps = next((each for ratio, each in _LOG_TICKS if high > ratio * low), range(1, 10))
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [step * 10.0**decade for decade in decades for step in steps]
        axis |= {"type": "log", "tickvals": ticks}
    else:
        axis["rangemode"] = "tozero"
    return axis | {"tickformat": "~s" if high >= 10_000 and not 0 < low < 1 else ",~r"}


def categories(names: Sequence[str], title: str = "", width: int = 26) -> dict[str, Any]:
    """An axis with a name at each of 0, 1, 2 and so on. Equal names stay apart."""
    return {
        "title": {"text": label(title, 48), "standoff": 8},
        "tickvals": list(range(len(names))),
        "ticktext": [label(name, width) for name in names],
        "zeroline": False,
    }


def plot(
    title: str,
    series: Sequence[Series],
    x: dict[str, Any],
    y: dict[str, Any],
    note: str = "",
    menus: Sequence[Menu] = (),
) -> Chart:
    """Lines and points. Series with equal keys share an entry of the legend."""
    legend = list(dict.fromkeys(each.key for each in series if each.key.text))
    bands, lines = [], []
    for each in series:
        rank: dict[str, Any] = {"legendrank": legend.index(each.key)} if each.key in legend else {}
        rank |= {"meta": each.options} if menus else {}
        trace = _trace(each) | rank
        spans = [span for span in _spans(each) if None not in span]
        if each.joined and len(spans) > 1:
            bands.append(_band(spans, each.key.colour) | rank)
        elif spans:
            trace["error_y"] = _bars(each.y, each.low, each.high) | {"color": each.key.colour}
        lines.append(trace)
    keys = legend if len(legend) > 1 else ()
    return Chart(title, bands + lines, _layout(x, y), keys, note, menus=menus)


def bars(
    title: str,
    names: Sequence[str],
    parts: Mapping[Key, Values],
    unit: str,
    note: str = "",
    spans: tuple[Values, Values] | None = None,
    most: float | None = None,
) -> Chart:
    """A horizontal bar for each name, with its parts end to end."""
    data: list[dict[str, Any]] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label(key.text),
            "legendrank": rank,
            "x": _finite(values),
            "y": list(range(len(names))),
            "marker": {"color": key.colour},
            "hoverinfo": "text",
            "hovertext": [
                f"{label(name, 60)}<br>{label(key.text or unit)}: {number(value)}"
                for name, value in zip(names, _finite(values), strict=True)
            ],
        }
        for rank, (key, values) in enumerate(parts.items())
    ]
    rows = zip(*map(_finite, parts.values()), strict=True)
    totals = [sum(value or 0 for value in row) for row in rows]
    if spans:
        data[0]["error_x"] = _bars(totals, *spans)
    elif unit != "%":  # Shares add up to 100.
        ends = [number(round(total) if total == round(total) else total) for total in totals]
        data[-1] |= {"text": ends, "textposition": "outside", "cliponaxis": False}
    x = scale(unit, totals, log=False) | ({"range": [0, most * 1.001]} if most else {})
    y: dict[str, Any] = categories(names) | {"range": [len(names) - 0.5, -0.5], "showgrid": False}
    layout = _layout(x, y)
    layout |= {"barmode": "stack", "bargap": 0.3, "legend": {"traceorder": "normal"}}
    layout["margin"]["r"] = 14 + 7 * max(map(len, data[-1].get("text", [""])))
    lines = max(text.count("<br>") + 1 for text in y["ticktext"])
    legend = [key for key in parts if key.text]
    return Chart(title, data, layout, legend, note, max(130, 64 + len(names) * (10 + 15 * lines)))


def heat_map(
    title: str,
    layers: Sequence[Layer],
    x: dict[str, Any],
    y: dict[str, Any],
    note: str,
    menus: Sequence[Menu],
) -> Chart:
    """`x` and `y` are `categories`. A map with few columns has its values written in its cells."""
    columns, rows = len(x["tickvals"]), len(y["tickvals"])
    written = {"texttemplate": "%{text}", "xgap": 1, "ygap": 1}
    data = [
        _layer(each, x, y) | (written if columns <= 8 and rows <= 40 else {}) for each in layers
    ]
    layout = _layout(thinned(x, 8), thinned(y, 40))
    return Chart(title, data, layout, (), note, max(300, 70 + 20 * min(rows, 40)), menus)


def thinned(axis: dict[str, Any], most: int) -> dict[str, Any]:
    """`categories` with at most so many of them named."""
    step = math.ceil(len(axis["tickvals"]) / most)
    return axis | {key: axis[key][::step] for key in ("tickvals", "ticktext")} | {"showgrid": False}


def _finite(values: Iterable[float | None]) -> list[float | None]:
    return [None if value is None or not math.isfinite(value) else float(value) for value in values]


def _layer(layer: Layer, x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    """The colours are logarithmic where a scale would be."""
    values = [_finite(row) for row in layer.cells]
    shades = scale("", layer.shades)
    bar: dict[str, Any] = {"thickness": 10, "outlinewidth": 0, "xpad": 4}
    z = [*values, list(layer.shades)]
    if shades["type"] == "log":
        z = [[value and math.log10(value) for value in row] for row in z]
        ticks = shades["tickvals"]
        bar |= {"tickvals": [*map(math.log10, ticks)], "ticktext": [f"{t:,.9g}" for t in ticks]}
    return {
        "type": "heatmap",
        "meta": layer.options,
        "z": z[:-1],
        "zmin": z[-1][0],
        "zmax": z[-1][1],
        "text": [["" if value is None else number(value) for value in row] for row in values],
        "customdata": [[f"{down}, {across}" for across in x["ticktext"]] for down in y["ticktext"]],
        "hovertemplate": f"%{{customdata}}<br>{label(layer.figure)}: %{{text}}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[0, "#fff7e0"], [0.5, "#f5a04c"], [1, "#9c2a14"]],
        "colorbar": bar,
    }


def _trace(series: Series) -> dict[str, Any]:
    key = series.key
    symbol = {"diamond": "diamond", "box": "square"}.get(key.shape, "circle")
    size = 9 if not series.joined else 6 if len(series.x) <= 40 else 3
    hollow = [f"{symbol}-open" if each else symbol for each in series.hollow]
    return {
        "type": "scatter",
        "cliponaxis": False,
        "mode": "lines+markers" if series.joined else "markers",
        "name": label(key.text),
        "x": _finite(series.x),
        "y": _finite(series.y),
        "line": {"color": key.colour, "width": 2, "dash": key.shape if series.joined else "solid"},
        "marker": {
            "color": key.colour,
            "size": size + 3 * any(series.hollow),
            "symbol": hollow or symbol,
            "line": {"width": 1.5 if any(series.hollow) else int(size == 9)},
        },
        "hoverinfo": "text",
        "hovertext": [label(text, 60) for text in series.hover],
    }


def _spans(series: Series) -> Iterable[tuple[float | None, ...]]:
    return zip(*map(_finite, (series.x, series.low, series.high)), strict=False)


def _band(spans: Sequence[tuple[float | None, ...]], fill: str) -> dict[str, Any]:
    x, low, high = zip(*spans, strict=True)
    return {
        "type": "scatter",
        "mode": "none",
        "x": [*x, *x[::-1]],
        "y": [*low, *high[::-1]],
        "fill": "toself",
        "fillcolor": fill,
        "opacity": 0.16,
        "hoverinfo": "skip",
    }


def _bars(values: Values, low: Values, high: Values) -> dict[str, Any]:
    def reach(ends: Values) -> list[float | None]:
        pairs = zip(_finite(values), _finite(ends), strict=True)
        return [None if value is None or end is None else abs(end - value) for value, end in pairs]

    return {"array": reach(high), "arrayminus": reach(low), "thickness": 1.2}


def _layout(x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    """Its colours are in page.js, which knows whether the page is dark."""
    common = {"automargin": True, "ticklabelstandoff": 4}
    return {
        "xaxis": common | x,
        "yaxis": common | y,
        "margin": {"l": 10, "r": 14, "t": 12, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "showlegend": False,
        "hovermode": "closest",
    }
