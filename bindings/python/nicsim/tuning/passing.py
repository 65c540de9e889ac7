"""What makes a run fail: a user's limits, and a backlog that `run` warns of too."""

import math

from nicsim._core import InputError
from nicsim.core.arguments import Limits, limit_texts
from nicsim.tuning.figures import LOSS, amount, figure_key, short_name, unit

GROWING = "a backlog keeps growing"
"""A buffer only puts off the loss, or the delay, that an overload brings. None is allowed."""

SLIGHT_GROWTH_PCT = 5
"""Less may be a queue that settles, as under adaptive moderation, which a longer run shows."""


def bounds_of(loss: str | float, p99: str | float | None, limits: Limits) -> dict[str, float]:
    """Of two limits on a figure both hold. Only the default of no loss gives way to another."""
    stated = [("loss", loss)] if amount(LOSS, loss) else []
    stated += [] if p99 is None else [("p99", p99)]
    for text in limit_texts(limits):
        name, equals, most = text.partition("=")
        if not equals:
            raise InputError(f"{text}: write a limit as FIGURE=MOST, such as cpu=50%")
        stated.append((name.rstrip("< ").strip(), most.strip()))
    bounds: dict[str, float] = {}
    for name, bound in stated:
        key = figure_key(name)
        bounds[key] = min(amount(key, bound), bounds.get(key, math.inf))
    return {LOSS: 0.0} | bounds


def described(bounds: dict[str, float]) -> list[str]:
    """Such as "p99 <= 50 us"."""
    return [f"{short_name(key)} <= {bound:.7g}{unit(key)}" for key, bound in bounds.items()]


def breach(key: str, value: float) -> str:
    """Such as "p99 is 61.2 us"."""
    return f"{short_name(key)} is {value:{',.0f' if value >= 1000 else '.4g'}}{unit(key)}"
