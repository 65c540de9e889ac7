"""Reads and changes how long a scenario runs, for the searches that try it at other lengths."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from nicsim.core.auto_duration import DURATION, is_automatic, with_duration
from nicsim.core.result import Result
from nicsim.core.scenario import Scenario

_LEAST_S, _MOST_S = 1e-9, 86400.0
_COUNT = re.compile(
    r"(streams\.[^.]+\.)?(counters\.|drops\.|packets\.(?!in_flight)|tcp_segments_lost)"
)
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)


def measured_s(scenario: Scenario) -> float:
    """The scenario's duration, which must not be automatic."""
    seconds = scenario.quantity("duration").number
    assert seconds is not None
    return seconds


def planned_s(scenario: Scenario) -> float:
    """How long a run must be to see the scenario's events, and its stalls and other cycles."""
    return scenario._native.planned_s()


def usual_s() -> float:
    """The default duration."""
    return measured_s(Scenario.parse(""))


def needed_s(scenario: Scenario, simulate: Callable[[Scenario], Result]) -> float:
    """The duration for a search's trials. Chance would decide between runs of different lengths.

    An automatic one ends early in an overload, which other settings may mend, so it has a floor.
    """
    if not is_automatic(scenario):
        return measured_s(scenario)
    seconds: float = simulate(scenario)[DURATION]
    return max(seconds, usual_s())


def lasting(scenario: Scenario, seconds: float) -> Scenario:
    """With that duration, or the nearest that is allowed."""
    return with_duration(scenario, min(max(round(seconds, 9), _LEAST_S), _MOST_S))


def shortened(scenario: Scenario, share: float, least_warmup_s: float = 0) -> Scenario:
    """With that share of its duration and of its warm-up, unless it finds its own length."""
    if share == 1 or is_automatic(scenario):
        return scenario
    warmup = scenario.quantity("warmup").number or 0.0
    warmup = min(warmup, max(round(share * warmup, 9), least_warmup_s))
    return lasting(scenario, share * measured_s(scenario)).with_({"warmup": warmup})


def at_own_length(figures: Mapping[str, Any], scenario: Scenario, ran_s: float) -> dict[str, Any]:
    """Of a run that measured so long, with each count scaled to the scenario's own duration."""
    warmup = scenario.quantity("warmup").number or 0.0
    scale = (warmup + measured_s(scenario)) / (warmup + ran_s)
    return {key: value * scale if _COUNT.match(key) else value for key, value in figures.items()}


def shares(messages: float, fewest: float) -> Iterator[float]:
    """The shares of a run of so many messages that still have the fewest, the shortest first."""
    return (share for share in _SHARES if share * messages >= fewest)
