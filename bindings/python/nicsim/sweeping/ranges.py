"""Ranges among a sweep's values: `0..100:step=10`, `10kpps..1Mpps:n=5:log`, or a bare span."""

import math
import re
from dataclasses import dataclass
from typing import Any

from nicsim._core import InputError
from nicsim.core.scenario import Scenario

MAX_VALUES = 1_000_000
"""On all the axes of a sweep together."""

_END = r"(\d+(?:\.\d+)?(?:[eE][+-]?\d+)?) ?([^\d\s.:][^\s.:]*)?"
_RANGE = re.compile(rf"{_END} ?\.\. ?{_END}( ?:.*|)")
_WHOLE_KINDS = ("count", "bytes", "sizes")
_KINDS = (*_WHOLE_KINDS, "number", "duration", "bit_rate", "frequency", "rate", "cost")
_FORM = "write LOW..HIGH, with :step=X or :n=N, and :log for equal ratios"


@dataclass(frozen=True)
class Span:
    """The numbers between two ends, in one unit."""

    low: float
    high: float
    unit: str
    whole: bool
    log: bool

    def at(self, share: float) -> Any:
        """The value that lies this share of the way from the low end to the high one."""
        if self.log:
            return self.written(self.low * (self.high / self.low) ** share)
        return self.written(self.low + (self.high - self.low) * share)

    def written(self, number: float) -> Any:
        """A number as a scenario takes it."""
        rounded = round(number) if self.whole else float(f"{number:.9g}")
        plain = int(rounded) if rounded == int(rounded) else rounded
        return f"{plain}{self.unit}" if self.unit else plain


def expand(scenario: Scenario, key: str, value: Any, room: int = MAX_VALUES) -> list[Any] | Span:
    """A range's values, at most `room`, or its span if it has no steps. Others stay as one."""
    if not isinstance(value, str) or ".." not in value:
        return [value]
    kind = scenario.quantity(key).kind
    if kind not in _KINDS:
        return [value]
    try:
        return _expand(scenario, key, kind, value.strip(), room)
    except ArithmeticError:
        raise InputError(f"sweep: {key} = {value}: a number is too large or too small") from None
    except ValueError as error:
        raise InputError(f"sweep: {key} = {value}: {error}") from None


def _expand(scenario: Scenario, key: str, kind: str, text: str, room: int) -> list[Any] | Span:
    match = _RANGE.fullmatch(text)
    if not match:
        raise ValueError(_FORM)
    parts = [part.replace(" ", "").partition("=") for part in match[5].split(":")[1:]]
    options = {name: setting for name, _, setting in parts}
    if options.keys() - {"step", "n", "log"} or ("step" in options and len(options) > 1):
        raise ValueError(_FORM)

    # `10..50us` has one unit, and `0..1ms` can have no other.
    units = [match[2] or match[4] or "", match[4] or match[2] or ""]
    unit = "" if kind in _WHOLE_KINDS else units[0] if float(match[1]) else units[1]

    def size(number: str, own: str) -> float:
        if own == unit or not float(number):
            return float(number)
        if kind == "rate" and ("pps" in own.lower()) != ("pps" in unit.lower()):
            raise ValueError("give both ends as messages a second, or both as bit rates")
        amount = _amount(scenario, key, number + own)
        if not unit:
            return amount
        reference = match[1] if float(match[1]) else match[3]
        return amount / _amount(scenario, key, reference + unit) * float(reference)

    low, high = size(match[1], units[0]), size(match[3], units[1])
    if not low < high < math.inf:
        raise ValueError("the low end must be below the high one")
    if "log" in options and not low:
        raise ValueError("a logarithmic range cannot start at 0")
    if "log" in options and high / low == math.inf:
        raise OverflowError
    # A bare duration is in Linux's unit, of which Linux takes only whole numbers.
    bare = kind == "duration" and not unit and "." not in match[1] + match[3]
    span = Span(low, high, unit, kind in _WHOLE_KINDS or bare, "log" in options)
    if "step" in options:
        step = re.fullmatch(_END, options["step"])
        if not step or not float(step[1]):
            raise ValueError("the step must be a number above 0")
        stride = size(step[1], step[2] or unit)
        count = _count(math.floor(min((high - low) / stride + 1e-9, MAX_VALUES)) + 1, room)
        values = [span.written(low + index * stride) for index in range(count)]
    elif "n" in options:
        if not options["n"].isdecimal() or int(options["n"]) < 2:
            raise ValueError("n must be a whole number of at least 2")
        count = _count(int(options["n"]), room)
        values = [span.at(index / (count - 1)) for index in range(count)]
    else:
        return span
    return list(dict.fromkeys(values))


def _count(count: int, room: int) -> int:
    if count > room:
        raise ValueError(f"the axes have more than the limit of {MAX_VALUES:,} values")
    return count


def _amount(scenario: Scenario, key: str, text: str) -> float:
    """The size of a value, by the loader's own reading of its unit."""
    if scenario.quantity(key).kind == "sizes":
        key = "kernel.rmem_max"
    quantity = scenario.with_({key: text}, "an end").quantity(key)
    if quantity.number is not None:
        return quantity.number
    if not quantity.terms or quantity.terms[0].cycles:
        raise ValueError("give both ends in the same unit")
    return quantity.terms[0].seconds
