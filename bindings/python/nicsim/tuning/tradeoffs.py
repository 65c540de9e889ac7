"""The candidates that no other beats in latency, rate and CPU at once."""

from collections.abc import Sequence

from nicsim.tuning.bench import Candidate
from nicsim.tuning.figures import CPU, LOSS, RATE, TAIL
from nicsim.tuning.goals import PEAK, Aim, Term

# Closer than this, two candidates are the same choice, and the simpler one stands for both.
_TOLERANCE = 0.03
_MOST_SHOWN = 8


def axes(aim: Aim) -> list[Term]:
    """Latency and CPU at the steady loads, and the peak rate or else the loss."""
    steady = tuple(load for load in aim.loads if load != PEAK) or (PEAK,)
    stated = (term.key for term in aim.goals + aim.limits if "latency_us." in term.key)
    rate = Term(RATE, (PEAK,), at_least=True) if PEAK in aim.loads else Term(LOSS, steady)
    return [Term(next(stated, TAIL), steady), rate, Term(CPU, steady)]


def front(aim: Aim, candidates: Sequence[Candidate]) -> list[Candidate]:
    """A few, well spread, in order of latency. They pass, and may break any limit but loss."""
    terms = axes(aim)
    losses = [term for term in aim.limits if term.key == LOSS] + aim.soundness
    sound = [each for each in candidates if not any(t.excess(each.figures) for t in losses)]
    kept: list[tuple[list[float], Candidate]] = []
    for candidate in sorted(sound or candidates, key=lambda each: (len(each.changes), each.score)):
        costs = [term.cost(candidate.figures) for term in terms]
        if not any(_covers(other, costs, _TOLERANCE) for other, _ in kept):
            kept = [pair for pair in kept if not _covers(costs, pair[0], 0)] + [(costs, candidate)]

    def nearest(costs: list[float]) -> float:
        return min(max(abs(a - b) for a, b in zip(costs, c, strict=True)) for c, _ in shown)

    # The best on each axis and for the goal, then whatever is farthest from those.
    picks = [min(kept, key=lambda pair: pair[0][axis]) for axis in range(len(terms))]
    picks.append(min(kept, key=lambda pair: pair[1].score))
    shown = [pair for pair in kept if pair in picks]
    while len(shown) < min(_MOST_SHOWN, len(kept)):
        shown.append(max(kept, key=lambda pair: nearest(pair[0])))
    return [candidate for _, candidate in sorted(shown, key=lambda pair: pair[0])]


def _covers(one: list[float], other: list[float], tolerance: float) -> bool:
    return all(a <= b + tolerance for a, b in zip(one, other, strict=True))
