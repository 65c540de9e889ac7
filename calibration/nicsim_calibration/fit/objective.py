"""Joins the search to the simulator: runs every measured row at the points that it asks for."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from nicsim._core import InputError
from nicsim.core.result import Progress
from nicsim.core.scenario import Scenario
from nicsim.files.wording import cell_text
from nicsim.running.parallel import Workers
from nicsim_calibration.fit.journal import Journal
from nicsim_calibration.fit.measurements import Measurements, configure
from nicsim_calibration.fit.profile_file import split_variant
from nicsim_calibration.fit.space import Space
from nicsim_calibration.fit.targets import Target
from nicsim_calibration.numerics.loss import Problem, Vector

# Screening keeps a cost if doubling it moves some figure by this much.
_DOUBLING = float(np.log(2))
_FELT = 0.01


class Objective:
    """Each row keeps its seed at every point, so that differences are not sampling noise."""

    def __init__(
        self,
        scenario: Scenario,
        space: Space,
        measurements: Measurements,
        workers: Workers,
        journal: Journal | None = None,
    ) -> None:
        self._journal = journal or Journal(None, scenario, measurements)
        self._scenario = scenario
        self._space = space
        self._measurements = measurements
        self._workers = workers
        start = scenario.with_calibrated(None).with_profile_values(space.values(space.start()))
        self._scenarios = [configure(start, row) for row in measurements.rows]
        for each in self._scenarios:
            each.check()

    def problem(self, noise: float, weights: Mapping[str, float]) -> Problem:
        """What the search needs to know. A figure's weight multiplies its residuals."""
        space, rows = self._space, self._measurements.rows
        factors = np.array([weights.get(key, 1.0) for row in rows for key in row.measured])
        return Problem(
            lambda points: [factors * each for each in self._residuals(points)],
            space.spread,
            space.lower,
            space.upper,
            noise,
        )

    def screen(self, progress: Progress | None) -> list[Target]:
        """The targets that the rows are sensitive to. A column's key is never one of them."""
        space = self._space
        free = [
            index
            for index, axis in enumerate(space.axes)
            if axis[0].key not in self._measurements.varied
        ]
        found = self._residuals([space.start(), *(space.start(i, _DOUBLING) for i in free)])
        start = next(found)
        felt = []
        for done, (index, residuals) in enumerate(zip(free, found, strict=True), start=1):
            if np.max(np.abs(residuals - start)) > _FELT:
                felt += space.axes[index]
            if progress:
                progress(done, len(free))
        return felt

    def refuse_overridden(self) -> None:
        """Raises InputError for a target whose value in the profile would reach no row."""
        for index, axis in enumerate(self._space.axes):
            ends = [
                self._space.values(self._space.start(index, way * _DOUBLING)) for way in (-1, 1)
            ]
            for target in axis:
                self._refuse_overridden(target, *(end[target.key] for end in ends))

    def _refuse_overridden(self, target: Target, low: Any, high: Any) -> None:
        variant, key = split_variant(target.key)
        applies = [
            (row, scenario)
            for row, scenario in zip(self._measurements.rows, self._scenarios, strict=True)
            if not variant or scenario.value("variant").lower() == variant.lower()
        ]
        if not applies:
            # The rows say nothing of this variant, which is fine unless its name is a slip.
            self._scenario.with_({"variant": variant}, target.source).check()
            return
        for row, _ in applies:
            if key in row.settings:
                raise target.refusal(f"{row.source} sets it in a column, which overrides a profile")

        def follows(scenario: Scenario) -> bool:
            ends = [scenario.with_profile_values({target.key: value}) for value in (low, high)]
            return ends[0].quantity(key) != ends[1].quantity(key)

        if low == high or any(follows(scenario) for _, scenario in applies):
            return
        in_profile = {setting.key for setting in self._scenarios[0].profile_settings()}
        chosen = {scenario.value("variant") or "auto" for _, scenario in applies}
        own = sorted(self._scenario.canonical_key(f"variants.{name}.{key}") for name in chosen)
        if variant or not in_profile.issuperset(own):
            raise target.refusal(
                f"the scenario or --set makes it {cell_text(applies[0][1].value(key))}, which "
                "overrides a profile; remove that setting, and give a prior in [fit] instead"
            )
        if not self._space.priors.keys() >= set(own):
            raise target.refusal(f"each row's variant has its own value; fit {' and '.join(own)}")

    def _residuals(self, points: Sequence[Vector]) -> Iterator[Vector]:
        rows = range(len(self._scenarios))
        wanted = [self._space.values(point) for point in points]
        known = [self._journal.find(values) for values in wanted]
        missing = [values for values, each in zip(wanted, known, strict=True) if each is None]
        found = self._workers.map(self._run, ((values, row) for values in missing for row in rows))
        for values, residuals in zip(wanted, known, strict=True):
            if residuals is None:
                residuals = np.concatenate(list(islice(found, len(rows))))
                self._journal.add(values, residuals)
            yield residuals

    def _run(self, task: tuple[dict[str, Any], int]) -> list[float]:
        values, index = task
        try:
            result = self._workers.run(self._scenarios[index].with_profile_values(values))
        except InputError:
            # The rows were valid at the priors, so it is this combination that is not.
            result = None
        return self._measurements.residuals(self._measurements.rows[index], result)
