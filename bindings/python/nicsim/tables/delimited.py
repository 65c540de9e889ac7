"""Splits CSV into cells as people and spreadsheets save it. It knows nothing of their meaning."""

import csv
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from nicsim._core import InputError
from nicsim.files.inputs import decode, require_count

MAX_LINES = 2_000_000
MAX_COLUMNS = 65_536
MAX_CELLS = 25_000_000

_DELIMITERS = ",;\t|"
# The header is looked for in so many lines, by so many cells of each, and so many names in all.
_HEADER_WITHIN = 1000
_NAMES_PER_LINE = 64
_NAMES_TRIED = 4000
_LONGEST_NAME = 300
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a"
# A spreadsheet that is set to another separator starts a cell after that too.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=['\" ]*+[=+@-])")
FORMULA_GUARD = re.compile(r"(?:^|(?<=[;\t\r\n]))'(?=['\" ]*+[=+@-])")

_NUMBER = re.compile(r"([+-]?)((?:\d{1,3}(?:[\s'\u2019_]\d{3}(?!\d))+)?[\d.,]*)(.*)", re.DOTALL)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WELL_FORMED = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}


@dataclass(frozen=True)
class Grid:
    """A header and the rows below it, each as long as the header and with its line number."""

    header: list[str]
    header_line: int
    rows: list[tuple[int, list[str]]]
    delimiter: str


def split(data: bytes, source: str, is_column: Callable[[str], bool]) -> Grid:
    """Finds the encoding, the delimiter and the header: the line with most column names."""
    lines = _lines(data, source)
    start, delimiter = _find_header(lines, source, is_column)
    require_shape(len(lines) - start - 1, lines[start].count(delimiter) + 1, source)
    widest = max(line.count(delimiter) for line in islice(lines, start, None))
    require_count(widest + 1, MAX_COLUMNS, "columns", source)
    records = _records(lines, start, delimiter, source)
    header_line, header = next(records, (0, []))
    if not header:
        raise _empty(source)
    rows = []
    for line, cells in records:
        if any(cells[len(header) :]):
            raise InputError(
                f"{source}:{line}: {len(cells)} cells under a header of {len(header)}; "
                f"put quotes around a value that holds {delimiter!r}"
            )
        # Tables that were joined with `cat` repeat their header.
        if cells != header:
            rows.append((line, (cells + [""] * len(header))[: len(header)]))
    return Grid(header, header_line, rows, delimiter)


def require_shape(lines: int, columns: int, source: str) -> None:
    """Raises InputError for a table that is too long, too wide, or both together."""
    require_count(lines, MAX_LINES, "lines", source)
    require_count(columns, MAX_COLUMNS, "columns", source)
    require_count(lines * columns, MAX_CELLS, "cells", source)


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula. `split` removes it."""
    return _FORMULA.sub("'", text)


class Notation:
    """How one file writes its numbers. `1,234` alone is ambiguous, but others may settle it."""

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        self._delimiter = delimiter
        # A cell with a unit is text to a spreadsheet, which leaves its mark as it was typed.
        bare = (digits for _, digits, unit in map(_digits, cells) if not unit)
        self._marks = set(map(_decimal_mark, bare)) - {None}

    def plain(self, cell: str) -> str:
        """The cell with a decimal point and no grouping. Raises ValueError if it is ambiguous."""
        sign, digits, unit = _digits(cell)
        either = _EITHER_WAY.fullmatch(digits)
        mark = self._settle(digits, unit) if either else _decimal_mark(digits)
        if mark == ",":
            digits = digits.replace(".", "").replace(",", ".")
        elif mark == ".":
            digits = digits.replace(",", "")
        return sign + digits + unit

    def _settle(self, digits: str, unit: str) -> str | None:
        if "." in digits and (unit or self._delimiter == ","):
            return "."
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if "." in digits and self._delimiter != ";" and not self._marks:
            return "."
        whole, fraction = re.split("[.,]", digits)
        raise ValueError(
            f"{digits} is ambiguous, as its mark may group thousands or start decimals; "
            f"write {whole}{fraction} or {digits}0"
        )


def _digits(cell: str) -> tuple[str, str, str]:
    """The sign, the digits with their commas and points, and whatever follows."""
    match = _NUMBER.fullmatch(cell)
    assert match, "every part of the pattern is optional"
    return match[1], re.sub(r"[^\d.,]", "", match[2]), match[3]


def _decimal_mark(digits: str) -> str | None:
    """The one decimal mark under which the digits make sense, if there is just one."""
    marks = [mark for mark, form in _WELL_FORMED.items() if form.fullmatch(digits)]
    return marks[0] if len(marks) == 1 else None


def _lines(data: bytes, source: str) -> list[str]:
    # Counting the bytes refuses most of what is too large before any copy is made of it.
    require_count(data.count(b"\n"), MAX_LINES, "lines", source)
    for delimiter in _DELIMITERS.encode():
        require_count(data.count(delimiter), MAX_CELLS, "cells", source)
    text = decode(data, source, "is neither text nor Parquet; save the table as CSV")
    require_count(text.count("\n"), MAX_LINES, "lines", source)
    for character in _INVISIBLE:
        text = text.replace(character, "")
    return text.removesuffix("\n").split("\n")


def _empty(source: str) -> InputError:
    return InputError(f"{source}: is empty; a table needs a header and at least one row")


def _is_remark(line: str) -> bool:
    return line.lstrip(' \t"').startswith("#") or not line.strip(_DELIMITERS + ' "\n\xa0')


def _find_header(
    lines: list[str], source: str, is_column: Callable[[str], bool]
) -> tuple[int, str]:
    best: tuple[tuple[int, int], int, str] | None = None
    is_known = functools.cache(is_column)
    candidates = (index for index, line in enumerate(lines) if not _is_remark(line))
    for index in islice(candidates, _HEADER_WITHIN):
        for delimiter in _DELIMITERS:
            cells = lines[index].split(delimiter, _NAMES_PER_LINE)[:_NAMES_PER_LINE]
            names = [name for cell in cells if (name := cell.strip()[:_LONGEST_NAME])]
            known = sum(is_known(name.strip('" ')) for name in names)
            if known == len(names) > 1:
                return index, delimiter
            # With no known name anywhere, the widest line is the one to complain about.
            score = (known, 0 if known else len(names))
            if best is None or score > best[0]:
                best = (score, index, delimiter)
        if (best and best[0][0] > 1) or is_known.cache_info().currsize > _NAMES_TRIED:
            break
    if best is None:
        raise _empty(source)
    return best[1], best[2]


def _unguarded(cell: str) -> str:
    return FORMULA_GUARD.sub("", cell) if "'" in cell else cell


def _records(
    lines: list[str], start: int, delimiter: str, source: str
) -> Iterator[tuple[int, list[str]]]:
    line = start + 1
    # A remark may hold a lone quote, so it must not reach the CSV reader.
    text = ("\n" if each.lstrip().startswith("#") else each + "\n" for each in lines[start:])
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [_unguarded(cell.strip()) for cell in record]
            if any(cells) and not cells[0].startswith("#"):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}:{line}: {error}; is a quote left open?") from None
