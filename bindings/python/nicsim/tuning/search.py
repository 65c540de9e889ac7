"""Tries each option alone, combines the promising ones, then drops what does not hold up.

Short runs only choose what to try in full. No change is made on their word.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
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
# After a smaller gain, the knobs that have had their turn would do no better.
_NEW_GROUND = math.log(1.05)
# With the same fates, a change this small in the goal is no change.
_NOTHING = LEAST_GAIN / 4
# A short run may understate a gain.
_PROMISING = LEAST_GAIN / 2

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


def survey(bench: Bench, baseline: Candidate, knobs: Sequence[Knob]) -> list[Survey]:
    """Every option is tried, whatever the budget."""
    moves = [_moves(bench, {}, knob) for knob in knobs]
    options = [usable for usable, _, _ in moves]
    limits = [index for index, knob in enumerate(knobs) if knob.is_limit]
    felt = _felt(bench, baseline, [options[index] for index in limits])
    unreached = set(limits) - {limits[index] for index in felt}
    bench.screen(
        [one for i, own in enumerate(options) if i not in unreached for one in own], baseline
    )
    luck = _luck([bench.estimate([{}], baseline, seed)[0] for seed in (0, *FRESH_SEEDS)])

    def is_in_doubt(estimate: Candidate) -> bool:
        gain = estimate.score.gain_over(baseline.score)
        forgiven = estimate.score != bench.aim.score(estimate.figures)
        return forgiven or gain > _PROMISING or -luck <= gain < -LEAST_GAIN

    surveys = []
    for index, (knob, (usable, refused, idleness)) in enumerate(zip(knobs, moves, strict=True)):
        if index in unreached:
            tried = [replace(baseline, changes=changes) for changes in usable]
        else:
            tried = bench.screen(usable, baseline)
        while tried and (best := choose(tried)).estimated and is_in_doubt(best):
            (tried[tried.index(best)],) = bench.search([best.changes])
        surveys.append(Survey(knob, tried, refused, idleness))
    return surveys


def descend(bench: Bench, baseline: Candidate, surveys: Sequence[Survey]) -> list[Candidate]:
    """Turns one knob at a time, from each of the best few single changes. Gives the finalists."""
    felt = [each for each in surveys if not all(_is_inert(one, baseline) for one in each.tried)]
    ranked = _ranked(felt, lambda each: each.best)
    knobs = [each.knob for each in ranked]
    # A knob that changed no packet's fate may yet matter once the bottleneck has moved.
    dormant = [each.knob for each in surveys if each.knob not in knobs]
    starts = [each.best for each in ranked] + _with_more_room(bench, baseline, surveys)
    helpful = _ranked([each for each in starts if _gains(each, baseline)], lambda each: each)
    ends = [_descend(bench, start, knobs, dormant) for start in helpful[:1]]
    if ends and not is_gentle(ends[0].changes):
        # Two gentle changes may together do what one drastic change does alone.
        gentle = [each for each in helpful if is_gentle(each.changes)]
        ends += [_descend(bench, start, knobs, dormant, gently=True) for start in gentle[:1]]
    for start in helpful[1:_STARTS]:
        if any(_has(end, start.changes) for end in ends):
            continue
        # Only a valley that looks deeper is worth every knob again.
        proven = [k for k in knobs + dormant if any(_turns(each, k) for each in ends + helpful)]
        end = _descend(bench, start, proven, [])
        deeper = all(_gains(end, other) for other in ends)
        ends.append(_descend(bench, end, knobs, dormant) if deeper else end)
    # An end may owe its lead to the one seed, and break a limit under others.
    return ends + helpful[:1]


def _gains(one: Candidate, other: Candidate) -> bool:
    return one.score.gain_over(other.score) > LEAST_GAIN


def _has(candidate: Candidate, changes: Settings) -> bool:
    return all(candidate.changes.get(key) == value for key, value in changes.items())


def _turns(candidate: Candidate, knob: Knob) -> bool:
    return any(key in candidate.changes for option in knob.options for key in option)


def _is_inert(one: Candidate, other: Candidate) -> bool:
    return same_fates(one, other) and abs(one.score.gain_over(other.score)) < _NOTHING


def _ranked(items: list[_Item], candidate_of: Callable[[_Item], Candidate]) -> list[_Item]:
    """In the order in which `choose` would take them."""
    left, ranked = list(items), []
    while left:
        candidates = [candidate_of(each) for each in left]
        ranked.append(left.pop(candidates.index(choose(candidates))))
    return ranked


def _with_more_room(
    bench: Bench, baseline: Candidate, surveys: Sequence[Survey]
) -> list[Candidate]:
    """The most promising option that fails by overflowing a buffer, with each larger buffer."""
    tried = [each for survey in surveys for each in survey.tried]
    lossy = [each for each in tried if bench.aim.fails_by_loss_alone(each.figures)]
    if not lossy:
        return []
    start = min(lossy, key=lambda each: each.score.cost)
    if start.score.cost > choose(tried).score.cost - LEAST_GAIN:
        return []
    (start,) = bench.search([start.changes])
    buffers = [each.knob for each in surveys if each.knob.is_buffer]
    moves = [changes for knob in buffers for changes in _moves(bench, start.changes, knob)[0]]
    return list(filter(None, [_best_move(bench, bench.screen(moves, start), baseline)]))


def _descend(
    bench: Bench,
    current: Candidate,
    knobs: Sequence[Knob],
    dormant: Sequence[Knob],
    gently: bool = False,
) -> Candidate:
    """Ends when no knob gains. The dormant ones are tried only then, and many at a time."""

    def moves(knob: Knob) -> list[Settings]:
        usable, _, _ = _moves(bench, current.changes, knob)
        return [each for each in usable if not gently or is_gentle(each)]

    left, knobs = list(knobs), list(knobs)
    probe = True
    while not bench.spent and not bench.aim.is_ideal(current.figures):
        if not left and probe:
            asleep = [knob for knob in dormant if knob not in knobs]
            felt = _felt(bench, current, [moves(knob) for knob in asleep])
            left, probe = [asleep[index] for index in felt], False
            knobs += left
        if not left:
            break
        knob = left.pop(0)
        if better := _best_move(bench, bench.screen(moves(knob), current), current):
            if better.score.gain_over(current.score) > _NEW_GROUND:
                place = knobs.index(knob)
                left, probe = knobs[place + 1 :] + knobs[:place], True
            current = better
    return current


def _best_move(bench: Bench, tried: list[Candidate], current: Candidate) -> Candidate | None:
    """The best of those that gain, once a full run has shown that it does."""

    def may_gain(each: Candidate) -> bool:
        return each.score.gain_over(current.score) > (_PROMISING if each.estimated else LEAST_GAIN)

    while better := list(filter(may_gain, tried)):
        if not (best := choose(better)).estimated:
            return best
        (tried[tried.index(best)],) = bench.search([best.changes])
    return None


def _felt(bench: Bench, current: Candidate, moves: Sequence[list[Settings]]) -> list[int]:
    """Which knobs, each given by its moves, do something here. One run clears all that do not."""

    def among(group: list[tuple[int, Settings]]) -> list[int]:
        joint = dict(current.changes)
        for _, changes in group:
            joint |= {k: v for k, v in changes.items() if v != current.changes.get(k)}
        undone = any(current.changes.keys() - changes.keys() for _, changes in group)
        clash = any(joint[k] != v != current.changes.get(k) for _, c in group for k, v in c.items())
        if not (undone or clash or refusal(bench.host, joint)) and _is_inert(
            bench.estimate([joint], current)[0], current
        ):
            return []
        half = len(group) // 2
        return among(group[:half]) + among(group[half:]) if half else [group[0][0]]

    felt: list[int] = []
    for options in zip_longest(*moves):
        group = [(i, each) for i, each in enumerate(options) if each is not None and i not in felt]
        felt += among(group) if group else []
    return sorted(felt)


def confirm(bench: Bench, finalists: Sequence[Candidate]) -> tuple[Candidate, dict[str, Candidate]]:
    """The best under seeds that the search never saw, less the changes that it can do without.

    A tie goes to the least burden. Also gives, for each change that stays, what comes of leaving
    out just that one.
    """
    (unchanged,) = bench.measure([{}], FRESH_SEEDS)
    decisive = _WIDEST_TIE + noise(bench)
    worthwhile: list[Candidate] = []
    for finalist in sorted(finalists, key=lambda each: each.score):
        if any(_lead(other, finalist) > decisive for other in worthwhile):
            continue
        (fresh,) = bench.measure([_trimmed(bench, finalist).changes], FRESH_SEEDS)
        if fresh not in worthwhile and _holds_up(bench, fresh, unchanged):
            worthwhile.append(fresh)
    if not worthwhile:
        return unchanged, {}
    best = min(worthwhile, key=lambda each: each.score)
    close = [each for each in worthwhile if best.score.gain_over(each.score) <= _WIDEST_TIE]
    tied = [_pruned(bench, each, decisive) for each in close if not _holds_up(bench, best, each)]
    return min(tied, key=lambda pair: burden(pair[0]))


def _lead(one: Candidate, other: Candidate) -> float:
    """As a gain, but finite: a limit that is only just broken may hold under another seed."""
    gain = one.score.gain_over(other.score)
    return other.score.excess - one.score.excess if math.isinf(gain) else gain


def _without(candidate: Candidate, key: str) -> Settings:
    return {other: value for other, value in candidate.changes.items() if other != key}


def _trimmed(bench: Bench, candidate: Candidate) -> Candidate:
    """Less the changes that plainly do nothing, which are not worth three seeds each."""
    for key in reversed(candidate.changes):
        rest = _without(candidate, key)
        if not refusal(bench.host, rest) and _is_inert(
            bench.screen([rest], candidate)[0], candidate
        ):
            (shorter,) = bench.search([rest])
            candidate = shorter if _is_inert(shorter, candidate) else candidate
    return candidate


def _pruned(
    bench: Bench, best: Candidate, decisive: float
) -> tuple[Candidate, dict[str, Candidate]]:
    while True:
        without: dict[str, Candidate] = {}
        before = best
        for key in reversed(before.changes):
            rest = _without(best, key)
            if refusal(bench.host, rest):
                continue
            first, without[key] = bench.measure([best.changes, rest], FRESH_SEEDS[:1])
            if rest and _lead(first, without[key]) > decisive:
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
    return _luck([bench.measure([{}], [seed])[0] for seed in (0, *FRESH_SEEDS)])


def _luck(replicates: Sequence[Candidate]) -> float:
    return max(LEAST_GAIN, 2 * stdev(each.score.cost for each in replicates))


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
