"""Keeps each evaluation on disk, so that an interrupted fit need not repeat it.

A fit is deterministic, so resuming is only starting again with the answers at hand.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nicsim import Scenario
from nicsim.identity import identity, settings_identity
from nicsim.output import check_destination
from nicsim_calibration.loss import Vector
from nicsim_calibration.measurements import Measurements


def journal_beside(profile: Path) -> Path:
    """Where a fit that is to write `profile` keeps its journal."""
    return profile.with_name(f"{profile.name}.journal")


class Journal:
    """A line for each evaluation, under a hash of all that it depends on, the model included."""

    def __init__(self, path: Path | None, scenario: Scenario, measurements: Measurements) -> None:
        """Without a path, it only spares repeats within this fit."""
        self.resumed = 0
        """How many evaluations an earlier run has supplied."""
        self._path = path
        self._inputs = ""
        self._earlier: dict[str, Vector] = {}
        self._known: dict[str, Vector] = {}
        if path is None:
            return
        check_destination(path, [scenario.source, *measurements.sources])
        rows = measurements.rows
        self._inputs = identity(scenario, rows, settings_identity(row.settings for row in rows))
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, TypeError):  # A killed run may leave half a line.
                key, residuals = json.loads(line)
                self._earlier[key] = np.array(residuals, dtype=float)

    def find(self, values: Mapping[str, Any]) -> Vector | None:
        """The residuals at these values of the profile, if they are known."""
        key = self._key(values)
        if key in self._earlier:
            self._known[key] = self._earlier.pop(key)
            self.resumed += 1
        return self._known.get(key)

    def add(self, values: Mapping[str, Any], residuals: Vector) -> None:
        """The entry is with the operating system on return, so it outlives even SIGKILL."""
        key = self._key(values)
        self._known[key] = residuals
        if self._path:
            with self._path.open("a") as file:
                file.write("\n" + json.dumps([key, residuals.tolist()]))

    def _key(self, values: Mapping[str, Any]) -> str:
        return settings_identity([values], self._inputs)
