"""Treats each testbed as a stranger's host: with no measurements, and with a plain `calibrate`.

Both start from a `generic` that was learned without that machine.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import nicsim
from nicsim import Scenario
from nicsim.core.result import Progress
from nicsim_calibration.fit.validation import Comparison, validate
from testbeds import population
from testbeds.scoring import Scored, counts, score, table_of
from testbeds.testbed import Testbed

_HELD = 90


class Strangers:
    """Keeps its profiles in `directory`."""

    def __init__(
        self, testbeds: Mapping[str, Testbed], measurements: Path, directory: Path, jobs: int | None
    ) -> None:
        self.testbeds = [each for each in testbeds.values() if each.teaches_generic]
        self._measurements = measurements
        self._directory = directory
        self._jobs = jobs
        self._homes = list(dict.fromkeys(each.home for each in self.testbeds))
        self._assumed = self._homes[0].with_name("assumed.toml")
        self._on_fit_rows: dict[str, list[Comparison]] = {}
        directory.mkdir(parents=True, exist_ok=True)

    def generic(self, without: Path | None = None, *, with_errors: bool = True) -> str:
        """The profile's text. Its errors are those on the fit rows of each machine left out."""
        homes = [home for home in self._homes if home != without]
        learned = population.learn(self._assumed, [home / "profile.toml" for home in homes])
        errors = self._errors(homes) if with_errors else (0.0, 0.0)
        return population.generic_text(self._assumed, learned, len(homes), *errors)

    def unmeasured(self, testbed: Testbed, progress: Progress | None) -> Scored:
        """With the machine's published facts, and the app and the client as fitted."""
        return self._score(testbed, self._with_workload(testbed, with_errors=True), progress)

    def plainly_fitted(self, testbed: Testbed, progress: Progress | None) -> Scored:
        """Without the scenario's `[fit]` table, and with no options."""
        path = self._directory / f"{testbed.name}.toml"
        path.write_text(
            re.sub(r"(?s)\n\[fit\].*", "", testbed.scenario.read_text("utf-8")), "utf-8"
        )
        fit = nicsim.calibrate(
            Scenario.load(path, self._published(testbed, with_errors=False)),
            testbed.fit_tables(self._measurements),
            suggestion=False,
            checkpoint=path.with_suffix(".journal"),
            jobs=self._jobs,
            progress=progress,
        )
        # Saving would remove the journal, which makes the next run of this free.
        profile = self._directory / f"{testbed.name}-fitted.toml"
        profile.write_text(fit.profile, "utf-8")
        return self._score(testbed, Scenario.load(path, profile), progress)

    def _published(self, testbed: Testbed, with_errors: bool) -> Path:
        base = self._directory / f"generic-without-{testbed.home.name}.toml"
        base.write_text(self.generic(testbed.home, with_errors=with_errors), "utf-8")
        path = self._directory / f"{testbed.home.name}-published.toml"
        path.write_text(population.published_text(testbed.home, base), "utf-8")
        return path

    def _with_workload(self, testbed: Testbed, with_errors: bool) -> Scenario:
        scenario = Scenario.load(testbed.scenario, self._published(testbed, with_errors))
        return scenario.with_profile_values(population.workload_values(testbed.profile))

    def _score(self, testbed: Testbed, scenario: Scenario, progress: Progress | None) -> Scored:
        tables = testbed.tables(self._measurements)
        assert tables
        return score(
            testbed, tables, scenario, cache=self._directory, jobs=self._jobs, progress=progress
        )

    def _errors(self, homes: Sequence[Path]) -> tuple[float, float]:
        """In percent: what must be added to the spread to hold nine in ten, and their error."""
        found = [
            [c for t in self.testbeds if t.home == h for c in self._fit_rows(t)] for h in homes
        ]
        found = [[c for c in own if c.predicted and c.measured and counts(c)] for own in found]
        # Each machine has one vote, however many rows it has.
        weights = np.concatenate([np.full(len(own), 1 / len(own)) for own in found])
        comparisons = [each for own in found for each in own]
        logs = np.array([abs(math.log1p(each.error_pct / 100)) for each in comparisons])
        spreads = np.array([_reach(each) for each in comparisons])
        unexplained = np.sqrt(np.maximum(logs**2 - spreads**2, 0))

        def most(sizes: Sequence[float]) -> float:
            return float(np.percentile(sizes, _HELD, weights=weights, method="inverted_cdf"))

        return round(100 * math.expm1(most(list(unexplained))), 1), round(
            most([abs(each.error_pct) for each in comparisons])
        )

    def _fit_rows(self, testbed: Testbed) -> list[Comparison]:
        if testbed.name not in self._on_fit_rows:
            tables = testbed.tables(self._measurements)
            assert tables
            scenario = self._with_workload(testbed, with_errors=False)
            found = validate(scenario, table_of(tables, "fit.csv"), interval=True, jobs=self._jobs)
            self._on_fit_rows[testbed.name] = found.comparisons
        return self._on_fit_rows[testbed.name]


def _reach(each: Comparison) -> float:
    """Half an interval that came from the spread alone. One end may have been cut."""
    assert each.predicted and each.high
    return max(
        math.log(each.high / each.predicted),
        math.log(each.predicted / (each.low or each.predicted)),
    )
