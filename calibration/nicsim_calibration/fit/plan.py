"""Decides what a fit frees, and sets up its objective."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nicsim._core import InputError
from nicsim.core.result import Progress
from nicsim.core.scenario import Setting
from nicsim.running.parallel import Workers
from nicsim_calibration.fit.automatic import CLIENT_THREADS, machine_targets, workload_targets
from nicsim_calibration.fit.journal import Journal
from nicsim_calibration.fit.objective import Objective
from nicsim_calibration.fit.space import Space
from nicsim_calibration.fit.targets import MACHINE, Target
from nicsim_calibration.fit.workloads import Workload, applies, scoped


class Plan:
    """The workloads of one fit, and what it takes to evaluate them."""

    def __init__(
        self,
        workloads: Sequence[Workload],
        stored: Mapping[str, Setting],
        workers: Workers,
        journal: Journal | None,
    ) -> None:
        """`stored` holds the priors of an earlier fit."""
        self.workloads = workloads
        self.scenarios = [each.scenario for each in workloads]
        self.assumed: dict[str, Any] = {}
        """Values that the automatic targets need beside them."""
        self._stored = stored
        self._workers = workers
        self._journal = journal

    def of(self, targets: Sequence[Target], progress: Progress | None) -> Objective:
        """For targets that the user named. Raises InputError for one that cannot be fitted."""
        named = [target for target in targets if target.key != MACHINE]
        if len(named) < len(targets):
            taken = {target.key for target in named}
            rest = [each for each in machine_targets(self.scenarios[0]) if each.key not in taken]
            # The named ones must be at their priors meanwhile.
            felt = self._objective(self._reaching(rest) + named).screen(progress)
            named = [target for target in felt if target not in named] + named
        objective = self._objective(self._some(named))
        for target, reason in objective.overridden():
            raise target.refusal(reason)
        return objective

    def automatic(self, progress: Progress | None) -> Objective:
        """For all that the rows feel. A machine that other workloads have measured stays so."""
        own = self._unknowns()
        felt = self._felt(own, progress) if self._machine_is_known() else []
        felt = felt or self._felt(machine_targets(self.scenarios[0]) + own, progress)
        kept = {target.key for target in felt}
        self.assumed = {k: v for k, v in self.assumed.items() if _client_work(k) in kept}
        return self._objective(self._some(felt))

    def rest(
        self, objective: Objective, values: Mapping[str, Any]
    ) -> tuple[Objective | None, list[Target]]:
        """Around fitted values: all else that could be freed, and what a scenario holds fixed."""
        workloads = [_with_values(each, self.assumed | dict(values)) for each in self.workloads]
        plan = Plan(workloads, {}, self._workers, None)
        others = machine_targets(plan.scenarios[0]) + plan._unknowns()
        others = [target for target in others if target.key not in objective.space.priors]
        free = plan._reaching(others)
        return plan._objective(free) if free else None, [t for t in others if t not in free]

    def _some(self, targets: list[Target]) -> list[Target]:
        if not targets:
            measured = [each.measurements for each in self.workloads]
            raise InputError(
                f"{', '.join(source for each in measured for source in each.sources)}: no cost of "
                f"profile {self.scenarios[0].profile_name} moves "
                f"{', '.join(figure for each in measured for figure in each.figures)}; name what "
                "to fit with --fit KEY or in the scenario's [fit] table"
            )
        return targets

    def _machine_is_known(self) -> bool:
        calibrated = self.scenarios[0].calibrated
        if not calibrated or calibrated.rows < max(
            len(w.measurements.rows) for w in self.workloads
        ):
            return False
        fitted_to = {name.lower() for name in calibrated.workloads}
        own = {each.value("workload").lower() for each in self.scenarios}
        return bool(fitted_to - own - {""})

    def _unknowns(self) -> list[Target]:
        targets: dict[str, Target] = {}
        for workload in self.workloads:
            scenario = workload.scenario
            for target in workload_targets(workload, self._workers):
                targets.setdefault(target.name, target)
            if scoped(scenario, "peer.work") in targets and scenario.value("peer.threads") == 1:
                self.assumed[scoped(scenario, "peer.threads")] = CLIENT_THREADS
        return list(targets.values())

    def _felt(self, targets: Sequence[Target], progress: Progress | None) -> list[Target]:
        targets = self._reaching(targets)
        return self._objective(targets).screen(progress) if targets else []

    def _reaching(self, targets: Sequence[Target]) -> list[Target]:
        fixed = [target for target, _ in self._objective(targets).overridden()] if targets else []
        return [target for target in targets if target not in fixed]

    def _objective(self, targets: Sequence[Target]) -> Objective:
        workloads = [_with_values(each, self.assumed) for each in self.workloads]
        space = Space(self.scenarios, targets, self._stored)
        return Objective(workloads, space, self._workers, self._journal)


def _client_work(threads_key: str) -> str:
    return threads_key.removesuffix("threads") + "work"


def _with_values(workload: Workload, values: Mapping[str, Any]) -> Workload:
    own = {key: value for key, value in values.items() if applies(workload.scenario, key)}
    return replace(workload, scenario=workload.scenario.with_profile_values(own))
