"""The scenarios of a fit, each with its rows, and which keys are theirs and not the machine's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nicsim._core import InputError
from nicsim.core.scenario import Scenario
from nicsim_calibration.fit.measurements import Measurements

# The app, its load and what it leaves in the cache; the client, and the network between.
_NOT_OF_THE_MACHINE = ("app.", "traffic.", "costs.cache_miss", "peer.", "path.", "link.delay")


@dataclass(frozen=True)
class Workload:
    """One scenario that was measured on the machine."""

    scenario: Scenario
    measurements: Measurements
    weights: Mapping[str, float]
    """By figure, where not 1."""

    @property
    def sources(self) -> list[str]:
        """The files that it was read from."""
        return [self.scenario.source, *self.measurements.sources]


def is_of_workload(key: str) -> bool:
    """Whether a key without a scope says nothing about the machine."""
    return key.startswith(_NOT_OF_THE_MACHINE)


def split_scope(key: str) -> tuple[str, str]:
    """`variants.NAME`, `workloads.NAME` or nothing, and the key within that."""
    first, *rest = key.split(".", 2)
    scoped = first.lower() in ("variants", "workloads") and len(rest) == 2
    return (f"{first.lower()}.{rest[0]}", rest[1]) if scoped else ("", key)


def scope_of(scenario: Scenario) -> str:
    """Where a profile keeps this scenario's own values. Empty if it has no workload."""
    name = scenario.value("workload")
    return f"workloads.{name}" if name else ""


def scoped(scenario: Scenario, key: str) -> str:
    """The key as a profile holds it for this scenario."""
    scope = scope_of(scenario)
    return f"{scope}.{key}" if scope and is_of_workload(key) else key


def applies(scenario: Scenario, key: str) -> bool:
    """False for a key of another workload."""
    scope, _ = split_scope(key)
    return not scope.startswith("workloads.") or scope.lower() == scope_of(scenario).lower()


def owner(scenarios: Sequence[Scenario], key: str) -> Scenario:
    """The first scenario that a key applies to."""
    for scenario in scenarios:
        if applies(scenario, key):
            return scenario
    names = ", ".join(each.value("workload") for each in scenarios)
    raise InputError(f"{key}: no scenario of this fit has that workload; they have {names}")


def refuse_namesakes(scenarios: Sequence[Scenario]) -> None:
    """Scenarios may share a workload on purpose, but not by the chance of their files' names."""
    seen: dict[str, Scenario] = {}
    for scenario in scenarios:
        name = scenario.value("workload")
        first = seen.setdefault(name.lower(), scenario)
        stems = {Path(each.source).stem for each in (first, scenario)}
        if first.source != scenario.source and stems == {name}:
            raise InputError(
                f"{first.source} and {scenario.source} would share one app and one client, since "
                f'both are called {name}; give each a name of its own with workload = "NAME"'
            )
