"""A run that its caller steps, watches and changes."""

from collections.abc import Mapping

from nicsim._core import InputError
from nicsim._core import Simulation as NativeSimulation
from nicsim.core.durations import PS_PER_S, picoseconds
from nicsim.core.result import Result, result_of
from nicsim.core.sample import Sample
from nicsim.core.scenario import PathOrName, Scenario, as_scenario


class Simulation:
    """A scenario at time zero, where its warm-up begins. Use it from one thread at a time.

    Stepping and sampling change nothing: without `set`, the result is that of `nicsim.run`.
    """

    def __init__(self, scenario: Scenario | PathOrName) -> None:
        self._scenario = as_scenario(scenario)  # Keeps its policies alive.
        self._native = NativeSimulation(self._scenario._native)
        self._keep_gil = self._scenario._calls_python()

    @property
    def time_s(self) -> float:
        """How far it has come, with the warm-up."""
        return self._native.now_ps() / PS_PER_S

    @property
    def done(self) -> bool:
        """Whether the warm-up and the duration have passed. "auto" finds its end on the way."""
        return self._native.now_ps() >= self._native.end_ps()

    def advance(self, by: str) -> None:
        """Simulates a time such as `"5ms"`, or what is left of the run if that is less."""
        step_ps = picoseconds(by, "advance")
        if step_ps and self.done:
            raise InputError(
                f"advance: the run ended at {self.time_s:g} s; give the scenario a longer duration"
            )
        until_ps = min(self._native.now_ps() + step_ps, self._native.end_ps())
        self._native.advance_to(until_ps, self._keep_gil)

    def sample(self) -> Result:
        """A result's figures since the last sample, with `queues`, `sockets` and `buckets`."""
        return Sample(self._native.sample())

    def set(self, settings: Mapping[str, object]) -> None:
        """Changes dotted keys now, at a live host's cost. If one is refused, none changes."""
        if not isinstance(settings, Mapping):
            raise InputError('set: give a dict, such as {"nic.rx_usecs": 50}')
        self._native.set(dict(settings))

    def result(self) -> Result:
        """Runs to the end, and gives the figures of all the measured time."""
        self._native.advance_to(self._native.end_ps(), self._keep_gil)
        return result_of(self._scenario, self._native.result())

    def __repr__(self) -> str:
        return f"<Simulation of {self._scenario.source!r} at {self.time_s:g} s>"
