"""Minimises a Problem's loss without exact derivatives, within a budget of evaluations.

A descent from the priors finds the nearest valley cheaply. A coarse scan and CMA-ES then look
around it, across the jumps and plateaus that stop a descent, and a polish settles the best point.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from nicsim.parallel import Progress
from nicsim_calibration.loss import Matrix, Problem, Vector, softened, softening

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=".*matplotlib")
    import cma

# The share of the budget that may be spent by the end of each phase.
_AFTER_DESCENT, _AFTER_EVOLUTION, _AFTER_POLISH = 0.25, 0.7, 0.9
_FIRST_DESCENT_NOISE = 0.1


@dataclass(frozen=True)
class Trial:
    """One evaluated point."""

    point: Vector
    residuals: Vector
    loss: float


def default_budget(parameters: int) -> int:
    """Enough evaluations for some dozens of CMA-ES generations."""
    return 100 + 80 * parameters


def search(
    problem: Problem, budget: int, seed: int, progress: Progress | None = None
) -> list[Trial]:
    """Returns every point tried, the best first. Equal arguments give equal results."""
    log = _Log(problem, budget, progress)
    logged = replace(problem, residuals=log.residuals)
    logged.residuals([problem.clip(np.zeros_like(problem.spread))])

    with log.until(_AFTER_DESCENT):
        # Far from the fit every row looks like an outlier, so start with a forgiving loss.
        forgiving = replace(logged, noise=max(problem.noise, _FIRST_DESCENT_NOISE))
        _descend(logged, _descend(forgiving, log.best().point, step=0.5), step=0.25)
    explored = len(log.trials)
    with log.until(_AFTER_EVOLUTION):
        _scan(logged, log.best)
        _evolve(logged, log.best().point, seed)
    with log.until(_AFTER_POLISH):
        # Even if it is not yet the best, what CMA-ES found may lie in a deeper valley.
        _descend(logged, log.best(since=explored).point, step=0.2)
        _descend(logged, log.best().point, step=0.05)
    with log.until(1.0):
        _step_along_axes(logged, log.best)
    return sorted(log.trials.values(), key=lambda trial: trial.loss)


class _BudgetSpentError(Exception):
    """Ends a phase from inside a library's loop."""


class _Log:
    """Remembers each evaluation, so that none is paid for twice, and enforces the budget."""

    def __init__(self, problem: Problem, budget: int, progress: Progress | None) -> None:
        self.trials: dict[bytes, Trial] = {}
        self._problem = problem
        self._budget = budget
        self._limit = budget
        self._progress = progress

    @contextmanager
    def until(self, share: float) -> Iterator[None]:
        self._limit = int(share * self._budget)
        try:
            yield
        except _BudgetSpentError:
            return

    def best(self, since: int = 0) -> Trial:
        trials = list(self.trials.values())
        return min(trials[since:] or trials, key=lambda trial: trial.loss)

    def residuals(self, points: Sequence[Vector]) -> list[Vector]:
        new = {point.tobytes(): point for point in points if point.tobytes() not in self.trials}
        if new:
            if len(self.trials) + len(new) > self._limit:
                raise _BudgetSpentError
            found = self._problem.residuals(list(new.values()))
            for (key, point), residuals in zip(new.items(), found, strict=True):
                loss = self._problem.loss(point, residuals)
                self.trials[key] = Trial(point.copy(), residuals, loss)
            if self._progress:
                self._progress(len(self.trials), self._budget)
        return [self.trials[point.tobytes()].residuals for point in points]


def _descend(problem: Problem, start: Vector, step: float) -> Vector:
    """Trust-region Gauss-Newton on slopes taken over `step`, at the start's scatter."""
    scale = problem.scatter(problem.residuals([start])[0])

    # The unknown is the move from the start, in widths of the prior: that makes the first trust
    # region one width, wherever the start lies.
    def point(move: Vector) -> Vector:
        return problem.clip(start + move * problem.spread)

    def errors(move: Vector) -> Vector:
        return problem.residuals([point(move)])[0] / scale

    def terms(move: Vector) -> Vector:
        return np.concatenate([softened(errors(move)), point(move) / problem.spread])

    def jacobian(move: Vector) -> Matrix:
        slopes = problem.slopes(point(move), step) * problem.spread / scale
        return np.vstack([softening(errors(move))[:, None] * slopes, np.eye(len(move))])

    bounds = ((problem.lower - start) / problem.spread, (problem.upper - start) / problem.spread)
    solution = least_squares(
        terms,
        np.zeros_like(start),
        jacobian,
        bounds,
        method="dogbox",
        ftol=1e-2,
        xtol=1e-2,
        max_nfev=10,
    )
    return point(solution.x)


def _scan(problem: Problem, best: Callable[[], Trial]) -> None:
    """Long strides along each axis. On a plateau, CMA-ES would only slide back to the prior."""
    for stride in np.diag(problem.spread):
        centre = best()
        points = [problem.clip(centre.point + n * stride) for n in (-3, -2, -1, 1, 2, 3)]
        # Where the prior alone costs more than the best loss, even a perfect fit would lose.
        perfect = np.zeros(0)
        problem.residuals([p for p in points if problem.loss(p, perfect) < centre.loss])


def _evolve(problem: Problem, start: Vector, seed: int) -> None:
    """CMA-ES, in widths of the prior."""
    random = np.random.default_rng(seed)
    # The library needs two dimensions. A spare one, held by a prior of its own, does no harm.
    spare = np.zeros(1 if len(start) == 1 else 0)
    strategy = cma.CMAEvolutionStrategy(
        np.concatenate([start / problem.spread, spare]),
        0.7,
        {
            "randn": lambda *shape: random.standard_normal(shape),
            "seed": math.nan,  # Leaves NumPy's global generator alone.
            "tolfun": 0.05,
            "tolx": 0.01,
            "verbose": -9,
            "signals_filename": "",
        },
    )
    while not strategy.stop():
        samples = strategy.ask()
        points = [problem.clip(sample[: len(start)] * problem.spread) for sample in samples]
        losses = []
        for sample, point, residuals in zip(
            samples, points, problem.residuals(points), strict=True
        ):
            outside = sample - np.concatenate([point / problem.spread, spare])
            losses.append(problem.loss(point, residuals) + float(outside @ outside))
        strategy.tell(samples, losses)


def _step_along_axes(problem: Problem, best: Callable[[], Trial]) -> None:
    """Compass search, which needs no smoothness at all."""
    for step in (0.1, 0.03, 0.01):
        gain = math.inf
        while gain > 0.05:
            before = best().loss
            for offset in np.diag(step * problem.spread):
                centre = best().point
                problem.residuals([problem.clip(centre + offset), problem.clip(centre - offset)])
            gain = before - best().loss
