"""The section for one run or capacity search, or for several side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from nicsim.core import auto_duration
from nicsim.files.wording import counted, number
from nicsim.reporting import breakdown, charts, differences
from nicsim.reporting.breakdown import Point
from nicsim.reporting.figures import CAPACITY, TCP_LOST, amount, name_of, title_of
from nicsim.reporting.page import Chart, Key, Section, Table, Tile
from nicsim.reporting.sources import Document, flatten
from nicsim.tuning.figures import BUSIEST, CPU, GROWTH, LOSS, RATE, TAIL

_HEADLINE = (
    *(CAPACITY, "offered_pps", RATE, "transactions_per_s", LOSS, GROWTH),
    *("latency_us.p50", TAIL, CPU, BUSIEST, "irqs_per_s"),
)


def section(runs: Sequence[Document]) -> Section:
    """The answer and the warnings, the headline figures, and then the breakdown."""
    several, searches = len(runs) > 1, [run for run in runs if run.content.get("capacity")]
    title = f"{'Capacity' if searches else 'Run'}: {runs[0].name}"
    found = Section("Runs compared" if several else title, ["simulated"])
    points = [_point(run.name, run.content) for run in runs]
    shown = _shown(points)
    if several:
        settings = differences.settings_of(runs)
        found.answers += differences.sentences(points, settings)
        found.answers += [
            f"{run.name}: {_capacity(run.content)} {run.content['bottleneck']}" for run in runs
        ]
        found.notices += differences.unrecorded(runs)
        found.add(differences.settings_table(points, settings), _side_by_side(points, shown))
    else:
        (run,), (point,) = runs, points
        found.answers += [_capacity(run.content), _outcome(point, bool(searches))]
        found.answers += [run.content["bottleneck"], auto_duration.sentence(point.figures)]
        found.tiles = [_tile(point, key) for key in shown]

    streams = []
    warned: dict[str, list[str]] = {}
    for run in runs:
        for text in dict.fromkeys(run.content["warnings"]):
            warned.setdefault(text, []).append(run.name)
        if len(named := run.content.get("streams") or {}) > 1:
            prefix = f"{run.name}: " if several else ""
            streams += [_point(prefix + name, each) for name, each in named.items()]
    found.warn(
        text if len(names) == len(runs) else f"{', '.join(names)}: {text}"
        for text, names in warned.items()
    )
    if not all("interval" in run.content for run in runs):
        found.doubt_costs()

    for run in searches:
        found.add(*_trials(run.content["capacity"], f" of {run.name}" if several else ""))
    found.add(
        _listed("Streams", streams),
        breakdown.drop_counters(points),
        breakdown.quantiles([*points, *streams]),
        breakdown.stages(points),
        breakdown.cpu_time(points),
        breakdown.costs(points),
        breakdown.drops(points),
        _counters(points),
    )
    return found


def _point(name: str, content: Mapping[str, Any]) -> Point:
    figures = dict(flatten(content))
    return Point(name, figures | {BUSIEST: max(Point(name, figures).loads.values(), default=None)})


def _shown(points: Sequence[Point]) -> list[str]:
    """The headline figures that there are. A backlog is news only if it grows."""
    given = {k for p in points for k, v in p.figures.items() if v or (v == 0 and k != GROWTH)}
    return [key for key in _HEADLINE if key in given]


def _capacity(content: Mapping[str, Any]) -> str:
    if not (search := content.get("capacity")):
        return ""
    whose = f" of {search['stream']}" if search.get("stream") else ""
    limits = f", with {' and '.join(search['limits'])}" if search["limits"] else ""
    return (
        f"The capacity{whose} is {amount(CAPACITY, search['rate_pps'])}{limits}. "
        f"Above that, {search['limited_by']}."
    )


def _outcome(point: Point, searched: bool) -> str:
    figures = point.figures
    text = f"{'At that rate, it' if searched else 'It'} delivers {amount(RATE, figures[RATE])}"
    if figures[LOSS]:
        text += f" and loses {amount(LOSS, figures[LOSS])}"
    else:
        lost = figures.get(TCP_LOST)
        text += f" while TCP loses {counted(round(lost), 'packet')}" if lost else " without loss"
    if figures.get(TAIL) is not None:
        text += f", with a {name_of(TAIL)} of {amount(TAIL, figures[TAIL])}"
    if figures.get(GROWTH):
        text += f". It does not keep up: {amount(GROWTH, figures[GROWTH])} of the messages pile up"
    return f"{text}."


def _tile(point: Point, key: str) -> Tile:
    loads = point.loads
    note = f"CPU {max(loads, key=loads.__getitem__)}" if key == BUSIEST else _interval(point, key)
    return Tile(title_of(key, len(loads)), number(point.figures[key]), note)


def _interval(point: Point, key: str) -> str:
    low, high = (point.figures.get(f"interval.{key}.{end}") for end in ("low", "high"))
    given = isinstance(low, int | float) and isinstance(high, int | float)
    return f"90%: {number(low)} to {number(high)}" if given else ""


def _rows(points: Sequence[Point], shown: Sequence[str]) -> list[list[str]]:
    """A row for each figure, and for the ends of its interval."""
    cores = {len(point.loads) for point in points}
    rows = []
    for key in shown:
        title = title_of(key, min(cores) if len(cores) == 1 else 0)
        rows.append([title, *(number(point.figures.get(key)) for point in points)])
        for end in ("low", "high") if any(_interval(point, key) for point in points) else ():
            ends = (point.figures.get(f"interval.{key}.{end}") for point in points)
            rows.append([f"{title}: {end} end of the 90% interval", *map(number, ends)])
        if key == CPU and len(cores) > 1:
            rows.append(["Cores", *(str(len(point.loads)) for point in points)])
    return rows


def _side_by_side(points: Sequence[Point], shown: Sequence[str]) -> Table:
    if len(points) > 3:
        return _listed("Figures", points)
    header = ["", *(point.name for point in points)]
    return Table("Figures", header, _rows(points, shown), "<" + ">" * len(points), sortable=False)


def _listed(title: str, points: Sequence[Point]) -> Table:
    columns = [["", *(point.name for point in points)], *_rows(points, _shown(points))]
    header, *rows = zip(*columns, strict=True)
    return Table(title, header, rows, "<" + ">" * (len(header) - 1))


def _trials(search: Mapping[str, Any], whose: str) -> list[Chart | Table]:
    trials = search["trials"]
    groups = {
        Key("fails", charts.colour(3), "box"): [each for each in trials if each["failure"]],
        Key("passes", charts.colour(2), "diamond"): [t for t in trials if not t["failure"]],
    }
    parts: list[Chart | Table] = []
    for figure in (RATE, TAIL):
        series = [
            charts.Series(
                key,
                [each["rate_pps"] for each in members],
                [each.get(figure) for each in members],
                [f"{number(t['rate_pps'])}: {t['failure'] or 'passes'}" for t in members],
                joined=False,
            )
            for key, members in groups.items()
        ]
        x = charts.scale(title_of("offered_pps"), (each["rate_pps"] for each in trials))
        y = charts.scale(title_of(figure), (each.get(figure) for each in trials))
        parts.append(charts.plot(f"Trials{whose}: {name_of(figure)}", series, x, y))
    shown = ("rate_pps", RATE, LOSS, TAIL)
    rows = [[*(number(t.get(key)) for key in shown), t["failure"] or "passes"] for t in trials]
    header = [*map(title_of, ("offered_pps", *shown[1:])), "Outcome"]
    return [*parts, Table(f"Trials{whose}", header, rows, ">>>><")]


def _counters(points: Sequence[Point]) -> Table:
    groups = [point.group("counters.") for point in points]
    names = dict.fromkeys(name for group in groups for name in group)
    rows = [[name, *(number(group.get(name, 0)) for group in groups)] for name in names]
    header = ["Counter", *(point.name for point in points)]
    return Table("Counters", header, rows, "<" + ">" * len(points), folded=True)
