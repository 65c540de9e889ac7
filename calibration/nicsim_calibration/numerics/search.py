"""Minimises a Problem's loss without exact derivatives, within a budget of evaluations.

A descent finds the nearest valley. Long strides along each axis then look across the jumps and
plateaus that stop it, and it starts again from the best of them for as long as that helps.
"""

from dataclasses import dataclass

import numpy as np

from nicsim_calibration.numerics.descent import Descent
from nicsim_calibration.numerics.loss import Matrix, Problem
from nicsim_calibration.numerics.trials import Trial, Trials

# A prior this wide gives only an order of magnitude, which is found before any slope is taken.
_VAGUE = float(np.log(3))
_STRIDES = (-3, -2, -1, 1, 2, 3)
_PATIENCE = 2
_GAIN = 0.5


@dataclass(frozen=True)
class Optimum:
    """The best point that a search found, and the Jacobian of the residuals there."""

    best: Trial
    slopes: Matrix


def default_budget(parameters: int) -> int:
    """Enough evaluations for a descent, and with few parameters for several."""
    return 100 + 8 * parameters


def search(trials: Trials, budget: int, seed: int) -> Optimum:
    """Equal arguments give equal results. Only a budget too small for one Jacobian is exceeded."""
    problem = trials.problem
    size = len(problem.spread)
    descent = Descent(trials)
    random = np.random.default_rng(seed)
    start = trials.at(np.zeros(size))
    limit = budget - size - 2  # The rest is for the slopes at the end.

    with trials.until(limit):
        vague = np.flatnonzero(problem.spread > _VAGUE).tolist()
        descent.settle(descent.approach(_scan(trials, problem.forgiving(), start, vague)))
        idle = 0
        while idle < _PATIENCE and not problem.meets((settled := trials.best()).residuals):
            start = _scan(trials, problem, settled, list(range(size)))
            if start is settled:
                # No one axis leads anywhere, so try another valley.
                start = trials.at(problem.spread * random.standard_normal(size))
            descent.settle(descent.approach(start))
            idle = 0 if trials.best().loss < settled.loss - _GAIN else idle + 1

    best = trials.best()
    sides = 2 if limit - len(trials) >= size else 1
    return Optimum(best, descent.trusted_slopes(best, sides))


def _scan(trials: Trials, problem: Problem, at: Trial, axes: list[int]) -> Trial:
    """The best stride along any of the axes, if one gains."""

    def loss(trial: Trial) -> float:
        return problem.loss(trial.point, trial.residuals)

    strides = np.diag(problem.spread)[axes]
    points = [problem.clip(at.point + n * stride) for stride in strides for n in _STRIDES]
    # Where the prior alone costs more than the present loss, even a perfect fit would lose.
    hopeful = [point for point in points if problem.loss(point, np.zeros(0)) < loss(at) - _GAIN]
    best = min(trials.at_each(hopeful), key=loss, default=at)
    return best if loss(best) < loss(at) - _GAIN else at
