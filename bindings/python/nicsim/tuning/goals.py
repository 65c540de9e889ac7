"""What tuning is for: loads, goals and limits, and the score that they give to a set of runs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias

from nicsim._core import InputError
from nicsim.core.scenario import Scenario
from nicsim.tuning.figures import (
    GROWTH,
    LOSS,
    amount,
    figure_key,
    is_rate,
    more_is_better,
    short_name,
)

PEAK = "peak"
AS_GIVEN = "as given"

Figures: TypeAlias = Mapping[str, Mapping[str, Any]]
"""A run's figures at each load."""

# Without it, the way to a low latency would be to drop packets.
_MOST_LOSS_PCT = 0.1
_TERM = re.compile(r"([^@<>=]+?) *(?:@ *([^<>=]+?))? *(?:(<=|>=|<|>|=) *(.+?)(?: *@ *(.+))?)?")


@dataclass(frozen=True)
class Term:
    """A figure at some loads: a goal, or with a bound a limit."""

    key: str
    loads: tuple[str, ...]
    bound: float | None = None
    at_least: bool = False

    def __str__(self) -> str:
        limit = "" if self.bound is None else f" {'>=' if self.at_least else '<='} {self.bound:.7g}"
        where = "" if self.loads == (AS_GIVEN,) else f" at {', '.join(self.loads)}"
        return short_name(self.key) + limit + where

    def cost(self, figures: Figures) -> float:
        """A logarithm, so that equal ratios in any two figures weigh the same."""
        return fmean(self._log(figures[load].get(self.key)) for load in self.loads)

    def excess(self, figures: Figures) -> float:
        """0 if the limit holds at every load."""
        edge = self._log(self.bound)
        return sum(max(self._log(figures[load].get(self.key)) - edge, 0) for load in self.loads)

    def _log(self, value: float | None) -> float:
        if value is None:
            return math.log(1e12)
        # The floor keeps a figure that reaches zero from outweighing all others.
        floor = (
            0.01 if self.key.endswith(("_pct", "_gbps", "_w", "_ghz")) or "_us" in self.key else 1
        )
        return math.log(value + floor) * (-1 if self.at_least else 1)


class Score(NamedTuple):
    """Lower is better, and the limits come first."""

    excess: float
    cost: float

    def gain_over(self, other: "Score") -> float:
        """The logarithm of how much better this is; infinite if only one meets the limits."""
        if bool(self.excess) != bool(other.excess):
            return -math.inf if self.excess else math.inf
        if abs(other.excess - self.excess) > 0.01:
            return other.excess - self.excess
        return other.cost - self.cost


class Aim:
    """The loads to run, and how to judge the runs."""

    def __init__(
        self, scenario: Scenario, goals: Sequence[str], limits: Sequence[str], loads: Sequence[str]
    ) -> None:
        self._scenario = scenario
        self.loads: dict[str, dict[str, object]] = {}
        """Each load's settings."""
        self._steady = [name for name in map(self._add_load, loads) if name != PEAK]
        goals = goals or (["p99", "rate"] if PEAK in self.loads else ["p99"])
        self.goals = [self._term(text, limit=False) for text in goals]
        self.limits = [self._term(text, limit=True) for text in limits]
        self._steady = [name for name in self.loads if name != PEAK]
        if self._steady and all(term.key != LOSS for term in self.goals + self.limits):
            self.limits.append(Term(LOSS, tuple(self._steady), _MOST_LOSS_PCT))
        self.loads = dict(sorted(self.loads.items(), key=lambda load: load[0] == PEAK))
        self.soundness: list[Term] = []
        """The limits that every passing run meets."""
        # A flood's backlog grows by design.
        if self._steady and all(term.key != GROWTH for term in self.limits):
            self.soundness.append(Term(GROWTH, tuple(self._steady), 0))

    def score(self, figures: Figures) -> Score:
        return Score(
            sum(term.excess(figures) for term in self.limits + self.soundness),
            sum(term.cost(figures) for term in self.goals),
        )

    def fails_by_loss_alone(self, figures: Figures) -> bool:
        broken = {term.key for term in self.limits + self.soundness if term.excess(figures)}
        return broken == {LOSS}

    def is_ideal(self, figures: Figures) -> bool:
        """Whether nothing is left to gain, as when the goal is loss and there is none."""
        return not self.score(figures).excess and all(
            figures[load].get(term.key) == 0 and not term.at_least
            for term in self.goals
            for load in term.loads
        )

    def _term(self, text: str, limit: bool) -> Term:
        match = _TERM.fullmatch(text.strip())
        if not match or bool(match[3]) != limit:
            form = "FIGURE<=VALUE, such as cpu<=50%" if limit else "a figure, such as p99"
            raise InputError(f"{text}: write {form}, and @LOAD after the figure for one load")
        key = figure_key(match[1])
        if named := match[2] or match[5]:
            loads = [self._add_load(named)]
        elif is_rate(key):
            loads = [self._add_load(PEAK)]
        else:
            loads = self._steady or [self._add_load(AS_GIVEN)]
        at_least = more_is_better(key) if match[3] in (None, "=") else ">" in match[3]
        return Term(key, tuple(loads), amount(key, match[4]) if limit else None, at_least)

    def _add_load(self, text: str) -> str:
        name = PEAK if text.strip().lower() in (PEAK, "max") else text.strip()
        pattern = self._scenario.comparable("traffic.pattern")
        settings: dict[str, object]
        if name == AS_GIVEN:
            settings = {}
        elif pattern in ("pcap", "array", "injected"):
            raise InputError(f"load {name}: traffic.pattern {pattern} has no rate to set")
        elif name != PEAK:
            settings = {"traffic.rate": name}
            settings |= {"traffic.pattern": "poisson"} if pattern == "closed_loop" else {}
        elif self._scenario.comparable("app.kind") == "echo" and self._has_clients(pattern):
            settings = {"traffic.pattern": "closed_loop"}
        else:
            settings = {"traffic.pattern": "constant", "traffic.rate": "line"}
        self._scenario.with_(settings, "--load")
        self.loads[name] = settings
        return name

    def _has_clients(self, pattern: object) -> bool:
        """Whether clients wait for replies, so that a flood would only queue on their side."""
        waits = self._scenario.comparable("traffic.outstanding") != "auto"
        return waits or pattern == "closed_loop" or self._scenario.comparable("app.socket") == "tcp"
