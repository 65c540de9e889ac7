"""The highest offered rate within limits on loss and latency, in the manner of RFC 2544."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from nicsim._core import InputError
from nicsim.core.arguments import Limits
from nicsim.core.auto_duration import is_automatic
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress, Result
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.core.settings import spelled
from nicsim.running.lengths import lasting, planned_s, usual_s
from nicsim.tuning.figures import (
    GROWTH,
    LOSS,
    RATE,
    TAIL,
    amount,
)
from nicsim.tuning.passing import GROWING, SLIGHT_GROWTH_PCT, bounds_of, described
from nicsim.tuning.trials import LINE, Failure, Judge, Trial

TRIAL_FIGURES = (RATE, LOSS, TAIL)

_FEWEST_MESSAGES = 10
_STEP, _FINE_STEP = 1.2, 1.05
# A short trial has enough messages to tell the ends of its gap apart by so many deviations.
_CLEAR = 3
_SHORTEST_MESSAGES, _SHORTEST_S = 10_000, 0.005


@dataclass(frozen=True)
class Capacity:
    """The highest passing run, and the search that led to it."""

    rate_pps: float
    result: Result
    limited_by: str
    """Why the next higher rate failed, or that the link is full."""
    trials: list[Trial]
    warnings: list[str]
    limits: list[str]
    stream: str | None

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: the highest passing run, with the search under `capacity`."""
        trials = [
            {"rate_pps": each.rate_pps, "failure": each.failure}
            | {key: each.figures[key] for key in TRIAL_FIGURES}
            for each in sorted(self.trials, key=lambda each: each.rate_pps)
        ]
        search = {
            "rate_pps": self.rate_pps,
            "stream": self.stream,
            "limits": self.limits,
            "limited_by": self.limited_by,
            "warnings": self.warnings,
            "trials": trials,
        }
        warnings = [*self.warnings, *self.result["warnings"]]
        return self.result.to_dict() | {"warnings": warnings, "capacity": search}


def capacity(
    scenario: Scenario | PathOrName,
    loss: str | float = 0,
    p99: str | float | None = None,
    *,
    limits: Limits = (),
    stream: str | None = None,
    precision: str | float = 0.5,
    progress: Progress | bool | None = None,
) -> Capacity:
    """Searches `traffic.rate` down from the line rate. Raises RuntimeError if no rate passes.

    Bare numbers are percent, or microseconds for latency. `limits` bounds other figures from above.
    Among several streams, `stream` names the one that is varied and judged.
    """
    progress = as_progress(progress, "capacity")
    bounds = bounds_of(loss, p99, limits)
    resolution = amount("precision_pct", precision) / 100
    if resolution < 1e-6:
        raise InputError(f"precision: {precision} is too fine; the least allowed is 0.0001%")
    judge = Judge(_of_one_length(as_scenario(scenario), stream, bounds), stream, bounds)
    search = _Search(judge, resolution, progress)
    best, above = search.highest()
    judge.doubt_length(best)

    # Bursts that find the CPUs asleep can fail at a mean rate far below the highest that passes.
    trials = [point.trial for point in search.points]
    own, failure = judge.at_own_rate() or (None, None)
    if own and 0 < own.rate_pps < best.rate_pps:
        trials.append(own)
        if failure:
            judge.warnings.append(
                f"a lower rate fails: at the scenario's own {own.rate_pps:,.0f} a second, "
                f"{failure.text}"
            )
    return Capacity(
        best.rate_pps,
        best.result,
        above.failure if above else "the link is full",
        trials,
        judge.warnings,
        described(bounds),
        stream,
    )


def _of_one_length(scenario: Scenario, stream: str | None, bounds: dict[str, float]) -> Scenario:
    """An automatic duration is set just below a rough answer. At the edge, nothing settles."""
    if not is_automatic(scenario):
        return scenario
    judge = Judge(lasting(scenario, max(usual_s(), planned_s(scenario))), stream, bounds)
    rough, _ = _Search(judge, _STEP - 1, None).highest()
    precision = spelled(scenario, "precision")
    return lasting(scenario, judge.automatic_s(rough.rate_pps / _STEP, precision))


@dataclass
class _Point:
    rate: float | str
    trial: Trial
    failure: Failure | None
    short: bool
    """Whether a run of the whole duration might overturn it."""
    confirmed: bool = False


class _Search:
    """Passing is not monotonic: idle states hurt low rates, and livelock hides what a host can do.

    So no failure rules out another rate. The search halves the line rate until a trial passes,
    and looks between each two failures, the more closely the likelier a passing band is there.

    Trials are the shorter the wider the gap that they split. The two on either side of the answer
    then run in full, and the lower goes on for longer still.
    """

    def __init__(self, judge: Judge, resolution: float, progress: Progress | None) -> None:
        self.points: list[_Point] = []
        self._judge, self._resolution, self._progress = judge, resolution, progress
        self._step = 0.999 * math.log1p(resolution)
        """Just within the resolution, whatever the rounding."""
        self._runs = 0
        self._anchor: _Point | None = None
        """A trial from which the search steps away: downwards if it failed, and else upwards."""
        self._confirm_at_once = False

    def highest(self) -> tuple[Trial, Trial | None]:
        """The highest rate that passes at length too, and the failure next above it."""
        self._attempt(LINE)
        while True:
            falling = sorted(self.points, key=lambda point: -point.trial.rate_pps)
            place = next((i for i, point in enumerate(falling) if not point.failure), len(falling))
            failed, best = falling[:place], next(iter(falling[place:]), None)
            between = self._between_failures(failed)
            rate = between or self._below(failed, best)
            # Longer runs are dear, so they wait for the end until a shorter one has misled.
            due = self._confirm_at_once or not rate
            if best and best.short and not rate:
                self._run_in_full(best)
            elif best and not best.short and not best.confirmed and due:
                self._confirm(best)
            elif rate:
                in_full = self._anchor and not between
                self._attempt(float(f"{rate:.8g}"), None if in_full else self._short_s(rate))
            elif unsure := next(_unsure(failed, best), None):
                self._run_in_full(unsure)
            elif doubtful := next((each for each in failed if _is_doubtful(each, best)), None):
                self._confirm(doubtful)
            elif best:
                return best.trial, failed[-1].trial if failed else None
            else:
                raise RuntimeError(_closest(failed))

    def _short_s(self, rate: float) -> float | None:
        """None if a shorter run would save too little."""
        gap = 2 * min(abs(math.log(point.trial.rate_pps / rate)) for point in self.points)
        seconds = max(max((_CLEAR / gap) ** 2, _SHORTEST_MESSAGES) / rate, _SHORTEST_S)
        return seconds if 2 * seconds <= self._judge.seconds else None

    def _attempt(self, rate: float | str, short_s: float | None = None) -> None:
        trial, failure = self._judge.trial(rate, short_s)
        short = bool(short_s) and not (failure and failure.final)
        self.points.append(_Point(rate, trial, failure, short))
        self._count_run()

    def _run_in_full(self, point: _Point) -> None:
        self._revise(point, *self._judge.trial(point.rate))

    def _confirm(self, point: _Point) -> None:
        point.confirmed = True
        self._revise(point, *self._judge.at_length(point.trial, point.rate, self._resolution))
        self._confirm_at_once |= bool(point.failure)

    def _revise(self, point: _Point, trial: Trial, failure: Failure | None) -> None:
        """Takes a longer run's verdict. A whole step from it replaces doubtful neighbours."""
        overturned = bool(failure) != bool(point.failure)
        point.trial, point.failure, point.short = trial, failure, False
        self._count_run()

        def is_doubted(other: _Point) -> bool:
            if abs(math.log(other.trial.rate_pps / trial.rate_pps)) >= self._step:
                return False
            if failure:
                return overturned and not other.failure and not other.confirmed
            return (overturned or point.confirmed) and bool(other.failure) and other.short

        kept = [other for other in self.points if not is_doubted(other)]
        same_way = self._anchor and bool(self._anchor.failure) == bool(failure)
        if (overturned or len(kept) < len(self.points)) and not same_way:
            self._anchor = point
        self.points = kept

    def _count_run(self) -> None:
        self._runs += 1
        if self._progress:
            self._progress(self._runs, max(self._runs + 1, 10 - round(math.log2(self._resolution))))

    def _between_failures(self, failed: list[_Point]) -> float | None:
        """The middle of the highest gap that is wide enough to hide rates that pass."""
        for high, low in pairwise(failed):
            widest = max(_widest_gap(high, low), 1 + self._resolution)
            if high.trial.rate_pps > low.trial.rate_pps * widest:
                return math.sqrt(high.trial.rate_pps * low.trial.rate_pps)
        return None

    def _below(self, failed: list[_Point], best: _Point | None) -> float | None:
        """The next rate under all of the failures, unless the search is at its end."""
        if not failed:
            return None
        lowest = failed[-1].trial.rate_pps
        if not best:
            rate = lowest / 2
            return rate if rate * self._judge.seconds >= _FEWEST_MESSAGES else None
        highest = best.trial.rate_pps
        if lowest <= highest * (1 + self._resolution):
            return None
        if not self._anchor:
            return math.sqrt(lowest * highest)
        # The answer is probably near the anchor, so the steps start small and double.
        edge, way = (lowest, -1) if self._anchor.failure else (highest, 1)
        gone = abs(math.log(edge / self._anchor.trial.rate_pps))
        return edge * math.exp(way * max(self._step, min(gone, math.log(lowest / highest) / 2)))


def _unsure(failed: list[_Point], best: _Point | None) -> Iterator[_Point]:
    """The failures in short runs on which the answer rests, the lowest first."""
    for point in reversed(failed):
        assert point.failure
        apart = best and point.trial.rate_pps > _FINE_STEP * best.trial.rate_pps
        hides_band = (apart and point.failure.near) or _is_doubtful(point, best)
        if point.short and (point is failed[-1] or not best or hides_band):
            yield point


def _is_doubtful(point: _Point, best: _Point | None) -> bool:
    """Whether only slight growth fails a trial that delivers clearly more than the best."""
    figures = point.trial.figures
    slight = 0 < figures[GROWTH] < SLIGHT_GROWTH_PCT and point.trial.failure == GROWING
    return slight and not (best and figures[RATE] < 1.02 * best.trial.rate_pps)


def _widest_gap(high: _Point, low: _Point) -> float:
    """The ratio of two failing rates that may go without a trial between them."""
    assert high.failure and low.failure
    # Where a limit is almost met, or one takes over from another, a narrow band may pass.
    if high.failure.near or low.failure.near:
        return _FINE_STEP
    delivered = [point.trial.figures[RATE] for point in (high, low)]
    if math.isclose(*delivered, rel_tol=0.1) and max(delivered) < low.trial.rate_pps / 1.5:
        return math.inf
    return _STEP if high.failure.key == low.failure.key else _FINE_STEP


def _closest(failed: list[_Point]) -> str:
    """Names the trial that got furthest through the limits, and was nearest to the one it broke."""

    def distance(point: _Point) -> tuple[bool, float, float]:
        assert point.failure
        figures = point.trial.figures
        overloaded = point.failure.key == LOSS
        miss = figures[point.failure.key] if figures[RATE] else math.inf
        return overloaded, miss, point.trial.rate_pps

    high, low = failed[0].trial, failed[-1].trial
    nearest = min(failed, key=distance).trial
    advice = "; a longer duration would allow lower rates" if nearest is low else ""
    return (
        f"no rate passes from {low.rate_pps:,.0f} to {high.rate_pps:,.0f} a second; at "
        f"{nearest.rate_pps:,.0f}, which comes closest, {nearest.failure}{advice}"
    )
