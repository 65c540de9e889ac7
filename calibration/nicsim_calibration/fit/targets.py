"""Reads what to fit: the keys, their priors and their limits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from nicsim._core import InputError
from nicsim.core.arguments import texts
from nicsim.core.scenario import Quantity, Scenario
from nicsim.files.wording import suggestion
from nicsim_calibration.fit.profile_file import split_variant
from nicsim_calibration.fit.quantities import SCALABLE_KINDS, Part
from nicsim_calibration.fit.settings import is_setting

FitRequest: TypeAlias = str | Sequence[str] | Mapping[str, Mapping[str, Any]]
"""Keys to fit, alone or with the options that the scenario's `[fit]` table takes."""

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

    def refusal(self, reason: str) -> InputError:
        """The error that says why this cannot be fitted."""
        return InputError(f"{self.source}: cannot fit {self.name}: {reason}")


def requested_targets(scenario: Scenario, fit: FitRequest) -> list[Target]:
    """Those of `fit`, or else of the scenario's `[fit]` table. None means: screen the costs."""
    source = f"{scenario.source} [fit]"
    table = [
        _target(scenario, name, opts, source)
        for name, opts in scenario.fit_options.items()
        if not is_setting(name)
    ]
    if isinstance(fit, Mapping):
        asked = [_target(scenario, name, options, "fit") for name, options in fit.items()]
    else:
        described = {target.name: target for target in table}
        bare = [_target(scenario, name, {}, "--fit") for name in texts(fit)]
        asked = [described.get(target.name, target) for target in bare]

    targets = asked or table
    for index, target in enumerate(targets):
        for other in targets[:index]:
            if other.key == target.key and {other.part, target.part} != {Part.CYCLES, Part.TIME}:
                raise target.refusal(f"{other.name} is already being fitted")
    return targets


def cost_targets(scenario: Scenario) -> list[Target]:
    """Every cost of the profile that is above zero, variants' own included."""
    return [
        Target(key)
        for key, value, _, _ in sorted(scenario.profile_settings())
        if split_variant(key)[1].startswith("costs.")
        and any(term.cycles or term.seconds for term in parse(scenario, key, value).terms)
    ]


def parse(scenario: Scenario, key: str, value: object, source: str = "fit") -> Quantity:
    """A value in the syntax of a key, as numbers."""
    _, plain = split_variant(key)
    return scenario.with_({plain: value}, source).quantity(plain)


def _target(scenario: Scenario, name: str, options: Mapping[str, Any], source: str) -> Target:
    key, part = _key_and_part(scenario, name, source)
    target = Target(key, part, source)
    kind = scenario.quantity(split_variant(key)[1]).kind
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
    stem, _, last = split_variant(name)[1].rpartition(".")
    part = Part(last.lower()) if "." in stem and last.lower() in tuple(Part) else Part.WHOLE
    try:
        key = scenario.canonical_key(name.rpartition(".")[0] if part else name)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return key, part
