"""How long work says how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, float], object]
"""Called on the caller's thread with the work done and the work in all."""

_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"


def as_progress(given: Progress | bool | None, label: str) -> Progress | None:
    """True gives a bar, in a notebook or on a terminal."""
    if not isinstance(given, bool):
        return given
    if not given:
        return None
    from tqdm.auto import tqdm

    bar = tqdm(desc=label, total=1, bar_format=_LAYOUT, leave=False)

    def show(done: float, total: float) -> None:
        bar.total = max(done, total)
        bar.update(done - bar.n)

    return show
