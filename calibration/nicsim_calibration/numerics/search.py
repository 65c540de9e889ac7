"""Minimises a Problem's loss without exact derivatives, within a budget of evaluations.

A descent finds the nearest valley. Long strides along each axis then look across the jumps and
plateaus that stop it, and it starts again from the best of them for as long as that helps.
All of that may go by a rough, cheaper version of the problem, if the true one bears it out.
"""

from dataclasses import dataclass

import numpy as np

from nicsim_calibration.numerics.descent import Descent
from nicsim_calibration.numerics.loss import Matrix, Problem, Vector
from nicsim_calibration.numerics.trials import Trial, Trials

# A prior this wide gives only an order of magnitude, which is found before any slope is taken.
_VAGUE = float(np.log(3))
_STRIDES = (-3, -2, -1, 1, 2, 3)
_PATIENCE = 2
_GAIN = 0.5
_TO_FINISH = 5
# Rough trials misled if a figure is off by so many times the scatter, and so much loss stays.
_MISLED, _MISLED_BY = 2, 2.0


@dataclass(frozen=True)
class Optimum:
    """The best point that a search found, and the Jacobian of the residuals there."""

    best: Trial
    slopes: Matrix


def default_budget(parameters: int) -> int:
    """Enough evaluations for a descent, and with few parameters for several."""
    return 100 + 8 * parameters


def search_roughly(trials: Trials, rough: Trials, budget: int, seed: int) -> tuple[Optimum, Trials]:
    """Searches by the rough trials, and finishes by the true ones. They share the budget.

    If the rough ones turn out to have misled, the search starts again with the true ones. Also
    gives the trials to go on with near the optimum.
    """
    if rough is trials:
        return search(trials, budget, seed), trials
    rough.agree_with(trials.at(np.zeros(len(trials.problem.spread))))
    found = search(rough, budget - _TO_FINISH, seed, truth=trials)
    start = trials.at(found.best.point)
    with trials.until(max(budget - len(rough), _TO_FINISH)):
        Descent(trials).follow(start, found.slopes)
    best, scatter = trials.best(), trials.problem.scatter(found.best.residuals)
    surprise = np.abs(start.residuals - found.best.residuals).max()
    misled = surprise > _MISLED * scatter and best.loss > found.best.loss + _MISLED_BY
    # They are blind to a figure that nothing moves in them, which matters if it is missed.
    blind = trials.problem.misses(best.residuals * ~found.slopes.any(axis=1))
    if misled or blind:
        return search(trials, budget, seed, origin=best.point), trials
    rough.agree_with(best)
    return Optimum(best, found.slopes), rough


def search(
    trials: Trials,
    budget: int,
    seed: int,
    origin: Vector | None = None,
    truth: Trials | None = None,
) -> Optimum:
    """Equal arguments give equal results. Only a budget too small for one Jacobian is exceeded.

    Where the trials are rough, `truth` says whether a figure that seems to be missed really is.
    """
    problem = trials.problem
    size = len(problem.spread)
    descent = Descent(trials)
    random = np.random.default_rng(seed)
    start = trials.at(np.zeros(size) if origin is None else origin)
    limit = budget - size - 2  # The rest is for the slopes at the end.

    def is_met(trial: Trial) -> bool:
        versions = [trials] if truth is None else [trials, truth]
        return any(problem.meets(each.at(trial.point).residuals) for each in versions)

    with trials.until(limit):
        vague = np.flatnonzero(problem.spread > _VAGUE).tolist()
        descent.settle(descent.approach(_scan(trials, problem.forgiving(), start, vague)))
        idle = 0
        while idle < _PATIENCE and not is_met(settled := trials.best()):
            start = _scan(trials, problem, settled, list(range(size)), descent.slopes(settled))
            if start is settled:
                # No one axis leads anywhere, so try another valley.
                start = trials.at(problem.spread * random.standard_normal(size))
            descent.settle(descent.approach(start))
            idle = 0 if trials.best().loss < settled.loss - _GAIN else idle + 1

    best = trials.best()
    sides = 2 if limit - len(trials) >= size else 1
    return Optimum(best, descent.trusted_slopes(best, sides))


def _scan(
    trials: Trials, problem: Problem, at: Trial, axes: list[int], slopes: Matrix | None = None
) -> Trial:
    """The best stride along any of the axes, if one gains."""

    def loss(trial: Trial) -> float:
        return problem.loss(trial.point, trial.residuals)

    def at_best(point: Vector) -> float:
        """If it mended every missed figure, and spoilt the rest half as much as the slopes say."""
        if slopes is None:
            return problem.loss(point, np.zeros(0))
        spoilt = problem.is_near(at.residuals) * (slopes @ (point - at.point)) / 2
        return problem.loss(point, spoilt)

    strides = np.diag(problem.spread)[axes]
    points = [problem.clip(at.point + n * stride) for stride in strides for n in _STRIDES]
    hopeful = [point for point in points if at_best(point) < loss(at) - _GAIN]
    best = min(trials.at_each(hopeful), key=loss, default=at)
    return best if loss(best) < loss(at) - _GAIN else at
