"""Makes the standard streams fail clearly, even if they were closed before the command began."""

import io
import os
import sys
from typing import Any


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = "standard output"
            raise


def prepare() -> None:
    """Call it before any file is opened, which could otherwise get a closed stream's number."""
    if sys.__stdout__ is None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 1)  # Only a write is an error.
    if sys.__stderr__ is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = os.fdopen(2, "w", errors="replace", closefd=False)
    if sys.stdout is (old := sys.__stdout__):
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(_StandardOutput(1, "w", closefd=False)),
            encoding=old.encoding if old else None,
            errors="replace",
            line_buffering=bool(old and (old.line_buffering or old.write_through)),
        )


def abandon_output() -> None:
    """Keeps Python from failing again as it flushes standard output on its way out."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
