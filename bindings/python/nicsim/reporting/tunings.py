"""What `tune` advises, what it costs, and what will not help."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from nicsim.files.wording import number, printable, settings_text
from nicsim.reporting import charts
from nicsim.reporting.figures import amount, name_of, title_of, unit_of
from nicsim.reporting.page import Chart, Key, Script, Section, Table, Tile
from nicsim.reporting.sources import Document
from nicsim.tuning.commands import Step, script
from nicsim.tuning.figures import BUSIEST, CPU, LOSS, RATE, SHORT_NAMES, TAIL
from nicsim.tuning.goals import AS_GIVEN, PEAK

_Candidate: TypeAlias = Mapping[str, Any]
_Column: TypeAlias = tuple[str, str]
"""A load and a figure."""


def section(document: Document) -> Section:
    """Every table has the same columns of figures, the goal's first."""
    content = document.content
    before, best, cores = content["before"], content["best"], content.get("cores") or 0
    found = Section(f"Tuning: {document.name}", ["simulated"])
    goals = _columns(content, "goal")
    found.answers += _answers(content, goals)
    found.warn(content["warnings"])
    found.doubt_costs()

    usual = [
        (load, key)
        for load, given in before["loads"].items()
        for key in ((RATE,) if load == PEAK else (TAIL, LOSS, CPU, BUSIEST))
        if key in given
    ]
    columns = list(dict.fromkeys([*goals, *_columns(content, "limit"), *usual]))
    header = [title_of(key, cores) + _at(load) for load, key in columns]
    right = ">" * len(columns)

    def figures(candidate: _Candidate) -> list[str]:
        return [number(_figure(candidate, *column)) for column in columns]

    notes = [f"from {each}" if best["changes"] else "" for each in figures(before)]
    found.tiles = list(map(Tile, header, figures(best), notes))
    if content["steps"]:
        found.add(
            Script("To apply, as root", _script(content, "apply")),
            Script("To undo, back to the scenario's values", _script(content, "undo")),
        )
    if best["changes"]:
        rows = [["now", *figures(before)], ["tuned", *figures(best)]]
        rows += [[f"tuned, but for {key}", *figures(c)] for key, c in content["without"].items()]
        found.add(Table("What each change is worth", ["", *header], rows, "<" + right))
    steady = [load for load in before["loads"] if load != PEAK] or before["loads"]
    for load in steady:
        other = (PEAK, RATE) if PEAK in before["loads"] else (load, LOSS)
        own = [goal for goal in goals if goal[0] == load and goal[1] not in (TAIL, CPU)]
        pairs = list(dict.fromkeys([*own, (load, CPU), other]))
        found.add(*(_trade_off(content, load, *pair) for pair in pairs))
    rows = [[_changes(each), *figures(each)] for each in content["tradeoffs"]]
    found.add(Table("Settings that no other beats", ["Changes", *header], rows, "<" + right))
    tried = [each for each in content["findings"] if each.get("best")]
    rows = [
        [f["knob"], f["reason"] or f["verdict"], _changes(f["best"]), *figures(f["best"])]
        for f in tried
    ]
    found.add(Table("Each knob alone", ["Knob", "Verdict", "Best", *header], rows, "<<<" + right))
    rows = [[f["knob"], f["verdict"], f["reason"]] for f in content["findings"] if f not in tried]
    found.add(Table("Will not help", ["Knob", "Verdict", "Reason"], rows, "<<<"))
    return found


def _columns(content: Mapping[str, Any], kind: str) -> list[_Column]:
    """Those of the goals or the limits. The first release has them only as `p99 at 1Mpps, peak`."""
    if given := content.get(f"{kind}_figures"):
        return [(each["load"], each["key"]) for each in given]
    found = []
    for term in content[f"{kind}s"]:
        name, loads = re.split(r"[ <>]", term)[0], term.partition(" at ")[2] or AS_GIVEN
        found += [(load, SHORT_NAMES.get(name, name)) for load in loads.split(", ")]
    return found


def _answers(content: Mapping[str, Any], goals: Sequence[_Column]) -> list[str]:
    """A limit that is not met comes first, and is never said to hold."""
    best, cores, unmet = content["best"], content.get("cores") or 0, content["unmet"]
    effects = []
    for load, key in goals:
        old, new = (_figure(each, load, key) for each in (content["before"], best))
        verb = f"goes from {number(old)} to" if best["changes"] else "stays at"
        effects.append(f"{name_of(key)}{_at(load)} {verb} {amount(key, new, cores)}")
    advice = f"set {settings_text(best['changes'])}" if best["changes"] else "change nothing"
    advice = f"To come closest, {advice}" if unmet else advice[0].upper() + advice[1:]
    met = [limit for limit in content["limits"] if limit not in unmet]
    return [
        f"No settings were found with {_limits(unmet, cores)}." if unmet else "",
        f"{advice}: {', and '.join(effects)}.",
        f"That keeps {_limits(met, cores)}." if met else "",
    ]


def _limits(terms: Sequence[str], cores: int) -> str:
    """With the units that `p99 <= 60 at 1Mpps` leaves out."""

    def worded(match: re.Match[str]) -> str:
        key = SHORT_NAMES.get(match[1], match[1])
        return f"{name_of(key)} {match[2]} {match[3]}{unit_of(key, cores)}"

    return " and ".join(re.sub(r"^(\S+) ([<>]=) (\S+)(?= at |$)", worded, each) for each in terms)


def _at(load: str) -> str:
    return "" if load == AS_GIVEN else f" at {load}"


def _figure(candidate: _Candidate, load: str, key: str) -> float | None:
    value: float | None = candidate["loads"].get(load, {}).get(key)
    return value


def _changes(candidate: _Candidate) -> str:
    text = settings_text(candidate["changes"]) or "none"
    return text if candidate["within_limits"] else f"{text} (breaks a limit)"


def _script(content: Mapping[str, Any], way: str) -> list[str]:
    """A file of the first release has the steps alone."""
    steps = [Step(*map(each.get, ("key", "do", "undo", "shell"))) for each in content["steps"]]
    lines = content.get(way) or script(steps, undo=way == "undo")
    return [printable(line) for line in lines]


def _trade_off(content: Mapping[str, Any], load: str, x_load: str, x_key: str) -> Chart | None:
    """None if the settings do not differ in the figure."""
    groups = {
        Key("one knob", "#98a2ad", "box"): [
            f["best"] for f in content["findings"] if f.get("best")
        ],
        Key("no other beats it", charts.colour(0), "box"): content["tradeoffs"],
        Key("now", charts.colour(3), "diamond"): [content["before"]],
        Key("tuned", charts.colour(2), "diamond"): [content["best"]],
    }
    series = [
        charts.Series(
            key,
            [_figure(each, x_load, x_key) for each in members],
            [_figure(each, load, TAIL) for each in members],
            [_changes(each) for each in members],
            joined=False,
        )
        for key, members in groups.items()
    ]
    places = {value for each in series for value in each.x}
    if len(places) < 2:
        return None
    x = charts.scale(title_of(x_key, content.get("cores") or 0) + _at(x_load), places, log=False)
    y = charts.scale(title_of(TAIL) + _at(load), (v for each in series for v in each.y))
    title = f"Trade-off: latency and {name_of(x_key)}{_at(x_load)}"
    return charts.plot(title, series, x, y, "Point at one for its settings.")
