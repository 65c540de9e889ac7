"""Maps the points that a search tries to the values of a profile."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nicsim.core.scenario import Quantity, Scenario, Setting, parameters
from nicsim_calibration.fit import quantities
from nicsim_calibration.fit.profile_file import split_variant
from nicsim_calibration.fit.targets import Target, parse
from nicsim_calibration.numerics.loss import Vector

_DEFAULT_WITHIN = 2.0
_WIDEST = math.log(10_000)


class Space:
    """One axis for each target or group of tied ones: the logarithm of a factor on its prior."""

    def __init__(
        self, scenario: Scenario, targets: Sequence[Target], stored: Mapping[str, Setting]
    ) -> None:
        """`stored` holds the priors of an earlier fit, which count in place of its results."""
        self._clock_hz = scenario.quantity("cpu.clock").number or 1.0
        unfitted = {setting.key: setting for setting in scenario.profile_settings()} | dict(stored)
        self.priors: dict[str, Setting] = {}
        # A variant's prior may be that of the plain key, so plain keys go first.
        for key in sorted({target.key for target in targets}, key=split_variant):
            own = [target for target in targets if target.key == key]
            self.priors[key] = _prior(scenario, own, unfitted | self.priors)
        self._centres = {key: parse(scenario, key, p.value) for key, p in self.priors.items()}

        groups: dict[tuple[bool, str], list[Target]] = {}
        for target in targets:
            groups.setdefault((bool(target.tie), target.tie or target.name), []).append(target)
        self.axes = list(groups.values())
        self.spread = np.array([_spread(axis) for axis in self.axes])
        self.lower, self.upper = np.array([self._limits(axis) for axis in self.axes]).T

    def values(self, point: Vector) -> dict[str, Any]:
        """The profile's values at a point, rounded as they will be written."""
        scaled = dict(self._centres)
        for axis, position in zip(self.axes, point, strict=True):
            for target in axis:
                factor = math.exp(position)
                scaled[target.key] = quantities.scaled(scaled[target.key], target.part, factor)
        return {key: quantities.written(quantity) for key, quantity in scaled.items()}

    def start(self, axis: int | None = None, step: float = 0.0) -> Vector:
        """The allowed point nearest the priors, moved along one axis if that is given."""
        point = np.clip(np.zeros(len(self.axes)), self.lower, self.upper)
        if axis is not None:
            point[axis] += step
        return np.asarray(np.clip(point, self.lower, self.upper))

    def _limits(self, axis: Sequence[Target]) -> tuple[float, float]:
        lower, upper = -_WIDEST, _WIDEST
        for target in axis:
            centre = self._centres[target.key]
            size = self._size(centre, target)
            if size <= 0:
                raise target.refusal(
                    "its prior is zero or automatic, which no factor can change; give it one in "
                    f'the scenario: [fit] "{target.name}" = {{ prior = ... }}'
                )
            least, most = centre.range or (0.0, math.inf)
            if target.min:
                least = max(least, self._size(target.min, target))
            if target.max:
                most = min(most, self._size(target.max, target))
            if least > 0:
                lower = max(lower, math.log(least / size))
            upper = min(upper, math.log(most / size) if most > 0 else -math.inf)
            if lower >= upper:
                tied = f" of the group '{target.tie}'" if target.tie else ""
                raise target.refusal(f"the limits{tied} leave no room; min must be below max")
        return lower, upper

    def _size(self, quantity: Quantity, target: Target) -> float:
        return quantities.size(quantity, target.part, self._clock_hz)


def _prior(scenario: Scenario, targets: Sequence[Target], known: Mapping[str, Setting]) -> Setting:
    """The centre for one key, whose targets are the whole of it or its parts."""
    key = targets[0].key
    _, plain = split_variant(key)
    setting = known.get(key) or known.get(plain) or _default(scenario, plain)
    original = centre = parse(scenario, key, setting.value)
    for target in targets:
        if target.prior:
            centre = quantities.with_part(centre, target.part, target.prior)
    value = quantities.written(centre)
    if value == quantities.written(original):
        return setting._replace(key=key, value=value)
    return Setting(key, value, "assumed", "")


def _default(scenario: Scenario, key: str) -> Setting:
    """For a key that the profile does not set. One of a named NIC or of the peer has no default."""
    defaults = {parameter.key: parameter.default for parameter in parameters()}
    return Setting(key, defaults[key] if key in defaults else scenario.value(key), "assumed", "")


def _spread(axis: Sequence[Target]) -> float:
    """A tied group is held by the narrowest prior that any member states."""
    return math.log(min((t.within for t in axis if t.within), default=_DEFAULT_WITHIN))
