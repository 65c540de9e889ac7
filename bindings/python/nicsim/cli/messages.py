"""Standard error: notes, warnings and progress."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self

from nicsim.files.wording import printable

if TYPE_CHECKING:
    import rich.progress

_BAR_AFTER_S = 0.5
_FIRST_LINE_AFTER_S = 2.0
_LONGEST_SILENCE_S = 30.0
_WARNINGS_SHOWN = 8


def say(text: str) -> None:
    """Writes a line to standard error."""
    print(printable(text), file=sys.stderr)


def warn(text: str) -> None:
    """Gives a reason to doubt the results."""
    say(f"warning: {text}")


def warn_of_many(places: Mapping[str, str]) -> None:
    """Gives the first few warnings, each with where it arose."""
    for text, place in list(places.items())[:_WARNINGS_SHOWN]:
        warn(f"{place}: {text}")
    if len(places) > _WARNINGS_SHOWN:
        warn("there are more warnings; --json or a sweep's output file has them all")


def warn_of_rows(warnings: Mapping[str, Sequence[str]]) -> None:
    """Gives each warning once, however many rows had it."""
    warn_of_many(
        {
            text: rows[0] + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")
            for text, rows in warnings.items()
        }
    )


class Meter:
    """Shows progress once work proves long: a bar on a terminal, a line now and then in a log."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._on_terminal = sys.stderr.isatty()
        self._began = time.monotonic()
        self._due_s = _BAR_AFTER_S if self._on_terminal else _FIRST_LINE_AFTER_S
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, done: float, total: float) -> None:
        elapsed_s = time.monotonic() - self._began
        if elapsed_s < self._due_s:
            return
        if self._on_terminal:
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif done < total:
            say(f"{self._label}: {done / total:.0%} after {elapsed_s:.0f} s")
            self._due_s = elapsed_s + min(elapsed_s, _LONGEST_SILENCE_S)

    def _start_bar(self) -> rich.progress.Progress:
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task(self._label)
        bar.start()
        return bar
