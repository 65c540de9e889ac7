"""Runs sets of changes at every load, and remembers what they gave."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from nicsim.core.result import Progress
from nicsim.running.parallel import Workers
from nicsim.sweeping.plan import seed_of
from nicsim.tuning.figures import BUSIEST, GROWTH, LOSS, idle_keys
from nicsim.tuning.goals import PEAK, Aim, Figures, Score
from nicsim.tuning.host import Host
from nicsim.tuning.knobs import Settings
from nicsim.tuning.passing import SLIGHT_GROWTH_PCT

_LONGER, _SETTLED_S = 4, 0.2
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


class Bench:
    """Every candidate has the same seeds, so that all see the same arrivals."""

    def __init__(
        self, host: Host, aim: Aim, workers: Workers, budget: int, progress: Progress | None
    ) -> None:
        self.host, self.aim = host, aim
        self.searched: dict[str, Candidate] = {}
        self.runs = 0
        self._workers, self._budget, self._progress = workers, budget, progress
        self._figures: dict[tuple[str, str, int], dict[str, Any]] = {}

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

    def measure(self, many: Sequence[Settings], replicates: Sequence[int]) -> list[Candidate]:
        """The means over some seeds, counted from the scenario's."""
        tasks = {
            (_identity(changes), load, replicate): changes
            for changes in many
            for load in self.aim.loads
            for replicate in replicates
        }
        missing = [task for task in tasks if task not in self._figures]
        outcomes = self._workers.map(lambda task: self._run(tasks[task], *task[1:]), missing)
        for task, figures in zip(missing, outcomes, strict=True):
            self._figures[task] = figures
            self.runs += 1
            if self._progress:
                self._progress(self.runs, max(self._budget * len(self.aim.loads), self.runs + 1))
        candidates = []
        for changes in many:
            means = {
                load: _mean([self._figures[_identity(changes), load, each] for each in replicates])
                for load in self.aim.loads
            }
            candidates.append(Candidate(changes, means, self.aim.score(means)))
        return candidates

    def _run(self, changes: Settings, load: str, replicate: int) -> dict[str, Any]:
        seed = {"seed": seed_of(self.host.scenario) + replicate}
        scenario = self.host.scenario.with_(self.aim.loads[load] | changes | seed, "tune")
        figures = self._workers.run(scenario).flat()
        if load != PEAK:
            seconds = scenario.quantity("duration").number or 0
            while 0 < figures[GROWTH] < SLIGHT_GROWTH_PCT and not figures[LOSS]:
                if (seconds := _LONGER * seconds) > _SETTLED_S:
                    break
                longer = self._workers.run(scenario.with_({"duration": seconds}))
                figures |= {key: longer[key] for key in (GROWTH, LOSS)}
                if not figures[GROWTH] and not figures[LOSS]:
                    figures["warnings"] = [
                        _SETTLES if _PILES_UP in text else text for text in figures["warnings"]
                    ]
            # Or a large buffer would seem to cure an overload.
            figures[LOSS] = min(figures[LOSS] + figures[GROWTH], 100)
        figures[BUSIEST] = 100 - min(figures[key] for key in idle_keys(figures).values())
        return figures


def _identity(changes: Settings) -> str:
    return json.dumps(changes, sort_keys=True)


def _mean(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        key: fmean(v for run in runs if (v := run.get(key)) is not None)
        if isinstance(value, int | float)
        else value
        for key, value in runs[0].items()
    }
