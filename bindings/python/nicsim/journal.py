"""Keeps each finished point on disk, so that a sweep can resume however it was stopped.

The file has a line of JSON that identifies the sweep, then one for each point, in order.
"""

import fcntl
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from nicsim import InputError, Scenario
from nicsim.identity import identity, settings_identity
from nicsim.output import check_destination
from nicsim.sweep_plan import Point
from nicsim.sweep_table import Outcome

_MARK = b'["nicsim sweep"'


class Journal:
    """Gives back the points that it holds, then takes new ones. Empty, it leaves no file."""

    def __init__(self, path: Path, scenario: Scenario, options: Mapping[str, object]) -> None:
        check_destination(path)
        self.path = path
        self.resumed = 0
        self.outdated = False
        """The file held another sweep's points, which were discarded."""
        self._scenario = scenario
        self._size = 0
        self._keys: list[str] = []
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b")
        try:
            self._open(options)
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Leave the block only once the table is safe: success removes the file."""
        with self._file:
            if failure is None or not (self._size or self._file.read(1)):
                self.path.unlink(missing_ok=True)

    def replay(self, point: Point) -> Outcome | None:
        """The next saved outcome if it is this point's. If not, the rest are discarded."""
        start = self._file.tell()
        line = self._file.readline()
        try:
            digest, keys, values, error = json.loads(line)
            if line.endswith(b"\n") and digest == _digest(point):
                figures = dict(zip(self._keys if keys is None else keys, values, strict=True))
                failure = error and (InputError if error[0] else RuntimeError)(error[1])
                self._keys = list(figures)
                self._size = self.resumed = self.resumed + 1
                return Outcome(point.settings, figures, failure)
        except (ValueError, TypeError, LookupError):
            pass  # The end of the file, or a line that was cut off by a kill.
        self._file.truncate(self._file.seek(start))
        return None

    def append(self, point: Point, outcome: Outcome) -> None:
        """The keys are written only when they differ from the last point's."""
        keys, error = list(outcome.figures), outcome.error
        record = [
            _digest(point),
            None if keys == self._keys else keys,
            list(outcome.figures.values()),
            error and [isinstance(error, InputError), str(error)],
        ]
        self._file.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        self._keys = keys
        self._size += 1

    def forget(self) -> None:
        """Drops every point, for a sweep that is not worth resuming."""
        self._file.truncate(self._file.seek(0))
        self._size = 0

    def _open(self, options: Mapping[str, object]) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{self.path}: another sweep is writing this file") from None
        sweep = identity(self._scenario, self._scenario.calibrated, options)
        header = _MARK + f', "{sweep}"]\n'.encode()
        first = self._file.readline(len(header))
        if first == header:
            return
        if first and not first.startswith(_MARK):
            raise InputError(f"{self.path}: is not a sweep's saved progress; move it away")
        self.outdated = bool(first)
        self.forget()
        self._file.write(header)
        self._file.flush()


def _digest(point: Point) -> str:
    return settings_identity([point.settings], point.source)
