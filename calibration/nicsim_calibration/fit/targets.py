"""Reads what to fit: the keys, their priors and their limits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from nicsim._core import InputError
from nicsim.core.arguments import texts
from nicsim.core.scenario import Quantity, Scenario
from nicsim.files.wording import suggestion
from nicsim_calibration.fit.quantities import SCALABLE_KINDS, Part
from nicsim_calibration.fit.settings import is_setting
from nicsim_calibration.fit.workloads import applies, owner, scoped, split_scope

FitRequest: TypeAlias = str | Sequence[str] | Mapping[str, Mapping[str, Any]]
"""Keys to fit, alone or with the options that the scenario's `[fit]` table takes."""

MACHINE = "machine"
"""In place of a key: every group of the machine's keys that the rows feel."""

_OPTIONS = ("prior", "within", "min", "max", "tie")


@dataclass(frozen=True)
class Target:
    """One key to fit, or one part of a cost."""

    key: str
    part: Part = Part.WHOLE
    source: str = "fit"
    prior: Quantity | None = None
    within: float | None = None
    min: Quantity | None = None
    max: Quantity | None = None
    tie: str = ""

    @property
    def name(self) -> str:
        """As the user writes it: `costs.irq.cycles`."""
        return f"{self.key}.{self.part}" if self.part else self.key

    @property
    def written(self) -> str:
        """Its name in its scenario's `[fit]` table."""
        return split_scope(self.name)[1] if self.key.startswith("workloads.") else self.name

    def label(self, scenarios: Sequence[Scenario]) -> str:
        """Its name, with its workload only if the fit has several."""
        return self.written if len(scenarios) == 1 else self.name

    def refusal(self, reason: str) -> InputError:
        """The error that says why this cannot be fitted."""
        return InputError(f"{self.source}: cannot fit {self.written}: {reason}")


def requested_targets(scenarios: Sequence[Scenario], fit: FitRequest) -> list[Target]:
    """Those of `fit`, or else of the scenarios' `[fit]` tables. Without any, the fit chooses."""
    table = _of_each(
        scenarios,
        lambda scenario: [
            _target(scenario, name, options, f"{scenario.source} [fit]")
            for name, options in scenario.fit_options.items()
            if not is_setting(name)
        ],
    )
    named = fit if isinstance(fit, Mapping) else {name: {} for name in texts(fit)}
    source = "fit" if isinstance(fit, Mapping) else "--fit"
    for name in named:
        owner(scenarios, name)
    asked = _of_each(
        scenarios,
        lambda scenario: [
            _target(scenario, name, options, source)
            for name, options in named.items()
            if applies(scenario, name)
        ],
    )
    if not isinstance(fit, Mapping):
        described = {target.name: target for target in table}
        asked = [described.get(target.name, target) for target in asked]

    targets = asked or table
    for index, target in enumerate(targets):
        for other in targets[:index]:
            if other.key == target.key and {other.part, target.part} != {Part.CYCLES, Part.TIME}:
                raise target.refusal(f"{other.written} is already being fitted")
    return targets


def _of_each(
    scenarios: Sequence[Scenario], read: Callable[[Scenario], list[Target]]
) -> list[Target]:
    """A key that several scenarios name has the options of the first."""
    targets: list[Target] = []
    for scenario in scenarios:
        taken = {target.key for target in targets}
        targets += [target for target in read(scenario) if target.key not in taken]
    return targets


def parse(scenario: Scenario, key: str, value: object, source: str = "fit") -> Quantity:
    """A value in the syntax of a key, as numbers."""
    _, plain = split_scope(key)
    return scenario.with_({plain: value}, source).quantity(plain)


def _target(scenario: Scenario, name: str, options: Mapping[str, Any], source: str) -> Target:
    if name.lower() == MACHINE:
        if options:
            raise InputError(f"{source}: {MACHINE} takes no options; give them to single keys")
        return Target(MACHINE, source=source)
    key, part = _key_and_part(scenario, name, source)
    target = Target(key, part, source)
    kind = scenario.quantity(split_scope(key)[1]).kind
    if kind not in SCALABLE_KINDS:
        raise target.refusal(
            f"it is a {kind}; a fit scales a cost, duration, number, count, size, bit rate or "
            "frequency"
        )
    if part and kind != "cost":
        raise target.refusal(f"only a cost has parts, and {key} is a {kind}")
    for option in options:
        if option not in _OPTIONS:
            raise target.refusal(
                f"unknown option '{option}'; allowed: {', '.join(_OPTIONS)}"
                + suggestion(option, _OPTIONS)
            )
    within, tie = options.get("within"), options.get("tie", "")
    if within is not None and not (isinstance(within, int | float) and 1 < within < math.inf):
        raise target.refusal(f"within = {within!r}; allowed: a factor above 1, such as 1.5")
    if not isinstance(tie, str):
        raise target.refusal(f"tie = {tie!r}; allowed: the name of a group, in quotes")
    prior, low, high = (
        parse(scenario, key, options[option], f"{source} {option}") if option in options else None
        for option in ("prior", "min", "max")
    )
    return Target(key, part, source, prior, within, low, high, tie)


def _key_and_part(scenario: Scenario, name: str, source: str) -> tuple[str, Part]:
    stem, _, last = split_scope(name)[1].rpartition(".")
    part = Part(last.lower()) if "." in stem and last.lower() in tuple(Part) else Part.WHOLE
    try:
        key = scenario.canonical_key(name.rpartition(".")[0] if part else name)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return scoped(scenario, key), part
