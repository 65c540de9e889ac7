"""Collects a sweep's rows on disk, and gives them back as CSV, Parquet or a DataFrame.

The columns are known only at the end, since a later point may have more cores or other streams.
"""

from __future__ import annotations

import codecs
import csv
import io
import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from nicsim._core import InputError
from nicsim.files import formats
from nicsim.files.output import replacing, writing_to
from nicsim.files.wording import cell_text as cell_text  # The first release had it here.
from nicsim.tables.delimited import guarded
from nicsim.tables.reader import ERROR_COLUMN

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

WARNINGS_COLUMN = "warnings"

_ROWS_PER_BATCH = 4096
_WARNINGS_COUNTED = 100


@dataclass(frozen=True, slots=True)
class Outcome:
    """One point's settings, with its figures or the reason it has none."""

    settings: dict[str, Any]
    figures: dict[str, Any]
    error: Exception | None


def check_format(path: Path) -> None:
    """Raises InputError unless a table can be written under this name."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: unknown format; end the name with .csv or .parquet")


def csv_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula stays text."""
    # The csv module would leave a lone CR unquoted, which ends the row.
    text = cell_text(value).replace("\r", "\n")
    return guarded(text) if isinstance(value, str | list) else text


def write_series(series: pd.DataFrame, path: Path) -> None:
    """Writes CSV or Parquet, by the name's ending."""
    marked = series.copy().assign(**{formats.KEY: formats.TABLE})
    with replacing(path) as file:
        if path.suffix.lower() == ".csv":
            marked.to_csv(file, index=False, lineterminator="\n")
        else:
            marked.to_parquet(file, index=False)


class SweepTable:
    """Memory does not grow with the rows, which wait in a temporary file in `directory`."""

    def __init__(self, varied: Sequence[str], directory: Path | None = None) -> None:
        self.varied = [key for key in varied if key != formats.KEY]
        self.failures = 0
        self.first_error: Exception | None = None
        self.warnings: Counter[str] = Counter()
        """How many points gave each of the first few warnings."""
        self._figures: list[str] = []
        self._types: dict[str, set[type]] = {key: set() for key in varied}
        self._types |= {formats.KEY: {int}, WARNINGS_COLUMN: {str}, ERROR_COLUMN: {str}}
        self._size = 0
        self._directory = directory or tempfile.gettempdir()
        self._spool = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115 (closed by __exit__)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # A failed write was reported, and would only fail again.
            self._spool.close()

    def __len__(self) -> int:
        return self._size

    @property
    def columns(self) -> list[str]:
        """The varied keys, any point's scalar result keys, `format`, `warnings` and `error`."""
        return [*self.varied, *self._figures, formats.KEY, WARNINGS_COLUMN, ERROR_COLUMN]

    def add(self, outcome: Outcome) -> None:
        """Appends a row."""
        scalars = {k: v for k, v in outcome.figures.items() if not isinstance(v, list)}
        self._admit(list(scalars))
        row = outcome.settings | scalars | {formats.KEY: formats.TABLE}
        if warnings := outcome.figures.get(WARNINGS_COLUMN):
            row[WARNINGS_COLUMN] = " | ".join(warnings)
            room = len(self.warnings) < _WARNINGS_COUNTED
            self.warnings.update(text for text in warnings if room or text in self.warnings)
        if outcome.error:
            row[ERROR_COLUMN] = " ".join(str(outcome.error).split())
            self.failures += 1
            self.first_error = self.first_error or outcome.error
        for key, value in row.items():
            if value is not None:
                too_wide = isinstance(value, int) and value.bit_length() > 63
                self._types[key].add(str if too_wide else type(value))
        with writing_to(self._directory):
            self._spool.seek(0, io.SEEK_END)
            pickle.dump(row, self._spool)
            self._spool.flush()
        self._size += 1

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows in order. Each lacks the keys for which it has no value."""
        self._spool.seek(0)
        for _ in range(self._size):
            yield pickle.load(self._spool)

    def to_frame(self) -> pd.DataFrame:
        """The same table as reading the Parquet file would give."""
        import pyarrow as pa

        frame: pd.DataFrame = pa.Table.from_batches(self._batches(), self._schema()).to_pandas()
        return frame

    def write(self, path: Path) -> None:
        """Writes CSV or Parquet, by the name's ending, and replaces the file only when done."""
        check_format(path)
        with replacing(path) as file:
            if path.suffix.lower() == ".csv":
                self._write_csv(file)
            else:
                self._write_parquet(file)

    def _admit(self, figures: list[str]) -> None:
        """Puts each new key after the one that precedes it in this result."""
        followers: dict[str | None, list[str]] = {}
        known = None
        for key in figures:
            if key in self._types:
                known = key
            else:
                followers.setdefault(known, []).append(key)
                self._types[key] = set()
        if followers:
            self._figures = followers.get(None, []) + [
                each for key in self._figures for each in (key, *followers.get(key, ()))
            ]

    def _write_csv(self, file: BinaryIO) -> None:
        writer = csv.writer(codecs.getwriter("utf-8")(file, "replace"), lineterminator="\n")
        writer.writerow(columns := self.columns)
        for row in self.rows():
            writer.writerow(csv_cell(row.get(key)) for key in columns)

    def _write_parquet(self, file: BinaryIO) -> None:
        import pyarrow.parquet as pq

        with pq.ParquetWriter(file, self._schema()) as writer:
            for batch in self._batches():
                writer.write_batch(batch)

    def _schema(self) -> pa.Schema:
        import pyarrow as pa

        def arrow_type(types: set[type]) -> pa.DataType:
            if types == {bool}:
                return pa.bool_()
            if types == {int}:
                return pa.int64()
            return pa.float64() if types <= {int, float} else pa.string()

        return pa.schema([(key, arrow_type(self._types[key])) for key in self.columns])

    def _batches(self) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        schema = self._schema()
        texts = [field.name for field in schema if field.type == pa.string()]
        rows = self.rows()
        while batch := list(islice(rows, _ROWS_PER_BATCH)):
            for row in batch:
                row.update({key: cell_text(row[key]) for key in texts if row.get(key) is not None})
            yield pa.RecordBatch.from_pylist(batch, schema)
