"""Splits CSV into rows. Each line below the header is a row, a remark or a named error."""

import csv
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from nicsim._core import InputError
from nicsim.files.inputs import decode, require_count
from nicsim.files.wording import counted

MAX_LINES = 2_000_000
MAX_COLUMNS = 65_536
MAX_CELLS = 25_000_000

NOTES = re.compile(r"(?i)(note|comment|remark)s?")
FAILED_FORMULA = re.compile(r"#(N/[ABD]|NV|\u041d/\u0414|[^\sa-z#]+[!?])|Err:\d{3}")
"""What a spreadsheet leaves in such a cell: `#N/A`, `#DIV/0!`, `#WERT!`."""
# A spreadsheet that is set to another separator starts a cell after that too.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=['\" ]*+[=+@-])")
FORMULA_GUARD = re.compile(r"(?:^|(?<=[;\t\r\n]))'(?=['\" ]*+[=+@-])")

# No key holds one of these, so the header shows which is in use.
_DELIMITERS = ",;\t|"
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a"
_AMOUNT = re.compile(r'[\s"]*\d[\d.,]*+(e[+-]\d+)? ?[\w/%]*+[\s"]*')
# The header is looked for in so many lines, by so many cells of each, and so many names in all.
_HEADER_WITHIN, _NAMES_PER_LINE, _NAMES_TRIED = 1000, 64, 4000


@dataclass(frozen=True)
class Grid:
    """A header and the rows below it, each as long as the header and with its line number."""

    header: list[str]
    header_line: int
    rows: list[tuple[int, list[str]]]
    delimiter: str


def split(data: bytes, source: str, is_column: Callable[[str], bool]) -> Grid:
    """`is_column` tells the header from the titles above it."""
    lines = _lines(data, source)
    start, delimiter = _find_header(lines, source, is_column)
    require_shape(len(lines) - start - 1, lines[start].count(delimiter) + 1, source)
    widest = max(line.count(delimiter) for line in islice(lines, start, None))
    require_count(widest + 1, MAX_COLUMNS, "columns", source)

    numbered = enumerate(lines, start=1)
    rest = (line for _, line in numbered)
    header: list[str] = []
    rows = []
    for number, line in numbered:
        try:
            if number <= start:
                _check_title(line, delimiter)
            elif not header:
                header = _record(line.lstrip("# "), rest, delimiter)
            elif not _is_remark(line) or _is_row(line, header, delimiter, is_column):
                cells = _record(line, rest, delimiter)
                # Tables that were joined with `cat` repeat their header.
                if any(cells) and cells != header:
                    rows.append((number, _fitted(cells, header, delimiter)))
            elif _is_remark(lines[start]):
                _check_repeat(line, header, delimiter, is_column)
        except ValueError as error:
            raise InputError(f"{source}:{number}: {error}") from None
    return Grid(header, start + 1, rows, delimiter)


def require_shape(lines: int, columns: int, source: str) -> None:
    """Raises InputError for a table that is too long, too wide, or both together."""
    require_count(lines, MAX_LINES, "lines", source)
    require_count(columns, MAX_COLUMNS, "columns", source)
    require_count(lines * columns, MAX_CELLS, "cells", source)


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula. `split` removes it."""
    return _FORMULA.sub("'", text)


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


def _is_remark(line: str) -> bool:
    is_empty = not line.strip(_DELIMITERS + ' "`\xa0') and line.count('"') % 2 == 0
    return is_empty or line.lstrip(' \t"').startswith("#")


def _find_header(
    lines: list[str], source: str, is_column: Callable[[str], bool]
) -> tuple[int, str]:
    """The first line that names two columns, or else the one to complain about."""
    is_known = functools.cache(is_column)

    def rank(index: int, delimiter: str) -> tuple[int, int]:
        cells = lines[index].lstrip("# ").split(delimiter, _NAMES_PER_LINE)[:_NAMES_PER_LINE]
        names = [name for cell in cells if (name := cell.strip('" \t\xa0')[:300])]
        known = (name[0].isalpha() and is_known(name) for name in names)
        count = len(names) * all(known) if delimiter == " " else sum(known)
        return count, 0 if count or delimiter == " " else len(names)

    def best(indices: Sequence[int]) -> tuple[tuple[int, int], int, str]:
        found = (-1, 0), 0, ""
        for index in indices:
            ranked = [(rank(index, each), index, each) for each in _DELIMITERS + " "]
            found = max(found, *ranked, key=lambda candidate: candidate[0])
            if found[0][0] > 1 or is_known.cache_info().currsize > _NAMES_TRIED:
                break
        return found

    plain = list(
        islice((i for i, line in enumerate(lines) if not _is_remark(line)), _HEADER_WITHIN)
    )
    if not plain:
        raise InputError(f"{source}: is empty; a table needs a header and at least one row")
    found = best(plain)
    # NumPy's savetxt writes the header as a remark, and parts cells with spaces unless told not to.
    is_headless = not found[0][0] and re.search(r"(?<![\w.])\d", lines[plain[0]])
    if is_headless and (remarked := best(range(plain[0])[::-1]))[0][0] > 0:
        found = remarked
    return found[1:]


def _record(first: str, rest: Iterator[str], delimiter: str) -> list[str]:
    """The cells that start on this line. A quoted one may take more lines from `rest`."""

    def lines() -> Iterator[str]:
        yield first + "\n"
        for line in rest:
            yield line + "\n"
        raise ValueError("a quote that opens here is never closed")

    try:
        cells = next(csv.reader(lines(), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{error}; is a quote left open?") from None
    if '"' in first:
        for cell in cells:
            # Two stray quotes make valid CSV, with the rows between them inside one cell.
            spans_a_row = "\n" in cell and cell.count(delimiter) >= len(cells) - 1
            if spans_a_row and any(map(_AMOUNT.fullmatch, re.split(f"[{delimiter}\n]", cell))):
                raise ValueError("a quote that opens here takes in the rows below; remove it")
    return [FORMULA_GUARD.sub("", cell.strip()) if "'" in cell else cell.strip() for cell in cells]


def _fitted(cells: list[str], header: list[str], delimiter: str) -> list[str]:
    """Only notes may be left off the end, since a gap elsewhere would shift the numbers."""
    shape = f"{counted(len(cells), 'cell')} under a header of {len(header)}"
    if any(cells[len(header) :]):
        raise ValueError(f"{shape}; put quotes around a value that holds {delimiter!r}")
    if any(name and not NOTES.fullmatch(name) for name in header[len(cells) :]):
        raise ValueError(
            f"{shape}; keep the {delimiter!r} of an empty cell, or start a remark with #"
        )
    return cells[: len(header)] + [""] * (len(header) - len(cells))


def _is_row(line: str, header: list[str], delimiter: str, is_column: Callable[[str], bool]) -> bool:
    """Whether a line's `#` belongs to its first cell."""
    first, *others = (cell.strip(' "') for cell in line.lstrip().split(delimiter))
    if FAILED_FORMULA.fullmatch(first) or re.fullmatch("###+", first):
        return any(others)
    if not any(map(_AMOUNT.fullmatch, others)) or not header[0] or is_column(header[0]):
        return False
    if line.lstrip().startswith("#"):
        raise ValueError(
            f"may be a row or a remark, as '{header[0]}' is free text; put quotes around its first "
            "cell, or delete the line"
        )
    return True


def _check_title(line: str, delimiter: str) -> None:
    cells = [cell for cell in line.split(delimiter) if cell.strip(' "')]
    amounts = sum(bool(_AMOUNT.fullmatch(cell)) for cell in cells)
    if amounts > max(len(cells) / 2, 1) and not _is_remark(line):
        raise ValueError("is a row above the header; move it below, or start it with #")


def _check_repeat(
    line: str, header: list[str], delimiter: str, is_column: Callable[[str], bool]
) -> None:
    names = [name for cell in line.lstrip("# ").split(delimiter) if (name := cell.strip())]
    if len(names) > 1 and names != header and all(map(is_column, names)):
        raise ValueError("is a second header with other columns; give each table a file")
