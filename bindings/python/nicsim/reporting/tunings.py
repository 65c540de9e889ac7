"""What `tune` advises, what it costs, and what will not help."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from nicsim.files.wording import number, printable
from nicsim.reporting import charts
from nicsim.reporting.fits import settings_text
from nicsim.reporting.page import Chart, Key, Notice, Script, Section, Table
from nicsim.reporting.sources import Document
from nicsim.tuning.figures import CPU, LOSS, RATE
from nicsim.tuning.goals import AS_GIVEN, PEAK

_Candidate: TypeAlias = Mapping[str, Any]
_TAIL = "latency_us.p99"


def section(document: Document) -> Section:
    """Every table has the same columns of figures."""
    content = document.content
    before, best = content["before"], content["best"]
    found = Section(f"Tuning: {document.name}", ["simulated"])
    aim = " and ".join(content["goals"])
    aim += f", with {' and '.join(content['limits'])}" if content["limits"] else ""
    advice = f"set {settings_text(best['changes'])}" if best["changes"] else "change nothing"
    found.answers.append(f"For the best {aim}: {advice}.")
    found.notices += [Notice("error", f"No settings meet {each}.") for each in content["unmet"]]
    found.warn(content["warnings"])
    found.doubt_costs()

    columns = [
        (load, key)
        for load in before["loads"]
        for key in ((RATE,) if load == PEAK else ("latency_us.p50", _TAIL, LOSS, CPU))
    ]
    header = [charts.title_of(key) + _at(load) for load, key in columns]
    right = ">" * len(columns)

    def figures(candidate: _Candidate | None) -> list[str]:
        return [number(_figure(candidate, *column)) if candidate else "" for column in columns]

    rows = [["now", *figures(before)], ["tuned", *figures(best)]]
    rows += [[f"tuned, but for {key}", *figures(c)] for key, c in content["without"].items()]
    found.add(Table("What each change is worth", ["", *header], rows, "<" + right))
    if steps := content["steps"]:
        found.add(
            Script("To apply, as root", _lines(steps, "do")),
            Script("To undo, back to the scenario's values", _lines(steps[::-1], "undo")),
        )
    steady = [load for load in before["loads"] if load != PEAK] or before["loads"]
    for load in steady:
        other = (PEAK, RATE) if PEAK in before["loads"] else (load, LOSS)
        found.add(_trade_off(content, load, load, CPU), _trade_off(content, load, *other))
    rows = [[_changes(each), *figures(each)] for each in content["tradeoffs"]]
    found.add(Table("Settings that no other beats", ["Changes", *header], rows, "<" + right))
    tried = [each for each in content["findings"] if each.get("best")]
    rows = [[f["knob"], f["verdict"], _changes(f["best"]), *figures(f["best"])] for f in tried]
    found.add(Table("Each knob alone", ["Knob", "Verdict", "Best", *header], rows, "<<<" + right))
    rows = [[f["knob"], f["verdict"], f["reason"]] for f in content["findings"] if f not in tried]
    found.add(Table("Will not help", ["Knob", "Verdict", "Reason"], rows, "<<<"))
    return found


def _at(load: str) -> str:
    return "" if load == AS_GIVEN else f" at {load}"


def _figure(candidate: _Candidate, load: str, key: str) -> float | None:
    value: float | None = candidate["loads"].get(load, {}).get(key)
    return value


def _changes(candidate: _Candidate) -> str:
    text = settings_text(candidate["changes"]) or "none"
    return text if candidate["within_limits"] else f"{text} (breaks a limit)"


def _lines(steps: Sequence[Mapping[str, Any]], way: str) -> list[str]:
    texts = (s[way] if s["shell"] else f"# By hand: {' '.join(s[way].split())}" for s in steps)
    return [printable(text) for text in texts]


def _trade_off(content: Mapping[str, Any], load: str, x_load: str, x_key: str) -> Chart:
    groups = {
        Key("one knob", "#b8c0c8", "box"): [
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
            [_figure(each, load, _TAIL) for each in members],
            [_changes(each) for each in members],
            joined=False,
        )
        for key, members in groups.items()
    ]
    across = charts.title_of(x_key) + _at(x_load)
    x = charts.scale(across, (value for each in series for value in each.x), log=False)
    y = charts.scale(charts.title_of(_TAIL) + _at(load), (v for each in series for v in each.y))
    name = {CPU: "CPU", LOSS: "loss", RATE: "peak rate"}[x_key]
    return charts.plot(
        f"Trade-off: latency and {name}", series, x, y, "Point at one for its settings."
    )
