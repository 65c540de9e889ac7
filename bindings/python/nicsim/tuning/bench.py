"""Runs sets of changes at every load, and remembers what they gave."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from nicsim._core import InputError
from nicsim.core.auto_duration import is_automatic
from nicsim.core.result import Progress
from nicsim.core.scenario import Scenario
from nicsim.running.lengths import lasting, measured_s, needed_s, shortened
from nicsim.running.parallel import Workers
from nicsim.sweeping.plan import seed_of
from nicsim.tuning.estimates import DOUBT, agree, estimated, telling_shares
from nicsim.tuning.figures import BUSIEST, GROWTH, LOSS, idle_keys
from nicsim.tuning.goals import PEAK, Aim, Figures, Score
from nicsim.tuning.host import Host
from nicsim.tuning.knobs import Settings
from nicsim.tuning.passing import SLIGHT_GROWTH_PCT

_LONGER, _SETTLED_S = 4, 0.2
# A change may bring in adaptive moderation or an idle state, which take about this long to settle.
_LEAST_WARMUP_S = 0.002
# What a run says of a growing backlog, and what is left of that once a longer one shows it settle.
_PILES_UP = "of the messages pile up"
_SETTLES = (
    "the queues settle, but only after the measured time, so latency is rough; lengthen warmup"
)


@dataclass(frozen=True)
class Candidate:
    """Changes to the scenario, with their figures at each load."""

    changes: Settings
    figures: Figures
    score: Score
    estimated: bool = False
    """Whether it had only short runs. Its score then forgives a limit that it only just breaks."""


class _Task(NamedTuple):
    changes: str
    load: str
    replicate: int = 0
    share: float = 1


class Bench:
    """Every candidate has the same seeds, so that all see the same arrivals."""

    def __init__(
        self, host: Host, aim: Aim, workers: Workers, budget: int, progress: Progress | None
    ) -> None:
        self.host, self.aim = host, aim
        self.searched: dict[str, Candidate] = {}
        self.runs = 0
        self._workers, self._budget, self._progress = workers, budget, progress
        self._figures: dict[_Task, dict[str, Any]] = {}
        self._seconds = {
            name: needed_s(host.scenario.with_(load, "tune"), workers.run)
            for name, load in aim.loads.items()
        }

    @property
    def spent(self) -> bool:
        return len(self.searched) >= self._budget

    def idleness(self, changes: Settings, keys: Sequence[str]) -> str | None:
        """Why these keys among the changes can do nothing, if the model knows that of each."""
        warnings = "\n".join(self.host.scenario.with_(changes, "tune").check())
        reasons = []
        for key in keys:
            table, leaf = key.partition(".")[0], key.rpartition(".")[2]
            pattern = rf"^{table}\.(?:[\w-]+\.)?{leaf} has no effect: (.*)"
            found = re.findall(pattern, warnings, re.MULTILINE)
            if len(found) < len(self.host.copies(key)):
                return None
            reasons += found
        return reasons[0] if reasons else None

    def search(self, many: Sequence[Settings]) -> list[Candidate]:
        """Under the scenario's seed."""
        candidates = self.measure(many, [0])
        self.searched |= {_identity(each.changes): each for each in candidates}
        return candidates

    def screen(self, many: Sequence[Settings], beside: Candidate) -> list[Candidate]:
        """The same by `estimate`, for those that have had no full run."""
        new = [changes for changes in many if not self._ran_in_full(changes)]
        self.searched |= {_identity(each.changes): each for each in self.estimate(new, beside)}
        return [self.searched[_identity(changes)] for changes in many]

    def estimate(
        self, many: Sequence[Settings], beside: Candidate, replicate: int = 0
    ) -> list[Candidate]:
        """From the shortest runs that tell the truth about a candidate that has run in full."""
        if not many:
            return []
        shares = {load: self._shortest(beside, load) for load in self.aim.loads}
        if set(shares.values()) == {1}:
            return self.measure(many, [replicate])
        self._simulate(many, [replicate], shares)

        def at(changes: Settings, load: str) -> dict[str, Any]:
            short = self._figures[_Task(_identity(changes), load, replicate, shares[load])]
            reference = self._figures[_Task(_identity(beside.changes), load, 0, shares[load])]
            return estimated(short, reference, beside.figures[load])

        candidates = []
        for changes in many:
            figures = {load: at(changes, load) for load in shares}
            score = self.aim.score(figures)
            if score.excess < DOUBT and score.excess != beside.score.excess:
                score = score._replace(excess=0)
            candidates.append(Candidate(changes, figures, score, estimated=True))
        return candidates

    def measure(self, many: Sequence[Settings], replicates: Sequence[int]) -> list[Candidate]:
        """The means over some seeds, counted from the scenario's."""
        self._simulate(many, replicates, dict.fromkeys(self.aim.loads, 1))
        candidates = []
        for changes in many:
            name = _identity(changes)
            means = {
                load: _mean([self._figures[_Task(name, load, each)] for each in replicates])
                for load in self.aim.loads
            }
            candidates.append(Candidate(changes, means, self.aim.score(means)))
        return candidates

    def _ran_in_full(self, changes: Settings) -> bool:
        known = self.searched.get(_identity(changes))
        return bool(known and not known.estimated)

    def _shortest(self, candidate: Candidate, load: str) -> float:
        aim, full = self.aim, candidate.figures[load]
        terms = [term for term in aim.goals + aim.limits + aim.soundness if load in term.loads]
        for share in telling_shares(terms, full, self._seconds[load]):
            try:
                self._simulate([candidate.changes], [0], {load: share})
            except InputError:
                continue  # Something in the scenario is due after so short a run.
            short = self._figures[_Task(_identity(candidate.changes), load, 0, share)]
            if agree(terms, short, full):
                return share
        return 1

    def _simulate(
        self, many: Sequence[Settings], replicates: Sequence[int], shares: Mapping[str, float]
    ) -> None:
        tasks = {
            _Task(_identity(changes), load, replicate, share): changes
            for changes in many
            for load, share in shares.items()
            for replicate in replicates
        }
        missing = [task for task in tasks if task not in self._figures]
        outcomes = self._workers.map(lambda task: self._run(tasks[task], task), missing)
        for task, figures in zip(missing, outcomes, strict=True):
            self._figures[task] = figures
            self.runs += 1
            if self._progress:
                self._progress(self.runs, max(self._budget * len(self.aim.loads), self.runs + 1))

    def _run(self, changes: Settings, task: _Task) -> dict[str, Any]:
        seed = {"seed": seed_of(self.host.scenario) + task.replicate}
        scenario = self.host.scenario.with_(self.aim.loads[task.load] | changes | seed, "tune")
        if is_automatic(scenario):
            scenario = lasting(scenario, self._seconds[task.load])
        figures = self._workers.run(shortened(scenario, task.share, _LEAST_WARMUP_S)).flat()
        if task.load != PEAK:
            if task.share == 1:
                figures |= self._once_settled(scenario, figures)
            elif figures[GROWTH] < SLIGHT_GROWTH_PCT:
                figures[GROWTH] = 0.0  # The full run decides, if it comes to that.
            # Or a large buffer would seem to cure an overload.
            figures[LOSS] = min(figures[LOSS] + figures[GROWTH], 100)
        figures[BUSIEST] = 100 - min(figures[key] for key in idle_keys(figures).values())
        return figures

    def _once_settled(self, scenario: Scenario, figures: Mapping[str, Any]) -> dict[str, Any]:
        """What longer runs make of slight growth."""
        found = {key: figures[key] for key in (GROWTH, LOSS)}
        seconds = measured_s(scenario)
        while 0 < found[GROWTH] < SLIGHT_GROWTH_PCT and not found[LOSS]:
            if (seconds := _LONGER * seconds) > _SETTLED_S:
                break
            longer = self._workers.run(lasting(scenario, seconds))
            found = {key: longer[key] for key in found}
            if not any(found.values()):
                found["warnings"] = [
                    _SETTLES if _PILES_UP in text else text for text in figures["warnings"]
                ]
        return found


def _identity(changes: Settings) -> str:
    return json.dumps(changes, sort_keys=True)


def _mean(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    if len(runs) == 1:
        return dict(runs[0])
    return {
        key: fmean(v for run in runs if (v := run.get(key)) is not None)
        if isinstance(value, int | float)
        else value
        for key, value in runs[0].items()
    }
