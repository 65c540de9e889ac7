"""Maps the points that a search tries to the values of a profile."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nicsim.core.scenario import Quantity, Scenario, Setting, parameters
from nicsim_calibration.fit import quantities
from nicsim_calibration.fit.groups import RATED_HZ, physical_range
from nicsim_calibration.fit.quantities import Part
from nicsim_calibration.fit.targets import Target, parse
from nicsim_calibration.fit.workloads import owner, split_scope
from nicsim_calibration.numerics.loss import Vector

_DEFAULT_WITHIN = 2.0
_WIDEST = math.log(10_000)


class Space:
    """One axis for each target or group of tied ones: the logarithm of a factor on its prior."""

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        targets: Sequence[Target],
        stored: Mapping[str, Setting],
    ) -> None:
        """`stored` holds the priors of an earlier fit, which count in place of its results."""
        first = scenarios[0]
        self._clock_hz = first.quantity("cpu.clock").number or 1.0
        self._scale = first.quantity("costs.scale").number or 1.0
        unfitted = {setting.key: setting for setting in first.profile_settings()} | dict(stored)
        self.priors: dict[str, Setting] = {}
        self._centres: dict[str, Quantity] = {}
        self._ranges: dict[str, tuple[float, float]] = {}
        # A scoped key's prior may be that of the plain key, so plain keys go first.
        for key in sorted({target.key for target in targets}, key=split_scope):
            scenario = owner(scenarios, key)
            own = [target for target in targets if target.key == key]
            self.priors[key] = _prior(scenario, own, unfitted | self.priors)
            self._centres[key] = parse(scenario, key, self.priors[key].value)
        for target in targets:
            if ends := physical_range(split_scope(target.key)[1]):
                self._ranges[target.key] = self._range(target, first, ends)

        groups: dict[tuple[bool, str], list[Target]] = {}
        for target in targets:
            groups.setdefault((bool(target.tie), target.tie or target.name), []).append(target)
        self.axes = list(groups.values())
        self.spread = np.array([_spread(axis) for axis in self.axes])
        self.lower, self.upper = np.array([self._limits(axis) for axis in self.axes]).T
        self._written = {key: quantities.written(each) for key, each in self._centres.items()}

    def values(self, point: Vector) -> dict[str, Any]:
        """The profile's values at a point, rounded as they will be written."""
        scaled = dict(self._centres)
        for axis, position in zip(self.axes, point, strict=True):
            for target in axis:
                if position:
                    factor = math.exp(position)
                    scaled[target.key] = quantities.scaled(scaled[target.key], target.part, factor)
        # The axes' limits cannot see a cost's other part, or a scale that is fitted too.
        for key, (least, most) in self._ranges.items():
            if (size := self._rated(key, scaled)) and not least <= size <= most:
                factor = min(max(size, least), most) / size
                scaled[key] = quantities.scaled(scaled[key], Part.WHOLE, factor)
        return {
            key: self._written[key] if each is self._centres[key] else quantities.written(each)
            for key, each in scaled.items()
        }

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
                    f'the scenario: [fit] "{target.written}" = {{ prior = ... }}'
                )
            least, most = centre.range or (0.0, math.inf)
            if target.min:
                least = max(least, self._size(target.min, target))
            if target.max:
                most = min(most, self._size(target.max, target))
            if least > 0:
                lower = max(lower, math.log(least / size))
            upper = min(upper, math.log(most / size) if most > 0 else -math.inf)
            if target.key in self._ranges and not target.part:
                least, most = self._ranges[target.key]
                rated = self._rated(target.key, self._centres)
                lower = max(lower, math.log(least / rated)) if least else lower
                upper = min(upper, math.log(most / rated))
            if lower >= upper:
                tied = f" of the group '{target.tie}'" if target.tie else ""
                raise target.refusal(f"the limits{tied} leave no room; min must be below max")
        return lower, upper

    def _range(
        self, target: Target, scenario: Scenario, ends: Sequence[Any]
    ) -> tuple[float, float]:
        """The physical range. It gives way to the user's own limits, and reaches the prior."""
        least, most = (
            quantities.size(parse(scenario, target.key, end), Part.WHOLE, RATED_HZ) for end in ends
        )
        prior = self._rated(target.key, self._centres)
        return 0.0 if target.min else min(least, prior), math.inf if target.max else max(
            most, prior
        )

    def _rated(self, key: str, values: Mapping[str, Quantity]) -> float:
        """A value as its physical range counts it."""
        size = quantities.size(values[key], Part.WHOLE, RATED_HZ)
        if values[key].kind != "cost":
            return size
        scale = values["costs.scale"].number if "costs.scale" in values else self._scale
        return size * (scale or 1.0)

    def _size(self, quantity: Quantity, target: Target) -> float:
        return quantities.size(quantity, target.part, self._clock_hz)


def _prior(scenario: Scenario, targets: Sequence[Target], known: Mapping[str, Setting]) -> Setting:
    """The centre for one key, whose targets are the whole of it or its parts."""
    key = targets[0].key
    _, plain = split_scope(key)
    setting = known.get(key) or known.get(plain) or _default(scenario, plain)
    original = centre = parse(scenario, key, setting.value)
    for target in targets:
        if target.prior:
            centre = quantities.with_part(centre, target.part, target.prior)
    if centre.kind == "cost" and not centre.terms:  # It is automatic, and _limits says so.
        return setting._replace(key=key)
    value = quantities.written(centre)
    if (original.kind != "cost" or original.terms) and value == quantities.written(original):
        return setting._replace(key=key, value=value)
    return Setting(key, value, "assumed", "")


def _default(scenario: Scenario, key: str) -> Setting:
    """For a key that the profile does not set. One of a named NIC or of the peer has no default."""
    defaults = {parameter.key: parameter.default for parameter in parameters()}
    return Setting(key, defaults[key] if key in defaults else scenario.value(key), "assumed", "")


def _spread(axis: Sequence[Target]) -> float:
    """A tied group is held by the narrowest prior that any member states."""
    return math.log(min((t.within for t in axis if t.within), default=_DEFAULT_WITHIN))
