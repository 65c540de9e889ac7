"""Numbers and users' text as people read them, on a terminal or in a report."""

import difflib
import json
import math
import re
from collections.abc import Iterable, Mapping


def number(value: float | None) -> str:
    """About four digits, with whole numbers grouped and never cut short."""
    if value is None or math.isnan(value):
        return "-"
    if isinstance(value, int) or abs(value) >= 1000 or value == 0:
        return f"{value:,.0f}"
    decimals = min(3 - math.floor(math.log10(abs(value))), 3)
    return f"{value:.{decimals}f}" if abs(value) >= 0.001 else f"{value:.1e}"


def percent(value: float | None, signed: bool = False) -> str:
    """One decimal and the sign of percent."""
    return "-" if value is None else f"{value:{'+' if signed else ''}z.1f}%"


def counted(number: int, noun: str) -> str:
    """`1 row`, `2 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cell_text(value: object) -> str:
    """A value as a table or `--set` would have it."""
    if value is None:
        return ""
    if isinstance(value, bool | list) or value == "":
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def fitted_text(value: object) -> str:
    """The same, but a cost's histogram is only counted."""
    return f"{len(value)} bins" if isinstance(value, list) else cell_text(value)


def settings_text(settings: Mapping[str, object], between: str = ", ") -> str:
    return between.join(f"{key}={cell_text(value)}" for key, value in settings.items())


def printable(text: str) -> str:
    """Text from a user's file, without the control characters that would steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def nearest(name: str, valid: Iterable[str]) -> str | None:
    """The valid name most like `name`, also by its last part alone, if any is close."""
    names = list(valid)
    spellings = {key.rpartition(".")[2]: key for key in reversed(names)}
    spellings |= {key: key for key in names}
    wanted = name[:300].lower().replace("-", "_")
    matches = difflib.get_close_matches(wanted, spellings, n=1, cutoff=0.65)
    return spellings[matches[0]] if matches else None


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The end of a message about a wrong name; empty if nothing is close."""
    match = nearest(name, valid)
    return f"; did you mean '{match}'?" if match else ""
