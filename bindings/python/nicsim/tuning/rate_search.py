"""The highest offered rate within limits on loss and latency, in the manner of RFC 2544."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from nicsim._core import InputError
from nicsim.core.arguments import Limits, limit_texts
from nicsim.core.result import Progress, Result, run
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.tuning.figures import LOSS, RATE, amount, figure_key, short_name
from nicsim.tuning.host import Host

_FEWEST_MESSAGES = 10
# Buffers hide an overload in a run far shorter than RFC 2544's minute. Where less came out than
# went in, a longer run tells a growing queue from messages that the end of the run cut off.
_DOUBTFUL_SHORTFALL_PCT = 0.1
_LONGER = 4
_LATENCY_GROWTH = 1.5


class Trial(NamedTuple):
    """One offered rate."""

    rate_pps: float
    failure: str
    """The limit that it broke, or empty."""
    figures: dict[str, Any]
    """Of the stream whose rate is searched."""
    result: Result


@dataclass(frozen=True)
class Capacity:
    """The highest passing run, and the search that led to it."""

    rate_pps: float
    result: Result
    limited_by: str
    """Why the next higher rate failed, or that the link is full."""
    trials: list[Trial]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The highest passing run's figures, as `--json` prints them."""
        return self.result.to_dict()


def capacity(
    scenario: Scenario | PathOrName,
    loss: str | float = 0,
    p99: str | float | None = None,
    *,
    limits: Limits = (),
    stream: str | None = None,
    precision: str | float = 0.5,
    progress: Progress | None = None,
) -> Capacity:
    """Searches `traffic.rate` down from the line rate. Raises RuntimeError if no rate passes.

    Bare numbers are percent, or microseconds for latency. `limits` bounds other figures from above.
    Among several streams, `stream` names the one that is varied and judged.
    """
    scenario = as_scenario(scenario)
    stated = {"loss": loss} | ({} if p99 is None else {"p99": p99})
    for text in limit_texts(limits):
        name, equals, most = text.partition("=")
        if not equals:
            raise InputError(f"{text}: write a limit as FIGURE=MOST, such as cpu=50%")
        stated[name.rstrip("< ").strip()] = most.strip()
    bounds = {figure_key(name): amount(figure_key(name), bound) for name, bound in stated.items()}
    resolution = amount("precision_pct", precision) / 100
    if resolution < 1e-6:
        raise InputError(f"precision: {precision} is too fine; the least allowed is 0.0001%")
    bench = _Bench(scenario, stream, bounds)
    trials: list[Trial] = []

    def attempt(rate: float | str) -> Trial:
        trials.append(bench.trial(rate))
        if progress:
            progress(len(trials), max(len(trials) + 1, 4 - round(math.log2(resolution))))
        return trials[-1]

    # Latency may be worse at light load too, so the search comes from above.
    best, failed = attempt("line"), None
    while best.failure:
        failed, delivered = best, best.figures[RATE]
        rate = _rounded(min(failed.rate_pps / 2, 2 * delivered or math.inf))
        if rate * bench.seconds < _FEWEST_MESSAGES:
            raise RuntimeError(
                f"no rate passes: even at {failed.rate_pps:,.0f} a second, {failed.failure}"
            )
        best = attempt(rate)
    while failed and failed.rate_pps > best.rate_pps * (1 + resolution):
        rate = _rounded(math.sqrt(best.rate_pps * failed.rate_pps))
        trial = attempt(rate)
        best, failed = (best, trial) if trial.failure else (trial, failed)
    # Bursts that find the CPUs asleep can fail at a mean rate far below the highest that passes.
    lighter = 0 < bench.own_rate < best.rate_pps and attempt(bench.own_rate)
    if lighter and lighter.failure:
        bench.warnings.append(
            f"a lower rate fails: at the scenario's own {lighter.rate_pps:,.0f} a second, "
            f"{lighter.failure}"
        )
    reason = failed.failure if failed else "the link is full"
    return Capacity(best.rate_pps, best.result, reason, trials, bench.warnings)


def _rounded(rate: float) -> float:
    return float(f"{rate:.8g}")


class _Bench:
    """Runs one stream at a given rate, and judges it."""

    def __init__(self, scenario: Scenario, stream: str | None, bounds: dict[str, float]) -> None:
        scenario.check()
        names = Host(scenario).names("traffic")
        if not names or (stream not in names and (stream or len(names) > 1)):
            raise InputError(
                f"{scenario.source}: name the stream to search with --stream; "
                f"it has {', '.join(names) or 'none'}"
            )
        self.warnings: list[str] = []
        self.seconds = scenario.quantity("duration").number or 0.0
        self._name = stream or names[0]
        self._key = f"traffic.{stream}." if len(names) > 1 else "traffic."
        self._bounds = bounds
        pattern = scenario.comparable(f"{self._key}pattern")
        if pattern in ("pcap", "array", "injected"):
            raise InputError(f"{scenario.source}: traffic.pattern {pattern} has no rate to search")
        self._closed = pattern == "closed_loop"
        if self._closed:
            self.warnings.append("a closed loop has no rate, so arrivals are Poisson here")
            scenario = scenario.with_({f"{self._key}pattern": "poisson"})
        self._scenario = scenario.with_({f"{self._key}count": 0})

    @functools.cached_property
    def own_rate(self) -> float:
        """What the stream offers as the scenario has it; zero for a closed loop."""
        return 0.0 if self._closed else float(self._figures(run(self._scenario))["offered_pps"])

    def trial(self, rate: float | str) -> Trial:
        scenario = self._scenario.with_({f"{self._key}rate": rate})
        result = run(scenario)
        figures = self._figures(result)
        failure = self._broken_limit(figures)
        if not failure and self._falls_behind(figures):
            longer = self._figures(run(scenario.with_({"duration": _LONGER * self.seconds})))
            before, after = (each["latency_us.mean"] or 0 for each in (figures, longer))
            if self._falls_behind(longer) and after > _LATENCY_GROWTH * before:
                failure = "a queue keeps growing"
            elif longer[LOSS] > self._bounds[LOSS]:
                failure = f"loss is {longer[LOSS]:.3g}% in a longer run"
        return Trial(
            figures["offered_pps"] if isinstance(rate, str) else rate, failure, figures, result
        )

    def _figures(self, result: Result) -> dict[str, Any]:
        flat, own = result.flat(), f"streams.{self._name}."
        return flat | {key.removeprefix(own): v for key, v in flat.items() if key.startswith(own)}

    def _broken_limit(self, figures: Mapping[str, Any]) -> str:
        if not figures[RATE]:
            return "nothing is delivered"
        for key, bound in self._bounds.items():
            if figures.get(key) is None:
                raise InputError(f"{self._scenario.source}: its runs have no figure {key}")
            if figures[key] > bound:
                unit = "%" if key.endswith("_pct") else " us" if "_us" in key else ""
                digits = ",.0f" if figures[key] >= 1000 else ".4g"
                return f"{short_name(key)} is {figures[key]:{digits}}{unit}"
        return ""

    def _falls_behind(self, figures: Mapping[str, Any]) -> bool:
        shortfall: float = 100 * (1 - figures[RATE] / figures["offered_pps"])
        return shortfall > self._bounds[LOSS] + _DOUBTFUL_SHORTFALL_PCT
