"""A sweep's records in a journal: its points in order, under the identity of the whole sweep."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from nicsim._core import InputError
from nicsim.core.scenario import Scenario
from nicsim.files import formats
from nicsim.files.output import check_destination
from nicsim.running.identity import identity, settings_identity
from nicsim.running.journal import JournalFile
from nicsim.sweeping.plan import Point
from nicsim.tables.reader import ERROR_COLUMN
from nicsim.tables.writer import WARNINGS_COLUMN, Outcome


class Journal(JournalFile):
    """Leave its block only once the table is safe: success removes the file."""

    def __init__(self, path: Path, scenario: Scenario, options: Mapping[str, object]) -> None:
        check_destination(path)
        sweep = identity(scenario, scenario.calibrated, options)
        super().__init__(path, "sweep", formats.SWEEP_JOURNAL, sweep)
        self.resumed = 0
        self._keys: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.close(keep=failure is not None)

    def replay(self, point: Point) -> Outcome | None:
        """The next saved outcome if it is this point's. If not, the rest are discarded."""
        with suppress(ValueError, TypeError, LookupError, StopIteration):
            digest, keys, values, error = next(self.records())
            figures = dict(zip(self._keys if keys is None else keys, values, strict=True))
            whole = self._after_newline() and all(map(_is_figure, figures, figures.values()))
            if whole and digest == _digest(point):
                failure = (InputError if error[0] else RuntimeError)(error[1]) if error else None
                self._keys = list(figures)
                self.resumed += 1
                return Outcome(point.settings, figures, failure)
        self.discard_rest()
        return None

    def append(self, point: Point, outcome: Outcome) -> None:
        """The keys are written only when they differ from the last point's."""
        keys, error = list(outcome.figures), outcome.error
        failure = error and [isinstance(error, InputError), str(error)]
        values = list(outcome.figures.values())
        self.write([_digest(point), None if keys == self._keys else keys, values, failure])
        self._keys = keys


def _is_figure(key: object, value: object) -> bool:
    if key == WARNINGS_COLUMN:
        return isinstance(value, list) and all(isinstance(text, str) for text in value)
    return isinstance(key, str) and key != ERROR_COLUMN and not isinstance(value, dict)


def _digest(point: Point) -> str:
    return settings_identity([point.settings], point.source)
