"""A sweep or a table of measurements, column by column, so that 100,000 rows are no burden."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from nicsim._core import InputError
from nicsim.core import keys
from nicsim.core.scenario import Scenario
from nicsim.core.settings import spelled
from nicsim.files import formats
from nicsim.files.wording import cell_text
from nicsim.reporting.axis import Axis, Rows, axis_of, named, parameter_of
from nicsim.reporting.figures import amount, title_of
from nicsim.tables import delimited
from nicsim.tables import reader as tables
from nicsim.tables.figures import is_blank, largest, measurement
from nicsim.tables.notation import Notation
from nicsim.tables.parquet import read_frame
from nicsim.tables.reader import ERROR_COLUMN
from nicsim.tables.writer import WARNINGS_COLUMN
from nicsim.tuning.figures import BUSIEST, idle_keys

_TEXTS = (WARNINGS_COLUMN, ERROR_COLUMN, "bottleneck", "fingerprint")
_FRACTION = re.compile(r"\d+[.,]\d+[^.,]*")
_SIMULATED_ONLY = ("bottleneck", "fingerprint", "stages_us.", "interval.", keys.CONFIDENCE_GROUP)
TIME = "time_s"
_OF_A_SAMPLE = (TIME, "queues.", "sockets.")


@dataclass(frozen=True)
class Sheet:
    """`figures`, `texts`, `notes` and each axis have an entry for each row that ran."""

    name: str
    measured: bool
    axes: list[Axis]
    """The settings that differ among the rows."""
    fixed: list[Axis]
    figures: pd.DataFrame
    texts: pd.DataFrame
    notes: list[str]
    failures: pd.DataFrame
    """The settings and the error of each row that did not run."""

    def __len__(self) -> int:
        return len(self.figures)

    def label(self, row: int) -> str:
        """A row by its settings."""
        settings = ", ".join(axis.label(row) for axis in self.axes)
        return settings or self.notes[row] or f"row {row + 1}"

    def names(self, rows: Iterable[int]) -> tuple[list[str], str]:
        """Labels short enough for an axis, and a note that says how to read them."""
        if len(self.axes) < 2:
            return [self.label(row) for row in rows], ""
        names = [", ".join(axis.briefs[axis.codes[row]] for axis in self.axes) for row in rows]
        return names, f"Labels give {', '.join(axis.key for axis in self.axes)}."

    @functools.cached_property
    def _cores(self) -> Rows:
        """Of each row, or 0 if the table does not say."""
        idle = self.figures[[*idle_keys(self.figures.columns).values()]]
        return np.asarray(idle.count(axis="columns"), np.intp)

    def title(self, figure: str) -> str:
        return title_of(figure, int(self._cores[0]) if np.ptp(self._cores) == 0 else 0)

    def amount(self, figure: str, row: int) -> str:
        return amount(figure, self.row(row).get(figure), int(self._cores[row]))

    def row(self, row: int) -> dict[str, Any]:
        """The figures that a row has."""
        return {str(key): value for key, value in self.figures.iloc[row].dropna().items()}


def from_bytes(data: bytes, source: str, name: str) -> Sheet:
    """Parquet, or CSV as a sweep or a spreadsheet wrote it."""
    if data.startswith(b"PAR1"):
        return from_frame(read_frame(data, source).infer_objects(), name)
    grid = delimited.split(data, source, lambda each: bool(_key(each)))
    lines = [line for line, _ in grid.rows]
    frame = pd.DataFrame([cells for _, cells in grid.rows], columns=grid.header, dtype=object)
    if grid.delimiter == "," and (WARNINGS_COLUMN in frame or _is_series(frame)):
        frame = _with_plain_numbers(frame)
    return from_frame(frame, name, grid.delimiter, lambda row: f"{source}:{lines[row]}")


def from_frame(
    frame: pd.DataFrame, name: str, delimiter: str = ",", place: Callable[[int], str] | None = None
) -> Sheet:
    """A column that is neither a result nor notes is a setting, whether nicsim knows it or not."""
    # Unlike reset_index, this does not warn of a wide frame that was built column by column.
    labels = [frame.index.to_frame()] if any(frame.index.names) else []
    frame = pd.concat([part.reset_index(drop=True) for part in (*labels, frame)], axis="columns")
    frame.columns = pd.Index([_key(str(column)) or str(column) for column in frame.columns])
    frame = frame.loc[:, frame.columns != ""]
    if frame.columns.has_duplicates:
        raise InputError(
            f"{name}: has two columns '{frame.columns[frame.columns.duplicated()][0]}'"
        )
    if formats.KEY in frame:
        formats.check_column(frame.pop(formats.KEY).dropna().tolist(), name)
    numeric = _numeric(frame)
    remarks = [key for key in frame.columns if delimited.NOTES.fullmatch(key)]
    settings = [key for key in frame.columns if key not in {*_TEXTS, *numeric, *remarks}]
    if not numeric and ERROR_COLUMN not in frame:
        raise InputError(
            f"{name}: is not a result; it is not JSON, and has no column such as latency_us.p99"
        )
    if frame.empty:
        raise InputError(f"{name}: has a header but no rows")

    worded = [*settings, *remarks, *_TEXTS]
    words = pd.DataFrame({key: _words(frame.get(key), frame.index) for key in worded})
    place = place or (lambda row: f"{name}, row {row + 1}")
    notes = ["; ".join(filter(None, row)) for row in words[remarks].to_numpy()]
    if len(notes) > 1:
        tables.refuse_total(notes[-1], place(len(notes) - 1))
    ran = ~_read(words[ERROR_COLUMN], tables.has_failed, place).to_numpy(bool)
    written = [key for key in numeric if not pd.api.types.is_numeric_dtype(frame[key])]
    numbers = {cell for key in written for cell in _words(frame[key], frame.index)}
    for key in settings:
        if known := parameter_of(key):
            numbers |= {c for c in set(words[key][ran]) if tables.is_number(c, known.kind)}
    notation = Notation(numbers, delimiter)
    figures = pd.DataFrame({key: _numbers(frame[key][ran], notation, place) for key in numeric})
    if idle := idle_keys(numeric):
        figures[BUSIEST] = 100 - figures[[*idle.values()]].min(axis="columns")
    axes = [axis_of(key, _levels(words[key][ran], notation, place)) for key in settings]
    axes = [axis.by_load(figures.get("offered_pps")) for axis in axes]
    simulated = {WARNINGS_COLUMN, ERROR_COLUMN} <= set(frame.columns) or any(
        key.startswith(_SIMULATED_ONLY) for key in frame.columns
    )
    return Sheet(
        name,
        measured=not simulated,
        axes=named([axis for axis in axes if len(axis.levels) > 1]),
        fixed=[axis for axis in axes if len(axis.levels) == 1],
        figures=figures.dropna(axis="columns", how="all").reset_index(drop=True),
        texts=words.loc[ran, list(_TEXTS)].reset_index(drop=True),
        notes=list(compress(notes, ran)),
        failures=words.loc[~ran, [*settings, ERROR_COLUMN]],
    )


def _is_series(frame: pd.DataFrame) -> bool:
    """A table of measurements may have a time of its own, which is then one of its settings."""
    return TIME in frame and any(str(key).startswith("queues.") for key in frame.columns)


def _numeric(frame: pd.DataFrame) -> list[str]:
    sampled = _OF_A_SAMPLE if _is_series(frame) else ()
    return [
        key
        for key in frame.columns
        if key.startswith(sampled) or (_key(key) not in _TEXTS and keys.result_key(key))
    ]


def _key(name: str) -> str | None:
    sampled = "_".join(name.lower().split())
    return sampled if sampled.startswith(_OF_A_SAMPLE) else tables.column_key(name, _blank())


@functools.cache
def _blank() -> Scenario:
    return Scenario.parse('profile = ""')


def _with_plain_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Converts the figures at one go if all are plain, as a sweep's millions are."""
    numeric = _numeric(frame)
    try:
        return frame.replace({key: {"": "nan"} for key in numeric}).astype(
            dict.fromkeys(numeric, float)
        )
    except ValueError:
        return frame


def _words(column: pd.Series[Any] | None, index: pd.Index[Any]) -> pd.Series[Any]:
    def text(cell: object) -> str:
        value = tables.plain_value(cell)
        whole = isinstance(value, float) and value.is_integer()
        return "" if value is pd.NA or value == "" else cell_text(int(value) if whole else value)

    cells = [""] * len(index) if column is None else [text(cell) for cell in column.tolist()]
    return pd.Series(cells, index, object, None if column is None else column.name)


def _levels(
    column: pd.Series[Any], notation: Notation, place: Callable[[int], str]
) -> pd.Series[Any]:
    """A setting as `validate` reads it. In a column of the user's own, only fractions change."""
    known = parameter_of(str(column.name))

    def level(cell: str) -> str:
        if not cell or not (known or _FRACTION.fullmatch(cell)):
            return cell
        value = tables.setting(cell, known.kind if known else "number", notation)
        if known and known.kind == "flag":
            return spelled(_blank().with_({known.key: value}, ""), known.key)
        return cell_text(value)

    return _read(column, level, place)


def _numbers(
    column: pd.Series[Any], notation: Notation, place: Callable[[int], str]
) -> pd.Series[float]:
    key = str(column.name)

    def number(cell: object) -> float:
        return np.nan if is_blank(cell) else measurement(cell, key, notation)

    if not pd.api.types.is_numeric_dtype(column):
        return _read(_words(column, column.index), number, place).astype(float)
    column = column.astype(float).replace([np.inf, -np.inf], np.nan)
    if keys.is_measurable(key) and not key.startswith(_OF_A_SAMPLE):
        _read(column[(column < 0) | (column > largest(key))], number, place)
    return column


def _read(
    cells: pd.Series[Any], read: Callable[[Any], object], place: Callable[[int], str]
) -> pd.Series[Any]:
    """Reads each distinct cell once, and names the first row that has a bad one."""
    values = {}
    distinct = cells.drop_duplicates()
    for row, cell in zip(distinct.index, distinct, strict=True):
        try:
            values[cell] = read(cell)
        except ValueError as error:
            raise InputError(f"{place(row)}: {cells.name}: {error}") from None
    return cells.map(values)
