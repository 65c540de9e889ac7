"""How far off a fit may be on rows that it never saw, judged from the fit rows alone.

With as many parameters as rows, the residuals are small however wrong the model is. So each one
counts only for the share that the fit could not absorb, and the stated noise makes up the rest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from nicsim_calibration.numerics.loss import (
    DEGREES_OF_FREEDOM,
    Matrix,
    Problem,
    Vector,
    influence,
    softened,
)
from nicsim_calibration.numerics.search import Optimum
from nicsim_calibration.numerics.trials import Trial, Trials

# What is known before looking counts as much as this many figures.
_TRUST = 2.0
_REACH = float(stdtrit(DEGREES_OF_FREEDOM, 0.95))


@dataclass(frozen=True)
class Errors:
    """For each residual, the size that nine in ten of its figure's stay under."""

    residual: Vector
    """If the parameters were known exactly."""
    left_out: Vector
    """For a row that the fit did not have."""


def estimate_errors(
    problem: Problem, optimum: Optimum, rows: Sequence[int], figures: Sequence[str]
) -> Errors:
    """`rows` and `figures` say where each residual belongs. Costs no evaluation."""
    residuals = optimum.best.residuals
    scale = problem.scatter(residuals)
    slopes = optimum.slopes * problem.spread
    weights = influence(residuals / scale) / scale**2
    # How much each prediction follows each measurement.
    hat = slopes @ _covariance(slopes, weights) @ slopes.T * weights
    free = np.maximum(1 - np.diag(hat), 1e-9)

    left_out = np.empty_like(residuals)
    for row in set(rows):
        own = np.flatnonzero(np.equal(rows, row))
        left_out[own] = np.linalg.solve(np.eye(len(own)) - hat[np.ix_(own, own)], residuals[own])
    return Errors(
        _REACH * _scales(residuals / np.sqrt(free), free, figures, problem.noise),
        _REACH * _scales(left_out, np.ones_like(free), figures, problem.noise),
    )


def draw_ensemble(
    trials: Trials, optimum: Optimum, errors: Errors, size: int, seed: int
) -> list[Trial]:
    """Other fits that the rows and the priors allow, each confirmed by simulating it.

    A member takes one to three evaluations. If none is acceptable, a point that the search has
    already paid for stands in.
    """
    problem, best = trials.problem, optimum.best
    scales = np.maximum(errors.residual / _REACH, problem.noise)
    slopes = optimum.slopes * problem.spread
    weights = influence(best.residuals / scales) / scales**2
    covariance = _covariance(slopes, weights)

    def misfit(trial: Trial) -> float:
        terms = softened(np.concatenate([trial.residuals / scales, trial.point / problem.spread]))
        return float(terms @ terms)

    # A true draw exceeds the best by a chi-square, with a degree of freedom for each parameter.
    unknowns = len(best.point)
    acceptable = misfit(best) + unknowns + 3 * math.sqrt(2 * unknowns)

    def confirmed(move: Vector) -> Trial | None:
        trial = trials.at(best.point + problem.spread * move)
        if misfit(trial) > acceptable:
            # Valleys curve, so step back to the floor of this one.
            surprise = (
                trial.residuals - best.residuals - optimum.slopes @ (trial.point - best.point)
            )
            back = covariance @ slopes.T @ (weights * surprise)
            trial = trials.at(trial.point - problem.spread * back)
        if misfit(trial) > acceptable:
            trial = trials.at(best.point + problem.spread * move / 2)
        return trial if misfit(trial) <= acceptable else None

    moves = directions(unknowns, size, seed) @ np.linalg.cholesky(covariance).T
    members = [member for move in moves if (member := confirmed(move))]
    spare = [trial for trial in trials if misfit(trial) <= acceptable]
    while len(members) < size:
        taken = np.array([each.point for each in (best, *members)])
        gaps = [np.linalg.norm((taken - s.point) / problem.spread, axis=1).min() for s in spare]
        members.append(spare[int(np.argmax(gaps))])
    return members


def _covariance(slopes: Matrix, weights: Vector) -> Matrix:
    """Of the parameters, in widths of the prior, whose own precision is then the identity."""
    return np.asarray(np.linalg.inv(np.eye(slopes.shape[1]) + slopes.T * weights @ slopes), float)


def directions(dimensions: int, count: int, seed: int) -> Matrix:
    """Unit variance along every axis. At right angles, a few cover more than random ones do."""
    random = np.random.default_rng(seed)
    frame, _ = np.linalg.qr(random.standard_normal((max(count, dimensions),) * 2))
    return np.asarray(frame[:count, :dimensions] * math.sqrt(len(frame)))


def _scales(errors: Vector, counts: Vector, figures: Sequence[str], noise: float) -> Vector:
    """Each figure's scale leans on that of all figures, and that on the stated noise."""
    scales = np.empty_like(errors)
    for figure in set(figures):
        own = np.array(figures) == figure
        others = _scale(errors[~own], counts[~own], noise)
        scales[own] = _scale(errors[own], counts[own], others)
    return scales


def _scale(errors: Vector, counts: Vector, expected: float) -> float:
    """The most likely scale of Student's t, so that one outlier does not set it."""

    def excess(scale: float) -> float:
        pulls = influence(errors / scale) * (errors / scale) ** 2
        return float(counts @ (pulls - 1)) + _TRUST * ((expected / scale) ** 2 - 1)

    return float(brentq(excess, 1e-9, 2 * np.abs(errors).max(initial=expected)))
