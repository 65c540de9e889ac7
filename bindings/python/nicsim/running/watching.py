"""A run that can stop once its outcome is known, or go on past its end."""

from collections.abc import Callable

from nicsim.core.durations import PS_PER_S
from nicsim.core.result import Result, result_of
from nicsim.core.scenario import Scenario
from nicsim.core.simulation import Simulation

# Each look comes this much later than the last, so a run overshoots by a fifth at most.
_LOOKS, _LATER = 32, 1.2


class WatchedRun:
    """At the scenario's own end, its result is that of `run`."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._native = Simulation(scenario)._native
        self._start_ps = round((scenario.quantity("warmup").number or 0) * PS_PER_S)

    def until(
        self, seconds: float, is_decided: Callable[[Result, float], bool]
    ) -> tuple[Result, float]:
        """Goes on to that much measured time, unless the figures after fewer seconds decide it.

        Gives the figures of all the measured time so far, and its length.
        """
        for look in range(_LOOKS, 0, -1):
            so_far = seconds / _LATER**look
            if self._advance(so_far) and is_decided(result := self._result(), so_far):
                return result, so_far
        self._advance(seconds)
        return self._result(), seconds

    def _advance(self, seconds: float) -> bool:
        until_ps = self._start_ps + round(seconds * PS_PER_S)
        if ahead := until_ps > max(self._native.now_ps(), self._start_ps):
            self._native.advance_to(until_ps, self._scenario._calls_python())
        return ahead

    def _result(self) -> Result:
        return result_of(self._scenario, self._native.result())
