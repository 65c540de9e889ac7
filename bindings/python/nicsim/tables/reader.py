"""Reads tables of points and of measurements: a row is a configuration, a column a dotted key."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from nicsim._core import InputError, bundled_text
from nicsim.core import keys
from nicsim.core.scenario import Scenario, parameters
from nicsim.files import catalog, formats
from nicsim.files.inputs import read_within
from nicsim.files.wording import suggestion
from nicsim.tables import delimited
from nicsim.tables.delimited import FAILED_FORMULA, NOTES
from nicsim.tables.figures import contradictions, is_blank, measurement
from nicsim.tables.notation import Notation

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Sequence[Mapping[str, object]]"
"""A CSV or Parquet file, a bundled table's name, a DataFrame, or a list of rows."""

ERROR_COLUMN = "error"
MAX_BYTES = 256 * 2**20

_NUMERIC_KINDS = {"count", "number", "bytes", "duration", "bit_rate", "frequency", "rate", "cost"}
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")


@dataclass(frozen=True, slots=True)
class Row:
    """One configuration. Empty cells are left out."""

    source: str
    """Where the row is, for messages: `fit.csv:3`."""
    settings: dict[str, Any]
    measured: dict[str, float]
    failed: bool
    """The sweep that wrote this row could not run it."""
    notes: str = ""
    doubt: str = ""
    """Why its figures cannot all be right."""


@dataclass(frozen=True)
class Table:
    """Rows, with the scenario keys and numeric result keys among the columns."""

    source: str
    varied: list[str]
    figures: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class _Cells:
    source: str
    header: list[str]
    header_source: str
    rows: Sequence[tuple[str, Sequence[Any]]]
    delimiter: str = ","


def read_table(table: TableLike, scenario: Scenario) -> Table:
    """Reads any form of table. The scenario is needed for the names of its NICs, apps and streams.

    Columns and measurements are checked here, and settings when a row is applied to a scenario.
    """
    cells = _cells(table, scenario)
    # A newer table may have columns that this release lacks, so its version is checked first.
    for index, name in enumerate(cells.header):
        if name.lower() == formats.KEY:
            formats.check_column((row[index] for _, row in cells.rows), cells.source)
    columns = _columns(cells, scenario)
    if not cells.rows:
        raise InputError(f"{cells.source}: has a header but no rows")

    kinds = {
        key: _kind(key, scenario)
        for key in columns
        if key != ERROR_COLUMN and not keys.result_key(key)
    }
    figures = dict.fromkeys(
        key for key in columns if keys.result_key(key) and keys.is_measurable(key)
    )
    numbers = (
        row[index]
        for key, index in columns.items()
        for _, row in cells.rows
        if isinstance(row[index], str) and (key in figures or is_number(row[index], kinds.get(key)))
    )
    notation = Notation(numbers, cells.delimiter)
    remarks = [index for index, name in enumerate(cells.header) if NOTES.fullmatch(name)]

    rows = []
    for source, row in cells.rows:
        notes = "; ".join(str(row[index]) for index in remarks if row[index] not in (None, ""))
        filled = {key: row[index] for key, index in columns.items() if row[index] not in (None, "")}
        settings, measured = {}, {}
        try:
            for key, cell in filled.items():
                place = f"{source}: {key}"
                if key in kinds:
                    settings[key] = setting(cell, kinds[key], notation)
                elif key in figures and not is_blank(cell):
                    measured[key] = measurement(cell, key, notation)
            place = source
            failed = has_failed(filled.get(ERROR_COLUMN))
            rows.append(Row(source, settings, measured, failed, notes, *contradictions(measured)))
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
    if len(rows) > 1:
        refuse_total(rows[-1].notes, rows[-1].source)
    return Table(cells.source, list(kinds), list(figures), rows)


def refuse_total(notes: str, source: str) -> None:
    """Raises InputError if the notes of a table's last row show that it is no measurement."""
    if _TOTAL.fullmatch(notes):
        raise InputError(f"{source}: is a total of the rows above; delete it")


def has_failed(error: object) -> bool:
    """By a row's cell in the error column. Raises ValueError if that holds a margin of error."""
    if re.fullmatch(r"[\d.,±+/%\s-]*\d[%\s]*", str(error)):
        raise ValueError(
            f"the column '{ERROR_COLUMN}' says why a row failed, but holds {error}; name it 'notes'"
        )
    return not is_blank(error) and str(error).lower() not in ("false", "no", "ok")


def plain_value(value: Any) -> Any:
    """Python's own type for a NumPy or pandas value, and None for a missing one."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _cells(table: TableLike, scenario: Scenario) -> _Cells:
    if isinstance(table, str | os.PathLike):
        source = os.fspath(table)
        data = contents(source)
        if data.startswith(b"PAR1"):
            from nicsim.tables.parquet import read_frame

            return _frame_cells(read_frame(data, source), source)
        grid = delimited.split(data, source, lambda name: bool(column_key(name, scenario)))
        rows = [(f"{source}:{line}", cells) for line, cells in grid.rows]
        return _Cells(source, grid.header, f"{source}:{grid.header_line}", rows, grid.delimiter)
    if isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        return _record_cells(table)

    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise InputError("a table is a file's name, a DataFrame or a list of dicts, one for a row")
    return _frame_cells(table, "table")


def contents(source: str) -> bytes:
    """The bytes of a file or of a bundled table."""
    bundled = catalog.tables()
    path = Path(source)
    try:
        with path.open("rb") as file:
            return read_within(file, MAX_BYTES, source)
    except (FileNotFoundError, NotADirectoryError):
        if source in bundled:
            return bundled_text(bundled[source]).encode()
        beside = [str(other) for other in sorted(path.parent.glob("*.csv"))]
        hint = suggestion(source, [*beside, *bundled])
        raise InputError(f"{source}: no such file or bundled table{hint}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None


def _record_cells(records: Sequence[Any]) -> _Cells:
    header = list(dict.fromkeys(name for record in records for name in record))
    return _typed_cells("table", header, (map(record.get, header) for record in records))


def _frame_cells(frame: pd.DataFrame, source: str) -> _Cells:
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    values = frame.astype(object).where(frame.notna(), None)
    return _typed_cells(source, frame.columns, values.itertuples(index=False, name=None))


def _typed_cells(source: str, header: Iterable[object], rows: Iterable[Iterable[Any]]) -> _Cells:
    numbered = [
        (f"{source}, row {number}", [plain_value(cell) for cell in row])
        for number, row in enumerate(rows, start=1)
    ]
    return _Cells(source, [str(name) for name in header], source, numbered)


def column_key(name: str, scenario: Scenario) -> str | None:
    """The key that a column's name spells, if any."""
    if name.lower() == ERROR_COLUMN:
        return ERROR_COLUMN
    try:
        return keys.result_key(name) or scenario.canonical_key("_".join(name.split()))
    except InputError:
        return None


def _columns(cells: _Cells, scenario: Scenario) -> dict[str, int]:
    """The position of each key's column."""
    columns: dict[str, int] = {}
    for index, name in enumerate(cells.header):
        if not name:
            _check_nameless(cells, index)
            continue
        if name.lower() == formats.KEY or NOTES.fullmatch(name):
            continue
        key = column_key(name, scenario)
        if key is None:
            valid = [*(parameter.key for parameter in parameters()), *keys.result_sample()]
            raise InputError(
                f"{cells.header_source}: unknown column '{name[:80]}': a column is a scenario key, "
                f"a result key or 'notes'{suggestion(name, valid)}"
            )
        if key in columns:
            raise InputError(
                f"{cells.header_source}: columns {columns[key] + 1} and {index + 1} are both "
                f"'{key}'; keep one"
            )
        columns[key] = index
    return columns


def _check_nameless(cells: _Cells, index: int) -> None:
    """Lets through a spreadsheet's empty margin, and the row numbers that pandas and R write."""
    for source, row in cells.rows:
        if row[index] and not (index == 0 and str(row[index]).isdecimal()):
            raise InputError(
                f"{source}: '{row[index]}' is in column {index + 1}, which has no name"
            )


def _kind(key: str, scenario: Scenario) -> str:
    try:
        return scenario.quantity(key).kind
    except InputError:
        # `traffic.NAME.rate`, where only some variants have a stream of that name.
        *table, _, leaf = key.split(".")
        return scenario.quantity(".".join([*table, leaf])).kind


def is_number(cell: str, kind: str | None) -> bool:
    """In other kinds of setting a comma may part a list, and a point a version."""
    return kind in _NUMERIC_KINDS or (kind == "sizes" and "[" not in cell)


def setting(cell: Any, kind: str, notation: Notation) -> Any:
    """The value in a setting's cell. Raises ValueError if it is ambiguous."""
    if isinstance(cell, str) and FAILED_FORMULA.fullmatch(cell):
        raise ValueError(f"{cell} is a spreadsheet's error; give the value, or delete the row")
    if kind == "version" and isinstance(cell, str):
        return cell.replace(",", ".")
    if kind in ("version", "text", "path", "choice"):
        return cell
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)  # pandas turns whole numbers into floats in a column with gaps.
    if not isinstance(cell, str):
        return cell
    if kind == "flag" and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    if is_number(cell, kind):
        cell = notation.plain(cell)
    if re.fullmatch(r"-?\d\.\d+[eE][+-]\d\d", cell):  # As NumPy writes every number.
        return setting(float(cell), kind, notation)
    if re.fullmatch(r"-?\d{1,18}(\.0*)?", cell):
        return int(cell.partition(".")[0])
    return float(cell) if re.fullmatch(r"-?\d{1,18}\.\d+", cell) else cell
