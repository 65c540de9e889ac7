"""Standard output: headings, tables and numbers, laid out alike in every command."""

import json
import sys
from collections.abc import Iterable, Sequence

from nicsim.files.wording import printable

# A file or a pipe has no edge, so tables are not folded to fit one.
_UNBOUNDED_WIDTH = 10_000


def print_json(document: object) -> None:
    """Equal documents give equal bytes."""
    print(json.dumps(document, indent=2))


class Page:
    """Prints blocks with a blank line between them. No text is ever read as markup."""

    def __init__(self) -> None:
        from rich.console import Console

        width = None if sys.stdout.isatty() else _UNBOUNDED_WIDTH
        self._console = Console(width=width, markup=False, emoji=False, highlight=False)
        self._blank = True

    def heading(self, text: str) -> None:
        """Starts a block."""
        self.gap()
        self.text(text, style="bold")

    def gap(self) -> None:
        """Starts a block that needs no heading."""
        if not self._blank:
            self._console.print()
        self._blank = True

    def text(self, text: str, style: str = "") -> None:
        """A line of prose."""
        self._console.print(printable(text), style=style)
        self._blank = False

    def block(
        self, heading: str, header: Sequence[str], rows: Sequence[Sequence[str]], align: str
    ) -> None:
        """A table under a heading, or nothing if it has no rows."""
        if rows:
            self.heading(heading)
            self.table(header, rows, align)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
        """`align` has `<` or `>` for each column. With no header, the table is a plain list."""
        from rich.table import Table

        table = Table(box=None, show_header=bool(header), header_style="dim", pad_edge=False)
        for name, side in zip(header or [""] * len(align), align, strict=True):
            table.add_column(
                printable(name), justify="left" if side == "<" else "right", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(printable, row))
        with self._console.capture() as capture:
            self._console.print(table)
        print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n")
        self._blank = False


def stacked(key: str) -> str:
    """A dotted key on two lines, which keeps its column narrow."""
    table, dot, rest = key.rpartition(".")
    return f"{table}{dot}\n{rest}" if dot else key
