"""Keeps finished work on disk, so that a sweep or a fit can resume however it was stopped.

The file has a line of JSON with its kind and format, then one for each record.
"""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nicsim._core import InputError
from nicsim.files import formats
from nicsim.files.output import writing_to

_LONGEST_HEADER = 256
_LONGEST_LINE = 16 * 2**20


class JournalFile:
    """Gives back the records that it holds, then takes new ones. Empty, it leaves no file."""

    def __init__(self, path: Path, kind: str, version: int, *identity: str) -> None:
        """Raises InputError for another kind of file or a newer journal, which must not be lost."""
        self.path = path
        self._header = json.dumps([f"nicsim {kind}", version, *identity]).encode() + b"\n"
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b")
        try:
            first = self._claim(kind, version)
        except BaseException:
            self._file.close()
            raise
        self.outdated = first not in (b"", self._header)
        """The file held the records of another identity, which were discarded."""
        if first != self._header:
            self._file.truncate(self._file.seek(0))
        self._record_start = self._file.tell()

    def records(self) -> Iterator[Any]:
        """Each in turn, with None for one that is damaged, as by a kill in mid-line."""
        while True:
            self._record_start = self._file.tell()
            if not (line := self._file.readline(_LONGEST_LINE)):
                return
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                yield None

    def discard_rest(self) -> None:
        """Drops the record that was read last, and all after it."""
        self._file.truncate(self._file.seek(self._record_start))

    def forget(self) -> None:
        """Drops every record."""
        self._file.truncate(self._file.seek(0))

    def write(self, record: object) -> None:
        """The record is with the operating system on return, so it outlives even SIGKILL."""
        is_empty = not self._file.seek(0, os.SEEK_END)
        opening = self._header if is_empty else b"" if self._after_newline() else b"\n"
        with writing_to(self.path):
            self._file.write(opening + json.dumps(record, separators=(",", ":")).encode() + b"\n")
            self._file.flush()

    def close(self, keep: bool) -> None:
        """Without `keep`, the file goes."""
        with writing_to(self.path), self._file:
            if not keep or os.fstat(self._file.fileno()).st_size <= len(self._header):
                self.path.unlink(missing_ok=True)

    def _after_newline(self) -> bool:
        return os.pread(self._file.fileno(), 1, self._file.tell() - 1) == b"\n"

    def _claim(self, kind: str, newest: int) -> bytes:
        """Locks the file, and reads its first line."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{self.path}: another {kind} is writing this file") from None
        first = self._file.readline(_LONGEST_HEADER)
        opening = f'["nicsim {kind}", '.encode()
        # A full disk may have cut the line short.
        if not opening.startswith(first[: len(opening)]):
            raise InputError(f"{self.path}: is not a {kind}'s saved progress; move it away")
        if version := re.match(rb"\d+", first[len(opening) :]):
            formats.check(version[0].decode(), newest, str(self.path))
        return first
