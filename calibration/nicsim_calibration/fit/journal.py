"""Keeps each evaluation on disk, so that an interrupted fit need not repeat it.

A fit is deterministic, so resuming is only starting again with the answers at hand.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nicsim.core.scenario import Scenario
from nicsim.files import formats
from nicsim.files.output import check_destination, writing_to
from nicsim.running.identity import identity, settings_identity
from nicsim.sweeping.journal import LONGEST_LINE, header_line, read_header
from nicsim_calibration.fit.measurements import Measurements
from nicsim_calibration.numerics.loss import Vector

_KIND = "fit"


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
        if path.exists():
            self._read(path)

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
            with writing_to(self._path), self._path.open("ab") as file:
                start = b"\n" if file.tell() else header_line(_KIND, formats.FIT_JOURNAL)
                file.write(start + json.dumps([key, residuals.tolist()]).encode())

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            read_header(file, _KIND, formats.FIT_JOURNAL, path)
            while line := file.readline(LONGEST_LINE):
                # A killed run may leave half a line.
                with suppress(ValueError, TypeError, OverflowError, RecursionError):
                    key, residuals = json.loads(line)
                    self._earlier[key] = np.array([float(each) for each in residuals])

    def _key(self, values: Mapping[str, Any]) -> str:
        return settings_identity([values], self._inputs)
