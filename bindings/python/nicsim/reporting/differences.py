"""What changed between runs, in their settings and in their figures."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from nicsim.core.settings import default_text
from nicsim.files.wording import number
from nicsim.reporting.breakdown import Point
from nicsim.reporting.figures import CAPACITY, amount, name_of
from nicsim.reporting.page import Notice, Table
from nicsim.reporting.sources import Document
from nicsim.tuning.figures import BUSIEST, CPU, LOSS, RATE, TAIL

Settings: TypeAlias = Mapping[str, Sequence[str | None]]
"""Each key that differs, with its value in each run: None if the run does not record it."""

_BY_WEIGHT = (CAPACITY, RATE, LOSS, TAIL, "latency_us.p50", CPU, BUSIEST, "irqs_per_s")
_NOTABLE = 0.02
_SETTINGS_NAMED = 4


def settings_of(runs: Sequence[Document]) -> Settings | None:
    """None unless two of the runs record theirs."""
    lines = [run.content.get("settings") for run in runs]
    given = [None if each is None else dict(s.partition("=")[::2] for s in each) for each in lines]
    known = [each for each in given if each is not None]
    if len(known) < 2:
        return None
    found = {
        key: [None if each is None else each.get(key, default_text(key, each)) for each in given]
        for key in sorted({key for each in known for key in each}, key=_order)
    }
    if all(searches := [run.content.get("capacity") or {} for run in runs]):
        for key in ("traffic.rate", f"traffic.{searches[0].get('stream')}.rate"):
            found.pop(key, None)  # The rate is what a search found, not what it was given.
    return {key: values for key, values in found.items() if len(set(values) - {None}) > 1}


def unrecorded(runs: Sequence[Document]) -> list[Notice]:
    """Results of the first release have no settings."""
    names = [run.name for run in runs if run.content.get("settings") is None]
    text = f"The settings of {', '.join(names)} were not recorded, so they cannot be compared."
    return [Notice("note", text)] if names else []


def settings_table(points: Sequence[Point], settings: Settings | None) -> Table:
    rows = [[key, *(v or "-" for v in values)] for key, values in (settings or {}).items()]
    header = ["Setting", *(point.name for point in points)]
    return Table("What changed", header, rows, "<" * len(header))


def sentences(points: Sequence[Point], settings: Settings | None) -> list[str]:
    """Each later run against the first: the cause and the chief effect, then the others."""
    found = []
    for place, point in enumerate(points[1:], start=1):
        moves = [text for key in _BY_WEIGHT if (text := _move(key, points[0], point))]
        pairs = {key: (values[0], values[place]) for key, values in (settings or {}).items()}
        cause = "" if settings is None else _cause(pairs)
        effect = moves[0] if moves else f"no headline figure moves by {_NOTABLE:.0%}"
        found.append(f"From {points[0].name} to {point.name}{cause}: {effect}.")
        found += [f"Also, {'; '.join(moves[1:])}."] if moves[1:] and len(points) == 2 else []
    return found


def _order(key: str) -> tuple[bool, str]:
    """A change of profile changes dozens of costs, which would bury the rest."""
    return "costs." in key, key


def _cause(pairs: Mapping[str, tuple[str | None, str | None]]) -> str:
    if any(None in pair for pair in pairs.values()):
        return ""
    changed = {key: (old, new) for key, (old, new) in pairs.items() if old != new}
    if len(changed) > 2:
        more = ", ..." * (len(changed) > _SETTINGS_NAMED)
        return f", {len(changed)} settings change ({', '.join([*changed][:_SETTINGS_NAMED])}{more})"
    changes = (f"{key} goes from {old} to {new}" for key, (old, new) in changed.items())
    return f", {' and '.join(changes) or 'no setting changes'}"


def _move(key: str, first: Point, later: Point) -> str:
    old, new = first.figures.get(key), later.figures.get(key)
    if old is None or new is None or abs(new - old) <= _NOTABLE * abs(old):
        return ""
    cores = len(first.loads), len(later.loads)
    start = amount(key, old, cores[0]) if key == CPU and cores[0] != cores[1] else number(old)
    verb = "rises" if new > old else "falls"
    return f"{name_of(key)} {verb} from {start} to {amount(key, new, cores[1])}"
