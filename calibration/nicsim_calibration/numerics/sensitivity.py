"""What the data say about each parameter near the fit, by Laplace's approximation."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from nicsim_calibration.numerics.loss import Matrix, Problem, Vector, influence

# The data determine whatever they narrow to less than this share of its prior's width.
_NARROWED = 0.4
_PARTNER_CORRELATION = 0.3
_MOST_PARTNERS = 3
_OUTLYING = 4


class Verdict(StrEnum):
    """How far the data pin a parameter down."""

    DETERMINED = "determined"
    IN_COMBINATION = "in combination"
    UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class Finding:
    """What is known of one parameter after the fit."""

    verdict: Verdict
    spread: float
    """One standard deviation of its logarithm."""
    partners: tuple[int, ...]
    """The parameters that can make up for a change in this one."""


@dataclass(frozen=True)
class Sensitivity:
    """A finding for each parameter, and how many independent directions the data fix."""

    findings: list[Finding]
    directions: int


def analyse(problem: Problem, residuals: Vector, slopes: Matrix) -> Sensitivity:
    """`slopes` is the Jacobian of the residuals at the fit."""
    # A fit that misses most figures by more than the noise must not claim that precision.
    noise = problem.scatter(residuals)
    slopes = slopes * problem.spread / noise
    slopes *= np.sqrt(influence(residuals / noise))[:, None]

    # In widths of the prior, the prior's own precision is the identity.
    precision = np.eye(len(problem.spread)) + slopes.T @ slopes
    covariance = np.linalg.inv(precision)
    width = np.sqrt(np.diag(covariance))
    width_with_others_known = 1 / np.sqrt(np.diag(precision))
    correlation = np.abs(covariance / np.outer(width, width))
    np.fill_diagonal(correlation, 0)

    findings = []
    for index, row in enumerate(correlation):
        partners: list[int] = []
        if width[index] < _NARROWED:
            verdict = Verdict.DETERMINED
        elif width_with_others_known[index] < _NARROWED:
            verdict = Verdict.IN_COMBINATION
            first, *rest = np.argsort(-row, kind="stable")[:_MOST_PARTNERS].tolist()
            partners = [first, *(other for other in rest if row[other] > _PARTNER_CORRELATION)]
        else:
            verdict = Verdict.UNDETERMINED
        spread = float(width[index] * problem.spread[index])
        findings.append(Finding(verdict, spread, tuple(partners)))

    strengths = np.linalg.svd(slopes, compute_uv=False)
    return Sensitivity(findings, int(np.sum(1 / np.hypot(1, strengths) < _NARROWED)))


def outlying(problem: Problem, residuals: Vector) -> NDArray[np.bool_]:
    """Which residuals lie far outside the scatter of the rest."""
    return np.abs(residuals) > _OUTLYING * problem.scatter(residuals)
