"""The highest offered rate within limits on loss and latency, in the manner of RFC 2544."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from nicsim._core import InputError
from nicsim.core.arguments import Limits
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress, Result
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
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
    judge = Judge(as_scenario(scenario), stream, bounds)
    search = _Search(judge, resolution, progress)
    best, above = search.highest()
    judge.doubt_length(best)

    # Bursts that find the CPUs asleep can fail at a mean rate far below the highest that passes.
    if 0 < (own := judge.own_rate()) < best.rate_pps and (text := search.attempt(own).failure):
        judge.warnings.append(
            f"a lower rate fails: at the scenario's own {own:,.0f} a second, {text}"
        )
    return Capacity(
        best.rate_pps,
        best.result,
        above.failure if above else "the link is full",
        [point.trial for point in search.points],
        judge.warnings,
        described(bounds),
        stream,
    )


@dataclass
class _Point:
    rate: float | str
    trial: Trial
    failure: Failure | None
    confirmed: bool = False


class _Search:
    """Passing is not monotonic: idle states hurt low rates, and livelock hides what a host can do.

    So no failure rules out another rate. The search halves the line rate until a trial passes,
    and looks between each two failures, the more closely the likelier a passing band is there.
    """

    def __init__(self, judge: Judge, resolution: float, progress: Progress | None) -> None:
        self.points: list[_Point] = []
        self._judge, self._resolution, self._progress = judge, resolution, progress
        self._runs = 0
        self._misled = False

    def highest(self) -> tuple[Trial, Trial | None]:
        """The highest rate that passes at length too, and the failure next above it."""
        self.attempt(LINE)
        while True:
            falling = sorted(self.points, key=lambda point: -point.trial.rate_pps)
            place = next((i for i, point in enumerate(falling) if not point.failure), len(falling))
            failed, best = falling[:place], next(iter(falling[place:]), None)
            rate = self._between_failures(failed) or self._below(failed, best)
            # Long runs are dear, so they wait for the end until a short one has misled.
            if best and not best.confirmed and (self._misled or not rate):
                self._confirm(best)
            elif rate:
                self.attempt(float(f"{rate:.8g}"), glimpse=failed[-1].trial.figures[LOSS] > 20)
            elif doubtful := next((each for each in failed if _is_doubtful(each, best)), None):
                self._confirm(doubtful)
            elif best:
                return best.trial, failed[-1].trial if failed else None
            else:
                raise RuntimeError(_closest(failed))

    def attempt(self, rate: float | str, glimpse: bool = False) -> Trial:
        judged = self._judge.glimpse(rate) if glimpse else self._judge.trial(rate)
        self.points.append(_Point(rate, *judged))
        self._count_run()
        return judged[0]

    def _confirm(self, point: _Point) -> None:
        point.trial, point.failure = self._judge.at_length(point.trial, point.rate)
        point.confirmed = True
        self._misled |= bool(point.failure)
        self._count_run()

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
        if lowest > best.trial.rate_pps * (1 + self._resolution):
            return math.sqrt(lowest * best.trial.rate_pps)
        return None


def _is_doubtful(point: _Point, best: _Point | None) -> bool:
    """Whether only slight growth fails a trial that delivers clearly more than the best."""
    figures = point.trial.figures
    slight = 0 < figures[GROWTH] < SLIGHT_GROWTH_PCT and point.trial.failure == GROWING
    return slight and not (best and figures[RATE] < 1.02 * best.trial.rate_pps)


def _widest_gap(high: _Point, low: _Point) -> float:
    """The ratio of two failing rates that may go without a trial between them."""
    assert high.failure and low.failure
    # Where one limit takes over from another, or is almost met, a narrow band may pass.
    if high.failure.key != low.failure.key or high.failure.near or low.failure.near:
        return _FINE_STEP
    delivered = [point.trial.figures[RATE] for point in (high, low)]
    flat_out = math.isclose(*delivered, rel_tol=0.1) and max(delivered) < low.trial.rate_pps / 1.5
    return math.inf if flat_out else _STEP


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
