"""Joins the search to the simulator: runs every measured row at the points that it asks for."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from nicsim._core import InputError
from nicsim.core.auto_duration import with_fixed_duration
from nicsim.core.result import Progress, Result
from nicsim.core.scenario import Scenario
from nicsim.files.wording import cell_text
from nicsim.running.lengths import shortened
from nicsim.running.parallel import Workers
from nicsim.tables.reader import Row
from nicsim_calibration.fit.journal import Journal
from nicsim_calibration.fit.measurements import configure
from nicsim_calibration.fit.short_runs import shortest_share
from nicsim_calibration.fit.space import Space
from nicsim_calibration.fit.targets import Target
from nicsim_calibration.fit.workloads import Workload, applies, split_scope
from nicsim_calibration.numerics.loss import Matrix, Problem, Vector

_DOUBLING = float(np.log(2))
# Screening keeps an axis if a long stride along it moves some figure by this much.
_FELT = 0.01
_BY_COST = "cpu_by_cost_pct."


class _Run(NamedTuple):
    """One configuration, with the rows of any table that measured it."""

    workload: Workload
    scenario: Scenario
    """With the values at the start."""
    start: dict[str, Any]
    """Those of them that apply to it."""
    rows: list[Row]
    places: list[int]
    """Of their residuals."""


class _Outcome(NamedTuple):
    residuals: list[float]
    messages_per_s: float = 0
    fingerprint: str = ""
    unpaid: frozenset[str] = frozenset()
    """The costs that took no time."""


class Objective:
    """Each row keeps its seed at every point, so that differences are not sampling noise."""

    def __init__(
        self,
        workloads: Sequence[Workload],
        space: Space,
        workers: Workers,
        journal: Journal | None = None,
    ) -> None:
        self.space = space
        self._workloads = workloads
        self._workers = workers
        self._journal = journal or Journal(None, workloads)
        self._done: dict[tuple[int, float, str], _Outcome] = {}
        self._unused: dict[int, set[str]] = {}
        self.rows: list[int] = []
        """For each residual, the number of its configuration."""
        self.figures: list[str] = []
        weights: list[float] = []
        runs: dict[tuple[int, str], _Run] = {}
        for index, workload in enumerate(workloads):
            scenario = workload.scenario.with_calibrated(None)
            own = {k: v for k, v in space.values(space.start()).items() if applies(scenario, k)}
            start = scenario.with_profile_values(own)
            for row in workload.measurements.rows:
                key = index, repr(row.settings)
                if key not in runs:
                    configured = with_fixed_duration(configure(start, row), workers.run)
                    configured.check()
                    runs[key] = _Run(workload, configured, own, [], [])
                runs[key].rows.append(row)
                runs[key].places.extend(len(weights) + n for n in range(len(row.measured)))
                self.rows += [list(runs).index(key)] * len(row.measured)
                self.figures += row.measured
                weights += [workload.weights.get(figure, 1.0) for figure in row.measured]
        self.weights = np.array(weights)
        self._runs = list(runs.values())

    @property
    def runs(self) -> int:
        """How many configurations were measured."""
        return len(self._runs)

    @functools.cached_property
    def shares(self) -> list[float]:
        """How much of each configuration's run a rough evaluation simulates."""
        values = self.space.values(self.space.start())

        def shortest(index: int) -> float:
            run = self._runs[index]
            return shortest_share(
                run.scenario,
                [figure for row in run.rows for figure in row.measured],
                self._simulate(values, index, 1).messages_per_s,
                lambda share: self._simulate(values, index, share).residuals,
            )

        shares = list(self._workers.map(shortest, range(self.runs)))
        self._unused = dict(enumerate(self._workers.map(self._unused_keys, enumerate(shares))))
        return shares

    def problem(self, noise: float, rough: bool = False) -> Problem:
        """What the search needs to know. A figure's weight multiplies its residuals."""
        shares = self.shares if rough else [1] * self.runs
        return Problem(
            lambda points: [self.weights * each for each in self._residuals(points, shares)],
            self.space.spread,
            self.space.lower,
            self.space.upper,
            noise,
        )

    def screen(self, progress: Progress | None) -> list[Target]:
        """The targets that the rows are sensitive to."""
        felt = np.max(np.abs(self.strides(progress)), axis=1) > _FELT
        return [target for index in np.flatnonzero(felt) for target in self.space.axes[index]]

    def strides(self, progress: Progress | None = None) -> Matrix:
        """For each axis, how the residuals change over two widths of its prior."""
        space = self.space
        steps = self._long_steps()
        points = [space.start(), *map(space.start, range(len(steps)), steps)]
        found = self._residuals(points, self.shares)
        start, changes = next(found), []
        for residuals in found:
            changes.append(residuals - start)
            if progress:
                progress(len(changes), len(steps))
        return np.array(changes)

    def overridden(self) -> Iterator[tuple[Target, str]]:
        """Each target whose value in the profile would reach no row, with the reason."""
        for index, axis in enumerate(self.space.axes):
            ends = [self.space.values(self.space.start(index, way * _DOUBLING)) for way in (-1, 1)]
            for target in axis:
                if reason := self._overrides(target, *(end[target.key] for end in ends)):
                    yield target, reason

    def _overrides(self, target: Target, low: Any, high: Any) -> str:
        scope, key = split_scope(target.key)
        variant = scope.removeprefix("variants.") if scope.startswith("variants.") else ""
        runs = [
            run
            for run in self._runs
            if applies(run.scenario, target.key)
            and (not variant or run.scenario.value("variant").lower() == variant.lower())
        ]
        first = self._workloads[0].scenario
        if not runs:
            # The rows say nothing of this variant, which is fine unless its name is a slip.
            first.with_({"variant": variant}, target.source).check()
            return ""
        for row in (run.rows[0] for run in runs):
            if key in row.settings:
                return f"{row.source} sets it in a column, which overrides a profile"

        def follows(scenario: Scenario) -> bool:
            ends = [scenario.with_profile_values({target.key: value}) for value in (low, high)]
            return ends[0].quantity(key) != ends[1].quantity(key)

        if low == high or any(follows(run.scenario) for run in runs):
            return ""
        in_profile = {setting.key for setting in runs[0].scenario.profile_settings()}
        chosen = {run.scenario.value("variant") or "auto" for run in runs}
        own = sorted(runs[0].scenario.canonical_key(f"variants.{name}.{key}") for name in chosen)
        if variant or not in_profile.issuperset(own):
            return (
                f"the scenario or --set makes it {cell_text(runs[0].scenario.value(key))}, which "
                "overrides a profile; remove that setting, and give a prior in [fit] instead"
            )
        if not self.space.priors.keys() >= set(own):
            return f"each row's variant has its own value; fit {' and '.join(own)}"
        return ""

    def _long_steps(self) -> Vector:
        steps = np.maximum(2 * self.space.spread, _DOUBLING)
        return np.asarray(np.where(self.space.upper > _DOUBLING / 2, steps, -steps))

    def _unused_keys(self, task: tuple[int, float]) -> set[str]:
        """Costs that a run never pays. Short runs leave them alone, and so need not be repeated."""
        index, share = task
        space = self.space
        start = space.values(space.start())
        far = space.values(np.clip(space.start() + self._long_steps(), space.lower, space.upper))
        unpaid = self._simulate(start, index, 1).unpaid
        keys = {key for key in start if split_scope(key)[1].removeprefix("peer.") in unpaid}
        # A peer's time is not in that account, and one cost may be derived from another.
        moved = self._simulate(start | {key: far[key] for key in keys}, index, share)
        return keys if moved == self._simulate(start, index, share) else set()

    def _residuals(self, points: Sequence[Vector], shares: Sequence[float]) -> Iterator[Vector]:
        wanted = [self.space.values(point) for point in points]
        known = [self._journal.find(values, shares) for values in wanted]
        missing = [values for values, each in zip(wanted, known, strict=True) if each is None]
        tasks = ((values, *each) for values in missing for each in enumerate(shares))
        found = self._workers.map(lambda task: self._simulate(*task).residuals, tasks)
        for values, residuals in zip(wanted, known, strict=True):
            if residuals is None:
                residuals = np.empty(len(self.figures))
                for run, own in zip(self._runs, islice(found, len(self._runs)), strict=True):
                    residuals[run.places] = own
                self._journal.add(values, residuals, shares)
            yield residuals

    def _simulate(self, values: Mapping[str, Any], index: int, share: float) -> _Outcome:
        run = self._runs[index]
        # A change to another workload leaves this run as it was.
        values = {key: values[key] for key, was in run.start.items() if values[key] != was}
        if share < 1:
            values = {key: v for key, v in values.items() if key not in self._unused.get(index, ())}
        key = index, share, repr(values)
        if key not in self._done:
            try:
                scenario = shortened(run.scenario.with_profile_values(values), share)
                result = self._workers.run(scenario)
            except InputError:
                # The rows were valid at the priors, so it is this combination that is not.
                result = None
            residuals = run.workload.measurements.residuals
            found = [each for row in run.rows for each in residuals(row, result)]
            self._done[key] = _outcome(found, result) if result else _Outcome(found)
        return self._done[key]


def _outcome(residuals: list[float], result: Result) -> _Outcome:
    idle = (key for key in result if key.startswith(_BY_COST) and not result[key])
    unpaid = frozenset(key.replace(_BY_COST, "costs.") for key in idle)
    return _Outcome(residuals, result["delivered_pps"], result["fingerprint"], unpaid)
