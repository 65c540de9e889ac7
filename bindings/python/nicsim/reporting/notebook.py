"""How a result shows itself in a notebook, with the charts and the words of a report."""

import html
from collections.abc import Sequence

import pandas as pd
from plotly.graph_objects import Figure
from plotly.subplots import make_subplots

from nicsim._core import InputError
from nicsim.core import auto_duration
from nicsim.core.figures import Result
from nicsim.files.wording import number
from nicsim.reporting import breakdown, charts, series
from nicsim.reporting.figures import title_of
from nicsim.reporting.page import Chart
from nicsim.tuning.figures import CPU, LOSS, POWER, RATE, TAIL

_HEADLINE = ("offered_pps", RATE, "delivered_gbps", LOSS, "latency_us.p50", TAIL, CPU, POWER)
_CHART_HEIGHT_PX = 260


def summary(result: Result) -> str:
    """HTML, in which the scenario's own words stay text."""
    figures = result.flat()
    cores = len(breakdown.Point("", figures).loads)
    rows = {title_of(k, cores): number(v) for k in _HEADLINE if (v := figures.get(k)) is not None}
    words = [figures.get("bottleneck"), auto_duration.sentence(figures)]
    words += [f"Warning: {text}" for text in figures.get("warnings", ())]
    table: str = pd.DataFrame({"": rows}).to_html(header=False)
    return table + "".join(f"<p>{html.escape(text)}</p>" for text in words if text)


def breakdown_of(result: Result) -> Figure:
    """Where the time and the packets went."""
    points = [breakdown.Point("", result.flat())]
    parts = (breakdown.quantiles, breakdown.stages, breakdown.costs, breakdown.drops)
    return _stacked([chart for part in parts if (chart := part(points))], shared=False)


def over_time(frame: pd.DataFrame, figures: Sequence[str]) -> Figure:
    """The figures named, or else those that a report shows."""
    return _stacked(series.chosen(frame, figures) if figures else series.usual(frame), shared=True)


def _stacked(drawn: Sequence[Chart], shared: bool) -> Figure:
    if not drawn:
        raise InputError("plot: nothing happened in this run, so there is nothing to draw")
    titles = [charts.label(chart.title) for chart in drawn]
    figure = make_subplots(len(drawn), subplot_titles=titles, shared_xaxes=shared)
    for row, chart in enumerate(drawn, start=1):
        for trace in chart.data:
            figure.add_trace({"type": "scatter"} | trace | {"showlegend": shared}, row, 1)
        figure.update_xaxes(chart.layout["xaxis"], row=row)
        figure.update_yaxes(chart.layout["yaxis"], row=row)
        if shared and row < len(drawn):
            figure.update_xaxes(title_text="", row=row)
    return figure.update_layout(height=_CHART_HEIGHT_PX * len(drawn) + 100, template="plotly_white")
