"""Runs one stream at an offered rate, and judges the run against limits."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from nicsim._core import InputError
from nicsim.core.result import Result, run
from nicsim.core.scenario import Scenario
from nicsim.running.lengths import at_own_length, lasting, measured_s, needed_s
from nicsim.running.watching import WatchedRun
from nicsim.tuning.confirmation import LONGER, confirming_s
from nicsim.tuning.figures import GROWTH, LOSS, RATE, SLOWER
from nicsim.tuning.host import Host
from nicsim.tuning.passing import GROWING, breach

LINE, OWN = "line", "own"

_FEW_MESSAGES = 2000
_MOST_PAUSED = 3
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
    final: bool = False
    """Whether a run of the scenario's whole duration must fail too."""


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
        self.seconds = measured_s(scenario)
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
        self._host = Host(self._scenario)
        self._paused: dict[float | str, WatchedRun] = {}

    def trial(
        self, rate: float | str, short_s: float | None = None
    ) -> tuple[Trial, Failure | None]:
        """A run of the scenario's duration, or a short one. It stops once it is sure to fail."""
        scenario = self._at(rate)
        watched = WatchedRun(lasting(scenario, short_s) if short_s else scenario)
        trial, failure = self._judged(watched, rate, short_s or self.seconds)
        if not short_s and not failure:
            self._paused = dict([*self._paused.items(), (rate, watched)][-_MOST_PAUSED:])
        return trial, failure

    def at_own_rate(self) -> tuple[Trial, Failure | None] | None:
        """The stream as the scenario has it. A closed loop has no rate."""
        return None if self._closed else self.trial(OWN)

    def at_length(
        self, trial: Trial, rate: float | str, resolution: float
    ) -> tuple[Trial, Failure | None]:
        """A trial carried on, for long enough for buffers to fill and for queues to settle."""
        seconds = confirming_s(self._host, trial.rate_pps, resolution)
        watched = self._paused.pop(rate, None) or WatchedRun(self._at(rate))
        longer, failure = self._judged(watched, rate, seconds)
        if not failure and self._tcp_behind(longer, seconds) > _SLIGHTLY_BEHIND:
            # A steady backlog is a smaller share of a longer run, and an overload is not.
            longer, failure = self._judged(watched, rate, _AGAIN * seconds)
            if not failure and self._tcp_behind(longer, _AGAIN * seconds) > _FAR_BEHIND:
                failure = Failure(LOSS, "TCP falls behind", final=True)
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

    def automatic_s(self, rate_pps: float, precision: str) -> float:
        """How long a run at that rate takes to reach the precision."""
        return needed_s(self._at(rate_pps).with_({"duration": "auto", "precision": precision}), run)

    def _at(self, rate: float | str) -> Scenario:
        return self._scenario if rate == OWN else self._scenario.with_({f"{self._key}rate": rate})

    def _judged(
        self, watched: WatchedRun, rate: float | str, seconds: float
    ) -> tuple[Trial, Failure | None]:
        horizon = max(seconds, self.seconds)

        def is_decided(result: Result, so_far: float) -> bool:
            figures = self._figures(result)
            telling = figures["offered_pps"] * so_far >= _FEW_MESSAGES
            return telling and self._must_fail(figures, so_far / horizon)

        result, ran_s = watched.until(seconds, is_decided)
        figures = at_own_length(self._figures(result), self._scenario, ran_s)
        if failure := self._failure(figures, result):
            failure = failure._replace(final=ran_s == horizon or is_decided(result, ran_s))
        offered = _due_pps(figures) if isinstance(rate, str) else rate
        return Trial(offered, failure.text if failure else "", figures, result), failure

    def _must_fail(self, figures: Mapping[str, Any], share: float) -> bool:
        """Whether that share of a run has lost or delayed more messages than all of it may."""
        if share * figures[LOSS] > _NEAR * self._bounds[LOSS]:
            return True
        return any(
            (figures[key] or 0) > bound and share * slower >= _NEAR * SLOWER[limited]
            for limited, bound in self._bounds.items()
            if limited in SLOWER and (figures[limited] or 0) > bound
            for key, slower in SLOWER.items()
        )

    def _tcp_behind(self, trial: Trial, seconds: float) -> float:
        """TCP answers an overload with stalls, which lose nothing and can hide its trend."""
        if GROWTH in self._bounds or not self._host.uses_tcp():
            return 0
        figures = trial.figures
        round_trip_s = 2 * (self._scenario.quantity("link.delay").number or 0)
        ended: float = figures[RATE] / figures["offered_pps"] + figures[LOSS] / 100
        return 1 - ended - round_trip_s / seconds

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
        alone = self._scenario.with_({f"{self._key}count": 1})
        without = run(lasting(alone, LONGER * self.seconds)).flat()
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
