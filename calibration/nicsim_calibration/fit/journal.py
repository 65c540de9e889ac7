"""A fit's records in a journal: its evaluations, in any order.

A fit is deterministic, so resuming is only starting again with the answers at hand.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nicsim.files import formats
from nicsim.files.output import check_destination
from nicsim.running.identity import identity, settings_identity
from nicsim.running.journal import JournalFile
from nicsim_calibration.fit.workloads import Workload
from nicsim_calibration.numerics.loss import Vector


def journal_beside(profile: Path) -> Path:
    """Where a fit that is to write `profile` keeps its journal."""
    return profile.with_name(f"{profile.name}.journal")


class Journal:
    """A record for each evaluation, under a hash of all that it depends on, the model included."""

    def __init__(self, path: Path | None, workloads: Sequence[Workload]) -> None:
        """Without a path, it only spares repeats within this fit."""
        self.resumed = 0
        """How many evaluations an earlier run has supplied."""
        self._file: JournalFile | None = None
        self._inputs = ""
        self._earlier: dict[str, Vector] = {}
        self._known: dict[str, Vector] = {}
        if path is None:
            return
        for each in workloads:
            check_destination(path, each.sources)
            rows = each.measurements.rows
            self._inputs += identity(
                each.scenario, rows, settings_identity(r.settings for r in rows)
            )
        self._file = JournalFile(path, "fit", formats.FIT_JOURNAL)
        for record in self._file.records():
            with suppress(ValueError, TypeError, OverflowError):
                key, residuals = record
                self._earlier[key] = np.array([float(each) for each in residuals])

    def find(self, values: Mapping[str, Any], shares: Sequence[float] = ()) -> Vector | None:
        """The residuals at these values of the profile, from those shares of the runs, if known."""
        key = self._key(values, shares)
        if key in self._earlier:
            self._known[key] = self._earlier.pop(key)
            self.resumed += 1
        return self._known.get(key)

    def add(
        self, values: Mapping[str, Any], residuals: Vector, shares: Sequence[float] = ()
    ) -> None:
        key = self._key(values, shares)
        self._known[key] = residuals
        if self._file:
            self._file.write([key, residuals.tolist()])

    def close(self) -> None:
        """The file stays until the profile is saved."""
        if self._file:
            self._file.close(keep=True)

    def _key(self, values: Mapping[str, Any], shares: Sequence[float]) -> str:
        # Full runs keep the key that they have in format 1.
        short = shares if min(shares, default=1) < 1 else ()
        return settings_identity([values], self._inputs, *short)
