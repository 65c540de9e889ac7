"""The parts of a page, and their HTML. Every string in them is plain text until it gets here."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from plotly.offline import get_plotlyjs

from nicsim._core import __version__

_OUT_OF_RANGE = "outside the range that the profile was calibrated on"
_WARNINGS_SHOWN = 12


class Key(NamedTuple):
    """An entry of a legend. A click on it hides the traces of that name."""

    text: str
    colour: str
    shape: str = "solid"


@dataclass(frozen=True)
class Chart:
    """Plotly's `data` and `layout`, in which text has already passed through `charts.label`."""

    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]
    legend: Sequence[Key] = ()
    note: str = ""
    height: int = 300


@dataclass(frozen=True)
class Table:
    """`align` has `<` or `>` for each column."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    note: str = ""
    folded: bool = False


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
        if len(texts) > _WARNINGS_SHOWN:
            more = f"The result holds {len(texts) - _WARNINGS_SHOWN:,} more warnings."
            self.notices.append(Notice("warning", more))

    def doubt_costs(self) -> None:
        """For a result without intervals, which does not say what its profile rests on."""
        text = (
            "Costs are assumed, unless the profile was calibrated. No error bar covers them here."
        )
        self.notices.append(Notice("assumed", text))


def is_out_of_range(warning: str) -> bool:
    return _OUT_OF_RANGE in warning


def render(title: str, sections: Sequence[Section]) -> str:
    """The page's policy lets its own two scripts run, and nothing load."""
    assets = Path(__file__).parent
    scripts = [get_plotlyjs(), (assets / "page.js").read_text("utf-8")]
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string((assets / "page.html").read_text("utf-8")).render(
        title=title,
        sections=sections,
        version=__version__,
        style=(assets / "page.css").read_text("utf-8"),
        scripts=scripts,
        digests=[digest.decode() for digest in digests],
    )
