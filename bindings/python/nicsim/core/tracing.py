"""The file and the window of a run's timeline."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nicsim._core import InputError
from nicsim.core.durations import picoseconds
from nicsim.core.scenario import PathOrName, Scenario
from nicsim.files.output import check_destination, replacing

_END = r"(?:(\d+(?:\.\d+)?) ?([^\d\s.]*))?"
_WINDOW = re.compile(rf"{_END} ?\.\. ?{_END}")
_MOST_EVENTS = 100_000_000


class TraceCutWarning(UserWarning):
    """A trace reached its limit on events before the end of its window."""


@contextmanager
def tracing(
    scenario: Scenario, path: PathOrName, window: str | None, max_events: int
) -> Iterator[tuple[object, ...]]:
    """Yields what the native run takes. The file appears only if the block succeeds."""
    start_ps, end_ps = (None, None) if window is None else _read_window(window)
    if not isinstance(max_events, int) or not 1 <= max_events <= _MOST_EVENTS:
        raise InputError(f"trace: {max_events} events are out of range; allowed: 1 to 100,000,000")
    check_destination(Path(path), scenario._inputs())
    cuts_us: list[float] = []
    with replacing(Path(path)) as file:
        yield file.write, start_ps, end_ps, max_events, cuts_us.append
    for cut_us in cuts_us:
        note = (
            f"{path} was cut at {cut_us / 1000:.3f}ms, after {max_events:,} events; choose "
            "another part with --trace-window, or allow more with --trace-events"
        )
        warnings.warn(note, TraceCutWarning, stacklevel=4)


def _read_window(text: str) -> tuple[int, int | None]:
    """In picoseconds. `10..12ms` has one unit, and either end may be left out."""
    match = _WINDOW.fullmatch(text.strip()) if isinstance(text, str) else None
    refusal = InputError(f"trace window {text}: write START..END, such as 10ms..12ms, up to 24h")
    if not match:
        raise refusal

    def end(number: str, unit: str | None) -> int:
        try:
            return picoseconds(number + (unit or ""), "trace window") if float(number) else 0
        except InputError:
            raise refusal from None

    start = end(match[1] or "0", match[2] or match[4])
    return start, end(match[3], match[4] or match[2]) if match[3] else None
