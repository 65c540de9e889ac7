"""Forms that the public functions accept alike."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

Limits: TypeAlias = str | Iterable[str] | Mapping[str, str | float]
"""`"cpu=50%"`, a list of such, or `{"cpu": "50%"}`."""


def texts(given: str | Iterable[object]) -> list[str]:
    """A lone string is a list of one, and not of its letters."""
    return [given] if isinstance(given, str) else [str(each) for each in given]


def limit_texts(limits: Limits) -> list[str]:
    """Each limit as the command line gives it."""
    if isinstance(limits, Mapping):
        return [f"{figure}={bound}" for figure, bound in limits.items()]
    return texts(limits)
