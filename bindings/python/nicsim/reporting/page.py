"""The parts of a page, and their HTML. Every string in them is plain text until it gets here."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import itables
import jinja2
from plotly.offline import get_plotlyjs

from nicsim._core import __version__
from nicsim.files.wording import counted

_OUT_OF_RANGE = "outside the range that the profile was calibrated on"
_WARNINGS_SHOWN = 12
_PLAIN_ROWS = 50
_PROSE_LENGTH = 12


class Key(NamedTuple):
    """An entry of a legend. A click on it hides the traces of that name."""

    text: str
    colour: str
    shape: str = "solid"


class Menu(NamedTuple):
    """A choice among a chart's traces. Each trace's `meta` has its option for every menu."""

    name: str
    options: Sequence[str]
    first: int = 0


class Ranked(NamedTuple):
    """A cell that sorts by a number which its text does not spell: `500kpps` before `1Mpps`."""

    text: str
    rank: float


@dataclass(frozen=True)
class Chart:
    """Plotly's `data` and `layout`, in which text has already passed through `charts.label`."""

    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]
    legend: Sequence[Key] = ()
    note: str = ""
    height: int = 300
    menus: Sequence[Menu] = ()


@dataclass(frozen=True)
class Table:
    """`align` has `<` for each column of words, and `>` for each of numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Ranked]]
    align: str
    note: str = ""
    folded: bool = False
    sortable: bool = True

    def classes(self) -> list[str | None]:
        """For each column. Numbers never wrap, and longer texts get room."""
        longest = (max(map(len, cells)) for cells in zip(*self.rows, strict=True))
        return [
            "number" if side == ">" else "prose" if length > _PROSE_LENGTH else None
            for side, length in zip(self.align, longest, strict=True)
        ]


@dataclass(frozen=True)
class Script:
    title: str
    lines: Sequence[str]


class Tile(NamedTuple):
    """A headline figure."""

    name: str
    value: str
    note: str = ""


class Notice(NamedTuple):
    mark: str
    text: str


@dataclass
class Section:
    """One result, from its answer down to the evidence."""

    title: str
    marks: list[str]
    answers: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    parts: list[Chart | Table | Script] = field(default_factory=list)

    def add(self, *parts: Chart | Table | Script | None) -> None:
        """Leaves out whatever has nothing to show."""
        self.parts += [p for p in parts if p and (not isinstance(p, Table) or p.rows)]

    def warn(self, warnings: Iterable[str]) -> None:
        """Those of settings beyond the calibration come first."""
        texts = sorted(warnings, key=lambda text: not is_out_of_range(text))
        for text in texts[:_WARNINGS_SHOWN]:
            self.notices.append(
                Notice("out of range" if is_out_of_range(text) else "warning", text)
            )
        more = [[text] for text in texts[_WARNINGS_SHOWN:]]
        self.add(Table(counted(len(more), "more warning"), ["Warning"], more, "<", folded=True))

    def warn_of_rows(self, counts: Mapping[str, int]) -> None:
        """Warnings that differ only in their numbers share a line, and a table has them all."""
        kinds: dict[str, list[str]] = {}
        for text in sorted(counts, key=lambda text: -counts[text]):
            kinds.setdefault(re.sub(r"\d[\d.,]*", "", text), []).append(text)
        self.warn(
            counted(sum(counts[text] for text in texts), "row" if len(texts) == 1 else "warning")
            + f"{' like this' * (len(texts) > 1)}: {texts[0]}"
            for texts in kinds.values()
        )
        if len(kinds) < len(counts):
            rows = [[f"{counts[text]:,}", text] for texts in kinds.values() for text in texts]
            self.add(Table("Every warning", ["Rows", "Warning"], rows, "><", folded=True))

    def doubt_costs(self) -> None:
        """For a result without intervals, which does not say what its profile rests on."""
        text = (
            "Costs are assumed, unless the profile was calibrated. No error bar covers them here."
        )
        self.notices.append(Notice("assumed", text))


def is_out_of_range(warning: str) -> bool:
    return _OUT_OF_RANGE in warning


def render(title: str, sections: Sequence[Section]) -> str:
    """The page's policy lets its own scripts run, and nothing load."""
    assets = Path(__file__).parent
    # DataTables comes as a module, which page.js can import only from a blob of its text.
    tables = Path(itables.options.dt_bundle)
    scripts = [get_plotlyjs(), (assets / "page.js").read_text("utf-8")]
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string((assets / "page.html").read_text("utf-8")).render(
        title=title,
        sections=sections,
        version=__version__,
        plain_rows=_PLAIN_ROWS,
        styles=[p.read_text("utf-8") for p in (tables.with_suffix(".css"), assets / "page.css")],
        table_library=tables.read_text("utf-8"),
        scripts=scripts,
        digests=[digest.decode() for digest in digests],
    )
