"""Keeps each finished point on disk, so that a sweep can resume however it was stopped.

The file has a line of JSON with its format and the sweep's identity, then one for each point.
"""

import fcntl
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, Self

from nicsim._core import InputError
from nicsim.core.scenario import Scenario
from nicsim.files import formats
from nicsim.files.output import check_destination, writing_to
from nicsim.running.identity import identity, settings_identity
from nicsim.sweeping.plan import Point
from nicsim.tables.reader import ERROR_COLUMN
from nicsim.tables.writer import WARNINGS_COLUMN, Outcome

LONGEST_LINE = 16 * 2**20
"""A longer one counts as damaged."""

_KIND = "sweep"
_LONGEST_HEADER = 256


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
            with writing_to(path):
                self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Leave the block only once the table is safe: success removes the file."""
        with writing_to(self.path), self._file:
            if failure is None or not (self._size or self._file.read(1)):
                self.path.unlink(missing_ok=True)

    def replay(self, point: Point) -> Outcome | None:
        """The next saved outcome if it is this point's. If not, the rest are discarded."""
        start = self._file.tell()
        line = self._file.readline(LONGEST_LINE)
        try:
            digest, keys, values, error = json.loads(line)
            if line.endswith(b"\n") and digest == _digest(point):
                figures = dict(zip(self._keys if keys is None else keys, values, strict=True))
                if not all(map(_is_figure, figures, figures.values())):
                    raise ValueError
                failure = (InputError if error[0] else RuntimeError)(error[1]) if error else None
                self._keys = list(figures)
                self._size = self.resumed = self.resumed + 1
                return Outcome(point.settings, figures, failure)
        except (ValueError, TypeError, LookupError, RecursionError):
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
        self._write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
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
        header = header_line(_KIND, formats.SWEEP_JOURNAL, sweep)
        first = read_header(self._file, _KIND, formats.SWEEP_JOURNAL, self.path)
        if first == header:
            return
        self.outdated = bool(first)
        self.forget()
        self._write(header)

    def _write(self, line: bytes) -> None:
        with writing_to(self.path):
            self._file.write(line)
            self._file.flush()


def header_line(kind: str, version: int, *more: str) -> bytes:
    """The first line of any journal."""
    return json.dumps([f"nicsim {kind}", version, *more]).encode() + b"\n"


def read_header(file: BinaryIO, kind: str, newest: int, path: Path) -> bytes:
    """Raises InputError for another kind of file or a newer journal, which must not be lost."""
    first = file.readline(_LONGEST_HEADER)
    opening = f'["nicsim {kind}", '.encode()
    # A full disk may have cut the line short.
    if not opening.startswith(first[: len(opening)]):
        raise InputError(f"{path}: is not a {kind}'s saved progress; move it away")
    if version := re.match(rb"\d+", first[len(opening) :]):
        formats.check(version[0].decode(), newest, str(path))
    return first


def _is_figure(key: object, value: object) -> bool:
    if key == WARNINGS_COLUMN:
        return isinstance(value, list) and all(isinstance(text, str) for text in value)
    return isinstance(key, str) and key != ERROR_COLUMN and not isinstance(value, dict)


def _digest(point: Point) -> str:
    return settings_identity([point.settings], point.source)
