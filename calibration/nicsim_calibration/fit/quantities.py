"""Scales a parameter's value, and writes it as a profile would, to four digits."""

from enum import StrEnum
from typing import Any

import numpy as np

from nicsim._core import units
from nicsim.core.scenario import Quantity, Term

_DIGITS = 4
# Times under a nanosecond are costs for each byte, which read best beside the others.
_UNITS = {
    kind: {name: size for name, size in units()[kind].items() if name != "ps"}
    for kind in ("duration", "bit_rate", "frequency")
}
_WHOLE_KINDS = ("count", "bytes", "sizes")

SCALABLE_KINDS = ("cost", "number", *_UNITS, *_WHOLE_KINDS)


class Part(StrEnum):
    """Which part of a cost is meant. Other kinds of value have only the whole."""

    WHOLE = ""
    CYCLES = "cycles"
    TIME = "time"


def size(quantity: Quantity, part: Part, clock_hz: float) -> float:
    """One number by which to compare values: for a cost, its mean time at this clock."""
    if not quantity.terms:
        return quantity.number or 0.0
    total = sum(term.weight for term in quantity.terms)
    cycles = sum(term.cycles * term.weight for term in quantity.terms) / total / clock_hz
    time = sum(term.seconds * term.weight for term in quantity.terms) / total
    return float({Part.WHOLE: cycles + time, Part.CYCLES: cycles, Part.TIME: time}[part])


def scaled(quantity: Quantity, part: Part, factor: float) -> Quantity:
    """The quantity with that part multiplied."""
    if not quantity.terms:
        return quantity._replace(number=(quantity.number or 0.0) * factor)
    of_cycles = 1.0 if part is Part.TIME else factor
    of_time = 1.0 if part is Part.CYCLES else factor
    terms = [Term(t.cycles * of_cycles, t.seconds * of_time, t.weight) for t in quantity.terms]
    return quantity._replace(terms=terms)


def with_part(quantity: Quantity, part: Part, other: Quantity) -> Quantity:
    """The quantity with that part taken from `other`. A histogram keeps its shape if it can."""
    if part is Part.WHOLE:
        return other
    old, new = size(quantity, part, 1.0), size(other, part, 1.0)
    if old:
        return scaled(quantity, part, new / old)
    terms = [
        term._replace(cycles=new) if part is Part.CYCLES else term._replace(seconds=new)
        for term in quantity.terms
    ]
    return quantity._replace(terms=terms)


def written(quantity: Quantity) -> Any:
    """The value in the syntax of its kind."""
    if quantity.kind == "cost":
        bins = [[_cost_text(term), term.weight] for term in quantity.terms]
        return bins if len(bins) > 1 else bins[0][0]
    number = quantity.number or 0.0
    if quantity.kind in _WHOLE_KINDS:
        return round(number)
    if quantity.kind in _UNITS:
        return _with_unit(number, _UNITS[quantity.kind])
    return float(_rounded(number))


def _cost_text(term: Term) -> str:
    parts = [f"{_rounded(term.cycles)}cycles"] if term.cycles else []
    if term.seconds or not parts:
        parts.append(_with_unit(term.seconds, _UNITS["duration"]))
    return " + ".join(parts)


def _with_unit(number: float, units: dict[str, float]) -> str:
    # Round first, so that 999.99ns and 1us are written alike.
    number = float(_rounded(number))
    fitting = [name for name, unit in units.items() if number >= unit]
    name = fitting[-1] if fitting else next(iter(units))
    return _rounded(number / units[name]) + name


def _rounded(number: float) -> str:
    return np.format_float_positional(number, _DIGITS, unique=False, fractional=False, trim="-")
