"""Tries each option alone, combines the promising ones, then drops what does not hold up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import TypeVar

from nicsim.tuning.bench import Bench, Candidate
from nicsim.tuning.burden import burden, is_gentle
from nicsim.tuning.knobs import Knob, Settings
from nicsim.tuning.refusals import refusal

LEAST_GAIN = math.log(1.02)
"""A change must improve the goal by this much to be worth making."""

# Three seeds can leave a large gain in doubt, which is no reason to give it up.
_WIDEST_TIE = math.log(1.1)

FRESH_SEEDS = (1, 2, 3)
_STARTS = 3

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Survey:
    """One knob's options, each tried alone."""

    knob: Knob
    tried: list[Candidate]
    refusal: str | None
    idleness: str | None

    @property
    def best(self) -> Candidate:
        return choose(self.tried)


def choose(candidates: Sequence[Candidate]) -> Candidate:
    """Of those that serve the goal about as well as any, the cheapest and safest.

    If that too is a tie, the first: a knob has its smallest buffer and its fewest queues first.
    """
    best = min(each.score for each in candidates)
    tied = [each for each in candidates if best.gain_over(each.score) <= LEAST_GAIN]
    least = min(map(burden, tied))
    return next(each for each in tied if burden(each) - least <= LEAST_GAIN)


def survey(bench: Bench, knobs: Sequence[Knob]) -> list[Survey]:
    """This is always done in full, whatever the budget."""
    moves = [_moves(bench, {}, knob) for knob in knobs]
    bench.search([changes for usable, _, _ in moves for changes in usable])
    return [
        Survey(knob, bench.search(usable), refused, idleness)
        for knob, (usable, refused, idleness) in zip(knobs, moves, strict=True)
    ]


def descend(bench: Bench, baseline: Candidate, surveys: Sequence[Survey]) -> list[Candidate]:
    """Turns one knob at a time, from each of the best few single changes. Gives the finalists."""
    ranked = _ranked([each for each in surveys if each.tried], lambda each: each.best)
    # A knob that changed no packet's fate may yet matter once the bottleneck has moved.
    ranked.sort(key=lambda each: all(same_fates(one, baseline) for one in each.tried))
    knobs = [each.knob for each in ranked] + [each.knob for each in surveys if not each.tried]
    starts = [each.best for each in ranked] + _with_more_room(bench, ranked)
    helpful = _ranked(
        [each for each in starts if each.score.gain_over(baseline.score) > LEAST_GAIN],
        lambda each: each,
    )
    ends = [_descend(bench, start, knobs) for start in helpful[:1]]
    if ends and not is_gentle(ends[0].changes):
        # Two gentle changes may together do what one drastic change does alone.
        gentle = [each for each in helpful if is_gentle(each.changes)]
        ends += [_descend(bench, start, knobs, gently=True) for start in gentle[:1]]
    ends += [_descend(bench, start, knobs) for start in helpful[1:_STARTS]]
    # An end may owe its lead to the one seed, and break a limit under others.
    return ends + helpful[:1]


def _ranked(items: list[_Item], candidate_of: Callable[[_Item], Candidate]) -> list[_Item]:
    """In the order in which `choose` would take them."""
    left, ranked = list(items), []
    while left:
        candidates = [candidate_of(each) for each in left]
        ranked.append(left.pop(candidates.index(choose(candidates))))
    return ranked


def _with_more_room(bench: Bench, surveys: Sequence[Survey]) -> list[Candidate]:
    """The most promising option that fails by overflowing a buffer, with each larger buffer."""
    tried = [each for survey in surveys for each in survey.tried]
    lossy = [each for each in tried if bench.aim.fails_by_loss_alone(each.figures)]
    if not lossy:
        return []
    start = min(lossy, key=lambda each: each.score.cost)
    if start.score.cost > choose(tried).score.cost - LEAST_GAIN:
        return []
    buffers = [each.knob for each in surveys if each.knob.is_buffer]
    moves = [changes for knob in buffers for changes in _moves(bench, start.changes, knob)[0]]
    return [choose(bench.search(moves))] if moves else []


def _descend(
    bench: Bench, current: Candidate, knobs: Sequence[Knob], gently: bool = False
) -> Candidate:
    unchanged = turn = 0
    while unchanged < len(knobs) and not bench.spent and not bench.aim.is_ideal(current.figures):
        usable, _, _ = _moves(bench, current.changes, knobs[turn % len(knobs)])
        tried = bench.search([each for each in usable if not gently or is_gentle(each)])
        better = [each for each in tried if each.score.gain_over(current.score) > LEAST_GAIN]
        current, unchanged = (choose(better), 1) if better else (current, unchanged + 1)
        turn += 1
    return current


def confirm(bench: Bench, finalists: Sequence[Candidate]) -> tuple[Candidate, dict[str, Candidate]]:
    """The best under seeds that the search never saw, less the changes that it can do without.

    A tie goes to the least burden. Also gives, for each change that stays, what comes of leaving
    out just that one.
    """
    unchanged, *fresh = bench.measure([{}, *(each.changes for each in finalists)], FRESH_SEEDS)
    worthwhile = [each for each in fresh if _holds_up(bench, each, unchanged)]
    if not worthwhile:
        return unchanged, {}
    best = min(worthwhile, key=lambda each: each.score)
    close = [each for each in worthwhile if best.score.gain_over(each.score) <= _WIDEST_TIE]
    tied = [_pruned(bench, each) for each in close if not _holds_up(bench, best, each)]
    return min(tied, key=lambda pair: burden(pair[0]))


def _pruned(bench: Bench, best: Candidate) -> tuple[Candidate, dict[str, Candidate]]:
    while True:
        without: dict[str, Candidate] = {}
        before = best
        for key in reversed(before.changes):
            rest = {other: value for other, value in best.changes.items() if other != key}
            if refusal(bench.host, rest):
                continue
            (without[key],) = bench.measure([rest], FRESH_SEEDS)
            if not _holds_up(bench, best, without[key]):
                best = without[key]
        if best is before:
            return best, without


def _holds_up(bench: Bench, better: Candidate, other: Candidate) -> bool:
    """Whether a gain is worth having, and is more than the luck of the seeds."""
    gain = better.score.gain_over(other.score)
    if gain <= LEAST_GAIN or math.isinf(gain):
        return gain > LEAST_GAIN
    pairs = [bench.measure([better.changes, other.changes], [seed]) for seed in FRESH_SEEDS]
    if better.score.excess:
        gains = [two.score.excess - one.score.excess for one, two in pairs]
    else:
        gains = [two.score.cost - one.score.cost for one, two in pairs]
    return gain > 2 * stdev(gains) / math.sqrt(len(gains))


def noise(bench: Bench) -> float:
    """The gain that a single run of the scenario may show by luck alone."""
    costs = [bench.measure([{}], [seed])[0].score.cost for seed in (0, *FRESH_SEEDS)]
    return max(LEAST_GAIN, 2 * stdev(costs))


def same_fates(one: Candidate, other: Candidate) -> bool:
    """Whether every packet had the same fate at the same time."""
    return all(
        figures["fingerprint"] == other.figures[load]["fingerprint"]
        for load, figures in one.figures.items()
    )


def _moves(
    bench: Bench, start: Settings, knob: Knob
) -> tuple[list[Settings], str | None, str | None]:
    """The options worth a run from here, then why others were refused or can do nothing."""
    usable, refused, idleness = [], None, None
    for option in knob.options:
        changes = bench.host.differences(start | option)
        moved = [key for key in option if changes.get(key) != start.get(key)]
        if not moved:
            continue
        if reason := refusal(bench.host, changes):
            refused = refused or reason
        elif reason := bench.idleness(changes, moved):
            idleness = idleness or reason
        else:
            usable.append(changes)
    return usable, refused, idleness
