"""Splits CSV into cells as people and spreadsheets save it. It knows nothing of their meaning."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from nicsim import InputError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 1000
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a"))
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")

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
    lines = io.StringIO(decode(data, source).translate(_INVISIBLE), newline=None).readlines()
    start, delimiter = _find_header(lines, source, is_column)
    records = _records(lines, start, delimiter, source)
    header_line, header = next(records)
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


def decode(data: bytes, source: str) -> str:
    """UTF-8, UTF-16, UTF-32 or, failing those, Windows-1252."""
    encodings = [name for mark, name in _MARKS if data.startswith(mark)][:1]
    if not encodings and 0 in data[:2]:
        encodings = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(f"{source}: is neither text nor Parquet; save the table as CSV")


def _is_remark(line: str) -> bool:
    return line.lstrip(' \t"').startswith("#") or not line.strip(_DELIMITERS + ' "\n\xa0')


def _find_header(
    lines: list[str], source: str, is_column: Callable[[str], bool]
) -> tuple[int, str]:
    best: tuple[tuple[int, int], int, str] | None = None
    candidates = (index for index, line in enumerate(lines) if not _is_remark(line))
    for index in islice(candidates, _HEADER_WITHIN):
        for delimiter in _DELIMITERS:
            names = [name for cell in lines[index].split(delimiter) if (name := cell.strip())]
            known = sum(is_column(name.strip('" ')) for name in names)
            if known == len(names) > 1:
                return index, delimiter
            # With no known name anywhere, the widest line is the one to complain about.
            score = (known, 0 if known else len(names))
            if best is None or score > best[0]:
                best = (score, index, delimiter)
        if best and best[0][0] > 1:
            break
    if best is None:
        raise InputError(f"{source}: is empty; a table needs a header and at least one row")
    return best[1], best[2]


def _records(
    lines: list[str], start: int, delimiter: str, source: str
) -> Iterator[tuple[int, list[str]]]:
    line = start + 1
    # A remark may hold a lone quote, so it must not reach the CSV reader.
    text = ("\n" if each.lstrip().startswith("#") else each for each in lines[start:])
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [_FORMULA_GUARD.sub("", cell.strip()) for cell in record]
            if any(cells) and not cells[0].startswith("#"):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}:{line}: {error}; is a quote left open?") from None
