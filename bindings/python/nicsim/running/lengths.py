"""Reads and changes how long a scenario runs, for the searches that try it at other lengths."""

from collections.abc import Iterator

from nicsim.core.scenario import Scenario

_LEAST_S, _MOST_S = 1e-9, 86400.0
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)


def measured_s(scenario: Scenario) -> float:
    """The scenario's duration. No search reads it in any other way."""
    return scenario.quantity("duration").number or 0.0


def lasting(scenario: Scenario, seconds: float) -> Scenario:
    """With that duration, or the nearest that is allowed."""
    return scenario.with_({"duration": min(max(round(seconds, 9), _LEAST_S), _MOST_S)})


def shortened(scenario: Scenario, share: float, least_warmup_s: float = 0) -> Scenario:
    """With that share of its duration and of its warm-up."""
    if share == 1:
        return scenario
    warmup = scenario.quantity("warmup").number or 0.0
    warmup = min(warmup, max(round(share * warmup, 9), least_warmup_s))
    return lasting(scenario, share * measured_s(scenario)).with_({"warmup": warmup})


def shares(messages: float, fewest: float) -> Iterator[float]:
    """The shares of a run of so many messages that still have the fewest, the shortest first."""
    return (share for share in _SHARES if share * messages >= fewest)
