"""Runs one stream at an offered rate, and judges the run against limits."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from nicsim._core import InputError
from nicsim.core.result import Result, run
from nicsim.core.scenario import Scenario
from nicsim.tuning.figures import GROWTH, LOSS, RATE
from nicsim.tuning.host import Host
from nicsim.tuning.passing import GROWING, breach

LINE = "line"

# A slight overload of random arrivals shows only among many messages.
_LONGER, _LONGEST, _MANY_MESSAGES = 10, 100, 20_000
_FEW_MESSAGES = 2000
_GLIMPSE = 1 / 8
_NEAR = 1.25
_SLIGHTLY_BEHIND, _FAR_BEHIND, _AGAIN = 0.01, 0.03, 5


class Trial(NamedTuple):
    """One offered rate."""

    rate_pps: float
    failure: str
    """Why it fails, or empty."""
    figures: dict[str, Any]
    """Of the stream whose rate is searched."""
    result: Result


class Failure(NamedTuple):
    """Why a run fails."""

    key: str
    text: str
    near: bool = False
    """Whether it only just does."""


def _require_steady(scenario: Scenario, prefix: str) -> None:
    """A load that changes by itself would not be the one that a trial reports."""
    changes = [key for key in scenario._native.event_keys() if key.startswith("traffic.")]
    changes += [
        prefix + leaf
        for leaf in ("stop", "ramp", "off_time")
        if scenario.quantity(prefix + leaf).number
    ]
    if changes:
        raise InputError(
            f"{scenario.source}: {changes[0]} changes the load during a run, and a search needs "
            "it steady; leave it out, or use sweep"
        )


class Judge:
    """The scenario with one stream's rate left open, and the limits on that stream."""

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
        self._others = [name for name in names if name != self._name]
        self._key = f"traffic.{stream}." if self._others else "traffic."
        self._bounds = bounds
        pattern = scenario.comparable(f"{self._key}pattern")
        if pattern in ("pcap", "array", "injected"):
            raise InputError(f"{scenario.source}: traffic.pattern {pattern} has no rate to search")
        _require_steady(scenario, self._key)
        self._closed = pattern == "closed_loop"
        self._random = self._closed or pattern == "poisson"
        if self._closed:
            self.warnings.append("a closed loop has no rate, so arrivals are Poisson here")
            scenario = scenario.with_({f"{self._key}pattern": "poisson"})
        self._scenario = scenario.with_({f"{self._key}count": 0})
        start, warmup = (scenario.quantity(key).number for key in (f"{self._key}start", "warmup"))
        if (start or 0) > (warmup or 0):
            self.warnings.append("the stream starts with the warm-up here, so that it is steady")
            self._scenario = self._scenario.with_({f"{self._key}start": 0})

    def own_rate(self) -> float:
        """What the stream offers as the scenario has it; zero for a closed loop."""
        return 0.0 if self._closed else _due_pps(self._figures(run(self._scenario)))

    def trial(self, rate: float | str, share: float = 1) -> tuple[Trial, Failure | None]:
        """A run of that share of the scenario's duration."""
        settings = {f"{self._key}rate": rate}
        if share != 1:
            duration = self._scenario.quantity("duration")
            least, most = duration.range or (0, self.seconds)
            settings["duration"] = min(max(round(share * self.seconds, 9), least), most)
        result = run(self._scenario.with_(settings))
        figures = self._figures(result)
        failure = self._failure(figures, result)
        offered = _due_pps(figures) if isinstance(rate, str) else rate
        return Trial(offered, failure.text if failure else "", figures, result), failure

    def glimpse(self, rate: float | str) -> tuple[Trial, Failure | None]:
        """As `trial`, but ends early if the run's start loses more than all of it may."""
        trial, failure = self.trial(rate, _GLIMPSE)
        figures, allowed = trial.figures, self._bounds[LOSS] * trial.rate_pps
        if failure and _GLIMPSE * figures[LOSS] * figures["offered_pps"] > _NEAR * allowed:
            return trial, failure
        return self.trial(rate)

    def at_length(self, trial: Trial, rate: float | str) -> tuple[Trial, Failure | None]:
        """A trial again, in a run long enough for buffers to fill and for queues to settle."""
        share = _MANY_MESSAGES / (trial.rate_pps * self.seconds)
        share = min(max(share, _LONGER), _LONGEST)
        longer, failure = self.trial(rate, share)
        if not failure and self._tcp_behind(longer, share) > _SLIGHTLY_BEHIND:
            # A steady backlog is a smaller share of a longer run, and an overload is not.
            longer, failure = self.trial(rate, _AGAIN * share)
            if not failure and self._tcp_behind(longer, _AGAIN * share) > _FAR_BEHIND:
                failure = Failure(LOSS, "TCP falls behind")
        if failure:
            return longer._replace(failure=f"{failure.text} in a longer run"), failure
        return longer if trial.failure else trial._replace(rate_pps=longer.rate_pps), None

    def doubt_length(self, trial: Trial) -> None:
        """Warns if chance decides how many messages a run at this rate has."""
        messages = trial.rate_pps * self.seconds
        if self._random and messages < _FEW_MESSAGES:
            enough_ms = math.ceil(1e3 * _FEW_MESSAGES / trial.rate_pps)
            self.warnings.append(
                f"a run at this rate has only {messages:,.0f} random arrivals, so its figures are "
                f"rough; set duration to {enough_ms}ms or more"
            )

    def _tcp_behind(self, trial: Trial, share: float) -> float:
        """TCP answers an overload with stalls, which lose nothing and can hide its trend."""
        if GROWTH in self._bounds or not Host(self._scenario).uses_tcp():
            return 0
        figures = trial.figures
        round_trip_s = 2 * (self._scenario.quantity("link.delay").number or 0)
        ended: float = figures[RATE] / figures["offered_pps"] + figures[LOSS] / 100
        return 1 - ended - round_trip_s / (share * self.seconds)

    def _figures(self, result: Result) -> dict[str, Any]:
        flat, own = result.flat(), f"streams.{self._name}."
        return flat | {key.removeprefix(own): v for key, v in flat.items() if key.startswith(own)}

    def _failure(self, figures: Mapping[str, Any], result: Result) -> Failure | None:
        if not figures[RATE] and not figures[LOSS]:
            return Failure(LOSS, "nothing is delivered")
        if failure := self._over(figures, LOSS):
            return failure
        whole = result.flat()
        for key, (most, text) in self._faults.items():
            if whole[key] > most:
                # Whether an overload shows as loss or as growth is only a matter of buffers.
                return Failure(LOSS, text)
        if not figures[RATE]:
            return Failure(LOSS, "nothing is delivered")
        return next(filter(None, (self._over(figures, key) for key in self._bounds)), None)

    def _over(self, figures: Mapping[str, Any], key: str) -> Failure | None:
        value, bound = figures.get(key), self._bounds[key]
        if value is None:
            raise InputError(f"{self._scenario.source}: its runs have no figure {key}")
        if value <= bound:
            return None
        near = value < (bound + 1 if key == LOSS else bound * _NEAR)
        return Failure(key, breach(key, value), near)

    @functools.cached_property
    def _faults(self) -> dict[str, tuple[float, str]]:
        """Any stream's fault counts, unless the others have it without the one that is searched."""
        growth = self._bounds.get(GROWTH, 0)
        faults = {GROWTH: (growth, GROWING)}
        if not self._others:
            return faults
        faults[f"streams.{self._name}.{GROWTH}"] = growth, GROWING
        for name in self._others:
            faults[f"streams.{name}.{GROWTH}"] = growth, f"{GROWING} in {name}"
        longer = {f"{self._key}count": 1, "duration": _LONGER * self.seconds}
        without = run(self._scenario.with_(longer)).flat()
        for key in [key for key, (most, _) in faults.items() if without[key] > most]:
            _, text = faults.pop(key)
            if key != GROWTH:
                self.warnings.append(f"even without {self._name}, {text}; no trial fails for that")
        return faults


def _due_pps(figures: Mapping[str, Any]) -> float:
    """A sender on the host offers only what it gets round to, and the rest is its backlog."""
    offered: float = figures["offered_pps"]
    ended = figures[RATE] + offered * figures[LOSS] / 100
    if 0 < figures[GROWTH] < 100 and offered < 1.01 * ended:
        return float(max(offered, ended / (1 - figures[GROWTH] / 100)))
    return offered
