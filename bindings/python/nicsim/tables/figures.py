"""Reads the cells of result columns, and refuses what no host could have given."""

import functools
import math
import re
from collections.abc import Mapping
from itertools import combinations
from typing import Any

from nicsim.core import keys
from nicsim.tables.delimited import FAILED_FORMULA
from nicsim.tables.notation import Notation

_NOT_MEASURED = {"", "-", "--", "\u2013", "\u2014", "na", "n/a", "nan", "none", "null"}
_NUMBER = re.compile(r"(?is)([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(.*)")
# Tools that add up rounded shares print a little over 100.
_WHOLE_PCT = 100.5
_RISING = ("min", "p50", "p90", "p99", "p99_9", "max")
_ORDERED = [*combinations(_RISING, 2), ("min", "mean"), ("mean", "max")]


def is_blank(cell: object) -> bool:
    """Whether a cell is empty, in any of the ways that R, pandas and spreadsheets say so."""
    text = str(cell)
    return text.lower() in _NOT_MEASURED or bool(FAILED_FORMULA.fullmatch(text))


@functools.lru_cache(maxsize=4096)
def largest(key: str) -> float:
    """A share of a whole cannot pass it, unlike a growth or an error."""
    is_share = re.search(
        r"(^|\.)(loss|cpu_busy|cpu_unhalted|ddio_write_hit|cpus\..*)_pct$", key
    ) and keys.is_measurable(key)
    return _WHOLE_PCT if is_share else math.inf


def measurement(cell: Any, key: str, notation: Notation) -> float:
    """The number in a result's cell. Raises ValueError if there is none."""
    match = _NUMBER.fullmatch(notation.plain(cell) if isinstance(cell, str) else str(cell))
    if not match or (match[2] and keys.unit_scale(key, match[2]) != 1):
        raise ValueError(f"'{cell}' is not a number; write it bare, in the unit that the key names")
    value = float(match[1])
    if not 0 <= value < math.inf:
        raise ValueError(f"{cell} is out of range; a measurement is finite, and zero or more")
    if value > largest(key):
        raise ValueError(f"{cell} is out of range; this share is at most 100%")
    return value


def contradictions(measured: Mapping[str, float]) -> list[str]:
    """Latencies out of order. Raises ValueError if two runs or rounding could not explain it."""
    found = []
    for group in dict.fromkeys(key.rpartition(".")[0] for key in measured if "latency_us." in key):
        for low, high in ((f"{group}.{a}", f"{group}.{b}") for a, b in _ORDERED):
            if measured.get(low, 0) > 1.01 * measured.get(high, math.inf):
                found.append(f"the measured {low} is above {high}, which no one run can give")
                if measured[low] > 2 * measured[high]:
                    raise ValueError(f"{found[-1]}; are columns swapped, or in other units?")
    return found[:1]
