"""The versions of what is saved. Those of scenarios and profiles belong to the model."""

from collections.abc import Iterable
from contextlib import suppress

from nicsim._core import InputError

KEY = "format"
"""The JSON key, or the column, that holds the version."""

RESULT = 1
TABLE = 1
TRACE = 1
SWEEP_JOURNAL = 1
FIT_JOURNAL = 1


def check(found: object, newest: int, source: str) -> None:
    """Raises InputError unless `found` is a version from 1 to `newest`, however it is typed."""
    version = 0.0
    with suppress(ValueError):
        version = float(str(found).replace(",", "."))
    if version < 1 or not version.is_integer():
        raise InputError(f"{source}: {KEY}: '{str(found)[:40]}' is not a version, such as {newest}")
    if version > newest:
        raise InputError(
            f"{source}: has format {version:g}, and this release reads up to format {newest}; "
            "upgrade nicsim"
        )


def check_column(cells: Iterable[object], source: str) -> None:
    """A row that was added by hand may leave its version out."""
    for cell in dict.fromkeys(str(cell) for cell in cells if cell is not None and cell != ""):
        check(cell, TABLE, source)
