"""Reads the numbers in a table's cells, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"([+-]?)((?:\d{1,3}(?:[\s'\u2019_]\d{3}(?!\d))+)?[\d.,]*)(.*)", re.DOTALL)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_EXPONENT = re.compile(r"[eE][+-]?\d+")
_WELL_FORMED = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}


class Notation:
    """How one file writes its numbers. `1,234` alone is ambiguous, but others may settle it."""

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        self._delimiter = delimiter
        # A cell with a unit is text to a spreadsheet, which leaves its mark as it was typed.
        self._bare: set[str] = set()
        self._typed: set[str] = set()
        for _, digits, unit in map(_digits, cells):
            if mark := _decimal_mark(digits, unit):
                (self._typed if unit and not _EXPONENT.match(unit) else self._bare).add(mark)

    def plain(self, cell: str) -> str:
        """The cell with a decimal point and no grouping. Raises ValueError if it is ambiguous."""
        sign, digits, unit = _digits(cell)
        mark = _decimal_mark(digits, unit)
        if not mark and _EITHER_WAY.fullmatch(digits):
            mark = self._settle(digits, unit)
        if mark == ",":
            digits = digits.replace(".", "").replace(",", ".")
        elif mark == ".":
            digits = digits.replace(",", "")
        return sign + digits + unit

    def _settle(self, digits: str, unit: str) -> str:
        marks = (self._typed or self._bare) if unit else (self._bare or self._typed - {"."})
        if unit and "." in digits and not self._typed and "," in marks:
            marks = {".", ","}  # It may have been typed before the spreadsheet saw the file.
        if len(marks) == 1:
            return next(iter(marks))
        if "." in digits and self._delimiter != ";" and not marks:
            return "."
        whole, fraction = re.split("[.,]", digits)
        raise ValueError(
            f"{digits} is ambiguous, as its mark may group thousands or start decimals; "
            f"write {whole}{fraction}, or add a decimal as in {digits}0"
        )


def _digits(cell: str) -> tuple[str, str, str]:
    """The sign, the digits with their commas and points, and whatever follows."""
    match = _NUMBER.fullmatch(cell)
    assert match, "every part of the pattern is optional"
    return match[1], re.sub(r"[^\d.,]", "", match[2]), match[3]


def _decimal_mark(digits: str, rest: str) -> str | None:
    """The one decimal mark under which the digits make sense, if there is just one."""
    marks = [mark for mark, form in _WELL_FORMED.items() if form.fullmatch(digits)]
    if len(marks) == 2 and _EXPONENT.match(rest):
        marks = [mark for mark in marks if mark in digits]
    return marks[0] if len(marks) == 1 else None
