"""Minimises a Problem's loss without exact derivatives, within a budget of evaluations.

A descent from the priors finds the nearest valley cheaply, and may take the whole budget. With
what it leaves, a coarse scan and CMA-ES look across the jumps and plateaus that stop a descent.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from nicsim_calibration.numerics.descent import Descent
from nicsim_calibration.numerics.loss import Matrix
from nicsim_calibration.numerics.trials import Trial, Trials

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=".*matplotlib")
    import cma

_EXPLORING_SHARE = 0.7
# In evaluations for each parameter: the fewest that are worth starting CMA-ES with, the same for
# the scan before it, and how long CMA-ES may go without a gain.
_WORTH_EVOLVING, _WORTH_SCANNING, _PATIENCE = 5, 15, 15
_EXPLORING_NOISE = 0.1
_GAIN = 0.05


@dataclass(frozen=True)
class Optimum:
    """The best point that a search found, and the Jacobian of the residuals there."""

    best: Trial
    slopes: Matrix


def default_budget(parameters: int) -> int:
    """Enough evaluations for some dozens of CMA-ES generations."""
    return 100 + 60 * parameters


def search(trials: Trials, budget: int, seed: int) -> Optimum:
    """Equal arguments give equal results. Only a budget too small for one Jacobian is exceeded."""
    size = len(trials.problem.spread)
    descent = Descent(trials)
    start = trials.at(np.zeros(size))
    limit = budget - size - 2  # The rest is for the slopes at the end.

    with trials.until(limit):
        descent.settle(descent.approach(start))
    left = limit - len(trials)
    if left >= _WORTH_EVOLVING * size:
        settled, explored = trials.best(), len(trials)
        with trials.until(explored + int(_EXPLORING_SHARE * left)):
            if left >= _WORTH_SCANNING * size:
                _scan(trials)
            _evolve(trials, descent.slopes(settled), seed)
        with trials.until(limit):
            # Even if it is not yet the best, what they found may lie in a deeper valley.
            descent.settle(trials.best(since=explored))
    with trials.until(limit):
        _step_along_axes(trials)

    best = trials.best()
    sides = 2 if limit - len(trials) >= size else 1
    return Optimum(best, descent.trusted_slopes(best, sides))


def _scan(trials: Trials) -> None:
    """Long strides along each axis. On a plateau, CMA-ES would only slide back to the prior."""
    problem = trials.problem
    for stride in np.diag(problem.spread):
        centre = trials.best()
        points = [problem.clip(centre.point + n * stride) for n in (-3, -2, -1, 1, 2, 3)]
        # Where the prior alone costs more than the best loss, even a perfect fit would lose.
        perfect = np.zeros(0)
        trials.at_each([p for p in points if problem.loss(p, perfect) < centre.loss])


def _evolve(trials: Trials, slopes: Matrix, seed: int) -> None:
    """CMA-ES, which the slopes spare from learning which way the valley runs."""
    problem, start = trials.problem, trials.best().point
    size = len(start)
    steepness = slopes * problem.spread / max(problem.noise, _EXPLORING_NOISE)
    shape = np.linalg.cholesky(np.linalg.inv(np.eye(size) + steepness.T @ steepness))
    random = np.random.default_rng(seed)
    strategy = cma.CMAEvolutionStrategy(
        np.zeros(max(size, 2)),  # The library needs two dimensions, and a spare one does no harm.
        0.7,
        {
            "randn": lambda *shape: random.standard_normal(shape),
            "seed": math.nan,  # Leaves NumPy's global generator alone.
            "tolfun": _GAIN,
            "tolx": 0.01,
            "verbose": -9,
            "signals_filename": "",
        },
    )
    record, improved = trials.best().loss, len(trials)
    while not strategy.stop() and len(trials) - improved < _PATIENCE * size:
        samples = strategy.ask()
        points = [start + problem.spread * (shape @ sample[:size]) for sample in samples]
        losses = [
            trial.loss + float(np.sum(((point - trial.point) / problem.spread) ** 2))
            for point, trial in zip(points, trials.at_each(points), strict=True)
        ]
        strategy.tell(samples, losses)
        if min(losses) < record - _GAIN:
            record, improved = min(losses), len(trials)


def _step_along_axes(trials: Trials) -> None:
    """Compass search, which needs no smoothness at all. It ends once two scales bring nothing."""
    idle = 0
    for step in (0.3, 0.1, 0.03, 0.01):
        idle += 1
        while _compass_gain(trials, step) > _GAIN:
            idle = 0
        if idle == 2:
            return


def _compass_gain(trials: Trials, step: float) -> float:
    before = trials.best().loss
    for offset in np.diag(step * trials.problem.spread):
        centre = trials.best().point
        trials.at_each([centre + offset, centre - offset])
    return before - trials.best().loss
