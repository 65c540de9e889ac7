"""Times that are given as arguments, as a scenario writes them."""

import functools
from numbers import Real

from nicsim._core import InputError
from nicsim._core import Scenario as NativeScenario

PS_PER_S = 10**12


def picoseconds(text: str, name: str) -> int:
    """Raises InputError, which names the argument, unless the text is a time with its unit."""
    if not isinstance(text, str) or (ps := _read(text.strip())) is None:
        unit = "has no unit" if isinstance(text, Real) else "is not a time from 0 to 24h"
        raise InputError(f'{name}: {text!r} {unit}; write it as "5ms" or "100us"')
    return ps


@functools.lru_cache(64)
def _read(text: str) -> int | None:
    if not text[-1:].isalpha() and text != "0":
        return None
    try:
        read = NativeScenario.parse('profile = ""', "", "").with_value("warmup", text, "")
    except InputError:
        return None
    seconds = read.quantity("warmup")[1]
    return None if seconds is None else round(seconds * PS_PER_S)
