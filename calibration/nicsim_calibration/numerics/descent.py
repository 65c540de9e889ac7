"""Levenberg-Marquardt for responses that are dear to evaluate and not quite smooth.

Measuring the slopes takes an evaluation for each parameter and a step takes one, so each
measurement serves many steps, and Broyden's update corrects it after each.
"""

import numpy as np
from scipy.optimize import lsq_linear

from nicsim_calibration.numerics.loss import Matrix, Problem, Vector, influence
from nicsim_calibration.numerics.trials import Trial, Trials

# Distances are in widths of the prior. Wide differences see the trend across jumps and plateaus.
_WIDE, _NARROW, _TINY = 0.5, 0.3, 0.01
_LONGEST_STEP = 3.0
_FAILURES = 3
# Gains are in units of the loss, where 0.5 is one parameter's move by one standard deviation.
_WORTH_A_STEP, _WORTH_NEW_SLOPES, _STILL_FAR = 0.005, 0.2, 3.0
_WORTH_A_FULL_RUN = 0.05


class Descent:
    """Walks downhill, and keeps the slopes that it measured on the way."""

    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        self._problem = trials.problem
        self._measured: list[tuple[Vector, Matrix]] = []

    def approach(self, start: Trial) -> Trial:
        """With wide differences and a forgiving loss, until the gains are small."""
        return self._descend(self._problem.forgiving(), start, _WIDE, _STILL_FAR)

    def settle(self, start: Trial) -> Trial:
        """Goes on until fresh slopes bring next to nothing."""
        return self._descend(self._problem, start, _NARROW, _WORTH_NEW_SLOPES)

    def follow(self, start: Trial, slopes: Matrix) -> Trial:
        """A few steps along slopes that are known already."""
        return self._follow(self._problem, start, slopes, _WORTH_A_FULL_RUN)

    def slopes(self, at: Trial, sides: int = 1) -> Matrix:
        """The Jacobian, from at least `sides` measurements nearby. Earlier ones count."""
        while len(near := self._near(at)) < sides:
            self._measure(at, _NARROW)
        return np.asarray(np.mean(near, axis=0))

    def trusted_slopes(self, at: Trial, sides: int) -> Matrix:
        """The same, less what chance explains, or noise would seem to determine parameters.

        A change too small to matter still reshuffles the events of a busy simulation. Two such
        changes show how far that alone moves each figure.
        """
        slopes = self.slopes(at, sides)
        nudge = _TINY * self._widths
        chance = [
            (each.residuals - at.residuals - slopes @ (each.point - at.point)) ** 2
            for each in self._trials.at_each([at.point + nudge, at.point - nudge])
        ]
        # Two samples often understate a figure's chance, so what is typical of all is added.
        variance = np.mean(chance, axis=0)
        typical = np.median(variance) / np.log(2)  # Such a median is ln 2 times the mean.
        doubt = 2 * (variance + typical)[:, None] / len(self._near(at))
        rises = (slopes * _NARROW * self._widths) ** 2
        return np.asarray(slopes * np.maximum(1 - doubt / np.maximum(rises, 1e-30), 0))

    @property
    def _widths(self) -> Vector:
        return np.minimum(self._problem.spread, 1.0)

    def _near(self, at: Trial) -> list[Matrix]:
        return [
            slopes
            for point, slopes in self._measured
            if np.max(np.abs(point - at.point) / self._widths) <= 1.01 * _NARROW
        ]

    def _measure(self, at: Trial, step: float) -> Matrix:
        """One-sided differences. The side alternates, so two in a place make a central one."""
        problem = self._problem
        offsets = step * self._widths * (-1) ** len(self._measured)
        room = [np.abs(problem.clip(at.point + way * offsets) - at.point) for way in (1, -1)]
        offsets = np.where(2 * room[0] >= room[1], offsets, -offsets)
        ends = self._trials.at_each(list(at.point + np.diag(offsets)))
        rises = np.array([end.residuals - at.residuals for end in ends])
        runs = np.diag([end.point - at.point for end in ends])
        self._measured.append((at.point, rises.T / runs))
        return self._measured[-1][1]

    def _descend(self, problem: Problem, at: Trial, step: float, enough: float) -> Trial:
        while True:
            before = problem.loss(at.point, at.residuals)
            self._measure(at, step)
            at = self._follow(problem, at, self.slopes(at), _WORTH_A_STEP)
            after = problem.loss(at.point, at.residuals)
            left = after - problem.loss(at.point, np.zeros(0))
            if min(before - after, left) < enough:
                return at

    def _follow(self, problem: Problem, at: Trial, slopes: Matrix, worth: float) -> Trial:
        """Steps for as long as these slopes, with their updates, lead downhill."""
        radius, failures = 1.5, 0
        while failures < _FAILURES:
            loss = problem.loss(at.point, at.residuals)
            move = _step(problem, at, slopes, radius)
            promised = loss - problem.loss(at.point + move, at.residuals + slopes @ move)
            if promised < worth:
                break
            trial = self._trials.at(at.point + move)
            gain = loss - problem.loss(trial.point, trial.residuals)
            length = float(np.linalg.norm(move / problem.spread))
            # The extra term keeps the noise of a very short step out of the slopes.
            along = move / problem.spread**2 / (length**2 + (_NARROW / 4) ** 2)
            slopes = slopes + np.outer(trial.residuals - at.residuals - slopes @ move, along)
            if gain > 0:
                at = trial
            if gain < 0.1 * promised:
                radius, failures = length / 2, failures + 1
            elif gain > 0.5 * promised:
                radius, failures = min(max(radius, 2 * length), _LONGEST_STEP), 0
        return at


def _step(problem: Problem, at: Trial, slopes: Matrix, radius: float) -> Vector:
    """The best move within `radius` if the residuals were linear, by reweighted least squares."""
    slopes = slopes * problem.spread
    place = at.point / problem.spread
    bounds = problem.lower / problem.spread - place, problem.upper / problem.spread - place
    move = np.zeros_like(place)
    for _ in range(4):
        expected = at.residuals + slopes @ move
        scale = problem.scatter(expected)
        weighted = slopes.T * influence(expected / scale) / scale**2
        held = influence(place + move)
        curvature = weighted @ slopes + np.diag(held)
        downhill = -weighted @ at.residuals - held * place
        damping = 0.0
        while True:
            move = _solve(curvature + damping * np.eye(len(place)), downhill, bounds)
            if np.linalg.norm(move) <= radius:
                break
            damping = 1.5 * damping + 0.5
    return move * problem.spread


def _solve(curvature: Matrix, downhill: Vector, bounds: tuple[Vector, Vector]) -> Vector:
    move = np.linalg.solve(curvature, downhill)
    if np.all((bounds[0] <= move) & (move <= bounds[1])):
        return np.asarray(move, dtype=float)
    root = np.linalg.cholesky(curvature)
    return np.asarray(lsq_linear(root.T, np.linalg.solve(root, downhill), bounds, "bvls").x)
