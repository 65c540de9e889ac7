"""What a fit minimises. Nothing here knows of the simulator.

A point holds the logarithm of each parameter's ratio to the centre of its prior. A residual is
the logarithm of a prediction's ratio to its measurement.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]

# Errors follow Student's t, whose pull on the fit fades as a figure lies further off. So do
# priors, or a row that only an unusual cost explains would be called an outlier.
DEGREES_OF_FREEDOM = 3.0
# The stated noise counts as much as this many figures that agree with it.
_TRUST_IN_NOISE = 4
_FORGIVING_NOISE = 0.1
# A figure is far off at so many times the noise, but never within 5%.
_FAR, _LEAST_MISS = 4, 0.05
_NEAR = 3


@dataclass(frozen=True)
class Problem:
    """Residuals to explain, under priors with the same heavy tails."""

    residuals: Callable[[Sequence[Vector]], list[Vector]]
    """Evaluates several points in one call, so that it can do so in parallel."""
    spread: Vector
    """One standard deviation of each prior."""
    lower: Vector
    upper: Vector
    noise: float
    """The residual to expect of a good fit."""

    def clip(self, point: Vector) -> Vector:
        """The nearest point within the bounds."""
        return np.clip(point, self.lower, self.upper)

    def forgiving(self) -> "Problem":
        """For far from the fit, where every row would look like an outlier."""
        return replace(self, noise=max(self.noise, _FORGIVING_NOISE))

    def is_near(self, residuals: Vector) -> NDArray[np.bool_]:
        """Which figures are as near as the noise lets one expect."""
        return np.abs(residuals) < _NEAR * self.noise

    def meets(self, residuals: Vector) -> bool:
        """Whether all are."""
        return bool(np.all(self.is_near(residuals)))

    def misses(self, residuals: Vector) -> bool:
        """Whether over a quarter of them are far off. Fewer are outliers."""
        return bool(np.mean(np.abs(residuals) > max(_FAR * self.noise, _LEAST_MISS)) > 0.25)

    def scatter(self, residuals: Vector) -> float:
        """The most likely scale of the errors, but no less than the noise.

        It grows once about a quarter of the figures are off. Without that, a model that cannot
        meet every row would meet half of them exactly and call the others outliers.
        """

        def excess(scale: float) -> float:
            pulls = influence(residuals / scale) * (residuals / scale) ** 2
            return float(np.sum(pulls)) - len(residuals) - _TRUST_IN_NOISE

        # However few the figures, no more than half of them can be outliers.
        least = max(self.noise, float(np.median(np.abs(residuals))) if len(residuals) else 0.0)
        if excess(least) <= 0:
            return least
        return float(brentq(excess, least, np.abs(residuals).max()))

    def loss(self, point: Vector, residuals: Vector) -> float:
        """The negative logarithm of the posterior, up to a constant."""
        scale = self.scatter(residuals)
        squares = np.sum(softened(residuals / scale) ** 2) + np.sum(
            softened(point / self.spread) ** 2
        )
        return float(squares / 2 + (len(residuals) + _TRUST_IN_NOISE) * np.log(scale / self.noise))


def softened(errors: Vector) -> Vector:
    """Errors, in units of the noise, shrunk so that least squares on them is the robust loss."""
    squares = (DEGREES_OF_FREEDOM + 1) * np.log1p(errors**2 / DEGREES_OF_FREEDOM)
    return np.asarray(np.sign(errors) * np.sqrt(squares))


def influence(errors: Vector) -> Vector:
    """The weight that the robust loss gives each error, were it least squares."""
    return (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + errors**2)
