"""The section for one run, or for several side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from nicsim.files.wording import number
from nicsim.reporting import breakdown, charts
from nicsim.reporting.breakdown import Point
from nicsim.reporting.page import Section, Table, Tile
from nicsim.reporting.sources import Document, flatten

_HEADLINE = (
    *("offered_pps", "delivered_pps", "transactions_per_s", "loss_pct"),
    *("latency_us.p50", "latency_us.p99", "cpu_busy_pct", "irqs_per_s"),
)


def section(runs: Sequence[Document]) -> Section:
    """The bottleneck and the warnings, the headline figures, and then the breakdown."""
    several = len(runs) > 1
    found = Section("Runs compared" if several else f"Run: {runs[0].name}", ["simulated"])
    points, streams = [], []
    warned: dict[str, list[str]] = {}
    for run in runs:
        prefix = f"{run.name}: " if several else ""
        found.answers.append(prefix + run.content["bottleneck"])
        for text in run.content["warnings"]:
            warned.setdefault(text, []).append(run.name)
        points.append(Point(run.name, dict(flatten(run.content))))
        if len(named := run.content.get("streams") or {}) > 1:
            streams += [Point(prefix + name, dict(flatten(each))) for name, each in named.items()]
    found.warn(
        text if len(names) == len(runs) else f"{', '.join(names)}: {text}"
        for text, names in warned.items()
    )
    if not all("interval" in run.content for run in runs):
        found.doubt_costs()

    if several:
        found.add(_headlines("Figures", points))
    else:
        figures = points[0].figures
        found.tiles = [
            Tile(charts.title_of(key), number(figures[key]), _interval(figures, key))
            for key in _HEADLINE
            if figures.get(key) is not None
        ]
    found.add(
        _headlines("Streams", streams),
        breakdown.drop_counters(points),
        breakdown.quantiles([*points, *streams]),
        breakdown.stages(points),
        breakdown.cpu_time(points, each_core=True),
        breakdown.drops(points),
        _counters(points),
    )
    return found


def _interval(figures: Mapping[str, Any], key: str) -> str:
    low, high = (figures.get(f"interval.{key}.{end}") for end in ("low", "high"))
    given = isinstance(low, int | float) and isinstance(high, int | float)
    return f"90%: {number(low)} to {number(high)}" if given else ""


def _headlines(title: str, points: Sequence[Point]) -> Table:
    shown = [key for key in _HEADLINE if any(p.figures.get(key) is not None for p in points)]

    def cell(figures: Mapping[str, Any], key: str) -> str:
        value, interval = figures.get(key), _interval(figures, key)
        return number(value) + (f" ({interval})" if interval else "")

    rows = [[name, *(cell(figures, key) for key in shown)] for name, figures in points]
    return Table(title, ["", *map(charts.title_of, shown)], rows, "<" + ">" * len(shown))


def _counters(points: Sequence[Point]) -> Table:
    groups = [point.group("counters.") for point in points]
    names = dict.fromkeys(name for group in groups for name in group)
    rows = [[name, *(number(group.get(name, 0)) for group in groups)] for name in names]
    header = ["Counter", *(point.name for point in points)]
    return Table("Counters", header, rows, "<" + ">" * len(points), folded=True)
