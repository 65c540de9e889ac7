"""What each counter says over all its readings: how much it grew, or else its total."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from nicsim.files.wording import number
from nicsim.importing.counters import Count, Kind

_WRAP = 2**32


@dataclass(frozen=True)
class Figure:
    """A count over some span."""

    name: str
    tool: str
    amount: float
    fresh: bool = False
    """Whether the span is a recent interval, and not all the time since boot."""
    seconds: float | None = None
    total: float | None = None
    """Since boot, if that is known."""
    quiet_s: float | None = None
    """At most, the longest time for which it stood still. None unless it was read often."""

    @property
    def per_s(self) -> float | None:
        return self.amount / self.seconds if self.seconds else None

    @property
    def text(self) -> str:
        """As evidence."""
        count = number(round(self.amount))
        if not self.fresh:
            return f"{self.name} is {count} ({self.tool})"
        if self.seconds == 1:
            return f"{self.name} grew by {count} a second ({self.tool})"
        span = f" in {self.seconds:.3g} s" if self.seconds else ""
        return f"{self.name} grew by {count}{span} ({self.tool})"

    def over(self, other: "Figure") -> float | None:
        """This count over the other's span, or None if the two cannot be compared."""
        if not other.fresh:
            return self.total
        if not self.fresh:
            return None
        if self.per_s is not None and other.seconds:
            return self.per_s * other.seconds
        return self.amount if self.seconds == other.seconds else None

    def less(self, *others: "Figure | None") -> "Figure":
        """Without what other counters have counted too."""
        present = [each for each in others if each]
        amount = self.amount - sum(each.over(self) or 0 for each in present)
        total = self.total and max(self.total - sum(each.total or 0 for each in present), 0)
        # Two tools read at slightly different times, which leaves a remainder that is no drop.
        noise = 0.02 * self.amount if self.fresh and amount < self.amount else 0
        return replace(self, amount=amount if amount > noise else 0, total=total)

    def since_boot(self) -> "Figure":
        return Figure(self.name, self.tool, self.total or 0, total=self.total)


def added(figures: Iterable[Figure | None], name: str | None = None) -> Figure | None:
    """Their sum. If only some are fresh, that of those."""
    present = [each for each in figures if each]
    used = [each for each in present if each.fresh] or present
    if not used:
        return None
    totals = [each.total for each in used if each.total is not None]
    amount = sum(each.over(used[0]) or 0 for each in used)
    return replace(
        used[0],
        name=name or used[0].name,
        amount=amount,
        total=sum(totals) or None if used[0].fresh else amount,
    )


class Counters:
    """Every counter of a host. `seconds` is the time between readings that show no clock."""

    def __init__(self, counts: Sequence[Count], seconds: float | None = None) -> None:
        self.notes: list[str] = []
        self._seconds = seconds
        self._figures: dict[tuple[str, str], dict[str, Figure]] = {}
        self._levels: dict[tuple[str, str], dict[str, list[float]]] = {}
        series: dict[tuple[str, str, str, str], list[Count]] = {}
        for count in counts:
            if count.kind is Kind.LEVEL:
                levels = self._levels.setdefault(count.key[:2], {})
                levels.setdefault(count.key.name, []).append(count.value)
            elif (key := (*count.key, count.tool)) not in series:
                series[key] = [count]
            elif count.kind is not Kind.UNLESS_SHOWN:
                series[key].append(count)
        # One output that was pasted twice is one reading.
        moved = {key[3] for key, each in series.items() if len({c.value for c in each}) > 1}
        for (group, owner, name, tool), each in series.items():
            figure = self._figure(each, tool in moved)
            known = self._figures.setdefault((group, owner), {})
            if name not in known or _rank(figure) > _rank(known[name]):
                known[name] = figure

    def get(self, group: str, owner: str, name: str) -> Figure | None:
        return self.figures(group, owner).get(name)

    def figures(self, group: str, owner: str) -> dict[str, Figure]:
        return self._figures.get((group, owner), {})

    def levels(self, group: str, owner: str) -> dict[str, list[float]]:
        """Each reading of each size or state."""
        return self._levels.get((group, owner), {})

    def level(self, group: str, owner: str, name: str) -> float | None:
        """The last reading."""
        readings = self.levels(group, owner).get(name)
        return readings[-1] if readings else None

    def owners(self, group: str) -> list[str]:
        keys = dict.fromkeys([*self._figures, *self._levels])
        return [owner for own, owner in keys if own == group]

    def summed(self, group: str, name: str, label: str | None = None) -> Figure | None:
        """Over all owners, or that of the owner `all`."""
        owners = self.owners(group)
        return added(
            (self.get(group, each, name) for each in (["all"] if "all" in owners else owners)),
            label,
        )

    def _figure(self, counts: list[Count], moved: bool) -> Figure:
        name, tool = counts[0].key.name, counts[0].tool
        of_kind = {kind: [each for each in counts if each.kind is kind] for kind in Kind}
        totals = of_kind[Kind.UNLESS_SHOWN] + of_kind[Kind.TOTAL]
        total = totals[-1].value if of_kind[Kind.TOTAL] else None
        if rates := of_kind[Kind.RATE]:
            return Figure(name, tool, statistics.fmean(each.value for each in rates), True, 1)
        if changes := of_kind[Kind.CHANGE]:
            spans = [each.time_s or self._seconds or 0 for each in changes]
            amount = sum(each.value for each in changes)
            return Figure(name, tool, amount, True, sum(spans) if all(spans) else None, total)
        first, last = totals[0].time_s, totals[-1].time_s
        seconds = last - first if first is not None and last is not None and last > first else None
        if len(totals) < 2 or not (moved or seconds or self._seconds):
            return Figure(name, tool, total or 0, total=total)
        grown = sum(self._growth(before, after) for before, after in pairwise(totals))
        seconds = seconds or (self._seconds and self._seconds * (len(totals) - 1))
        return Figure(name, tool, grown, True, seconds, total, _quiet_s(totals))

    def _growth(self, before: Count, after: Count) -> float:
        if after.value >= before.value:
            return after.value - before.value
        if 0 < after.value + _WRAP - before.value < _WRAP / 4:
            return after.value + _WRAP - before.value
        # Sockets and threads come and go, and the kernel may revise a CPU's idle time.
        if after.key.group in ("socket", "thread", "ticks"):
            return 0
        note = f"counters of {after.tool} went down, as after a reset; they count from there"
        self.notes += [note] * (note not in self.notes)
        return after.value


def _quiet_s(totals: list[Count]) -> float | None:
    """It may have stopped just after one reading, and gone on just before another."""
    times = [each.time_s for each in totals if each.time_s is not None]
    if len(times) < max(len(totals), 5):
        return None
    moves = [at for at, (one, other) in enumerate(pairwise(totals)) if one.value != other.value]
    return max(
        times[min(end + 1, len(times) - 1)] - times[start]
        for start, end in pairwise([0, *moves, len(times)])
    )


def _rank(figure: Figure) -> tuple[bool, bool, bool]:
    return figure.fresh, figure.seconds is not None, figure.quiet_s is not None
