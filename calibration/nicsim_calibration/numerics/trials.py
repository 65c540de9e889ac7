"""Remembers each evaluation, so that none is paid for twice, and enforces the budget."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from nicsim.core.result import Progress
from nicsim_calibration.numerics.loss import Problem, Vector


@dataclass(frozen=True)
class Trial:
    """One evaluated point."""

    point: Vector
    residuals: Vector
    loss: float


class _BudgetSpentError(Exception):
    """Ends a phase from deep inside it."""


class Trials:
    """Every point tried so far. Only inside `until` is there a limit to them."""

    def __init__(self, problem: Problem, expected: int, progress: Progress | None = None) -> None:
        self.problem = problem
        self._known: dict[bytes, Trial] = {}
        self._expected = expected
        self._limit: int | None = None
        self._progress = progress
        self._together = [self]

    def beside(self, problem: Problem) -> "Trials":
        """For another version of the problem, whose evaluations count towards the same progress."""
        other = Trials(problem, self._expected, self._progress)
        other._together = self._together
        self._together.append(other)
        return other

    def agree_with(self, other: Trial) -> None:
        """Shifts all residuals, past and future, to equal those of another version at its point."""
        shift, unshifted = other.residuals - self.at(other.point).residuals, self.problem.residuals
        self.problem = replace(
            self.problem, residuals=lambda points: [each + shift for each in unshifted(points)]
        )
        self._known = {k: self._trial(t.point, t.residuals + shift) for k, t in self._known.items()}

    @property
    def in_all(self) -> int:
        """The evaluations of every version."""
        return sum(map(len, self._together))

    def __len__(self) -> int:
        return len(self._known)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._known.values())

    @contextmanager
    def until(self, limit: int) -> Iterator[None]:
        """Leaves the block rather than let the number of trials pass `limit`."""
        self._limit = limit
        try:
            with suppress(_BudgetSpentError):
                yield
        finally:
            self._limit = None

    def best(self, since: int = 0) -> Trial:
        """The lowest loss after the first `since` trials, or of all if none came after."""
        trials = list(self)
        return min(trials[since:] or trials, key=lambda trial: trial.loss)

    def at(self, point: Vector) -> Trial:
        """Evaluates the allowed point nearest this one."""
        return self.at_each([point])[0]

    def at_each(self, points: Sequence[Vector]) -> list[Trial]:
        """The same for several points, which then run in parallel."""
        points = [self.problem.clip(point) for point in points]
        new = {point.tobytes(): point for point in points if point.tobytes() not in self._known}
        if new:
            if self._limit is not None and len(self) + len(new) > self._limit:
                raise _BudgetSpentError
            found = self.problem.residuals(list(new.values()))
            for (key, point), residuals in zip(new.items(), found, strict=True):
                self._known[key] = self._trial(point, residuals)
                if self._progress:
                    self._progress(self.in_all, max(self._expected, self.in_all + 1))
        return [self._known[point.tobytes()] for point in points]

    def _trial(self, point: Vector, residuals: Vector) -> Trial:
        return Trial(point, residuals, self.problem.loss(point, residuals))
