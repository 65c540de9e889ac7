"""What a short run says of a full one, given both for settings that are much the same."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nicsim.running.lengths import shares
from nicsim.tuning.figures import RATE, SLOWER, is_rate
from nicsim.tuning.goals import Term

DOUBT = math.log(1.05)
"""How far a short run may be from the full one, and still stand in for it."""

# Messages leave in batches, so a rate needs more of them than a mean does.
_FEWEST, _FEWEST_FOR_A_RATE, _FEWEST_IN_A_TAIL = 300, 800, 3.5

Run = Mapping[str, Any]


def telling_shares(terms: Sequence[Term], full: Run, seconds: float) -> Iterator[float]:
    """The shares of a run that have enough messages for these figures, the shortest first."""

    def fewest(key: str) -> float:
        tail = next((share for name, share in SLOWER.items() if key.endswith(name)), 1)
        least = _FEWEST_FOR_A_RATE if is_rate(key) else _FEWEST
        return max(least, _FEWEST_IN_A_TAIL / tail) if tail else math.inf

    return shares(full[RATE] * seconds, max((fewest(term.key) for term in terms), default=_FEWEST))


def agree(terms: Sequence[Term], short: Run, full: Run) -> bool:
    """Whether a short run shows what the full one does."""
    alone = [replace(term, loads=("",)) for term in terms]
    return all(abs(term.cost({"": short}) - term.cost({"": full})) <= DOUBT for term in alone)


def estimated(short: Run, short_reference: Run, reference: Run) -> dict[str, Any]:
    """Both short runs saw the same arrivals, so their ratio is surer than either."""
    figures = dict(short)
    for key, value in short.items():
        if isinstance(value, int | float) and short_reference.get(key) and reference.get(key):
            scaled = reference[key] * (value / short_reference[key])
            figures[key] = min(scaled, 100) if key.endswith("_pct") else scaled
    if short["fingerprint"] == short_reference["fingerprint"]:
        figures["fingerprint"] = reference["fingerprint"]
    return figures
