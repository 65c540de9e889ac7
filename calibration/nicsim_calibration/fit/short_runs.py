"""How much of a row's run a search needs to see which way its figures move."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

import numpy as np

from nicsim.core.scenario import Scenario
from nicsim.running.lengths import measured_s, planned_s, shares

# Counts are whole, so a rate or a share of the time moves in steps of one message.
_FEWEST = 250
_FEWEST_FOR = {".p90": 500, ".p99": 1000, ".p99_9": 10_000, ".max": math.inf}
# A short run may be this far off, since the search corrects it by what a full one gave.
_ALIKE = 0.05


def shortest_share(
    scenario: Scenario,
    figures: Iterable[str],
    messages_per_s: float,
    residuals: Callable[[float], Sequence[float]],
) -> float:
    """The least share of the run that has enough messages, and much the same residuals."""
    tails = [count for key in figures for end, count in _FEWEST_FOR.items() if key.endswith(end)]
    # A stall that does no harm at the start of a search may do so later, so it must stay in.
    fewest = max(max(tails, default=_FEWEST), messages_per_s * planned_s(scenario))
    possible = shares(messages_per_s * measured_s(scenario), fewest)
    # One may agree by luck, so all longer ones must agree too.
    alike = takewhile(
        lambda share: np.allclose(residuals(share), residuals(1), rtol=0, atol=_ALIKE),
        reversed(list(possible)),
    )
    return min(alike, default=1)
