"""Fits every story, and tries each fix on all that fit."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nicsim._core import InputError
from nicsim.core.result import Progress, Result
from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.finding import Finding, Fix, Prediction, Range
from nicsim.diagnosing.twin.cases import case_of
from nicsim.diagnosing.twin.stories import TOLERANCE, Case, Explanation, fit, scenario_of
from nicsim.importing.reading import Settings
from nicsim.running.parallel import Workers

MAX_RATE = 200e6

_CURED = 0.02
_WORKS = 0.1
_HELPS = 0.9


class Runner:
    """Never repeats a run."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self._known: dict[str, Result] = {}

    def __call__(self, settings: Settings) -> Result:
        if (key := json.dumps(settings, sort_keys=True)) not in self._known:
            self._known[key] = self.workers.run(scenario_of(settings))
        return self._known[key]


@dataclass(frozen=True)
class Twin:
    """Of one finding."""

    case: Case
    loss_pct: float
    """As counted on the host."""
    explanations: list[Explanation]

    def outcome(self, changes: Settings, run: Runner) -> tuple[Prediction, Range] | None:
        """With the share of the fault that remains. None if the model refuses the change."""

        def tried(each: Explanation) -> tuple[float, Result]:
            result = run(settings := each.settings | changes)
            shown = self.case.gauge(result, settings) * each.frequency
            # A gauge of the rate rises with a cure, and one of the loss falls.
            rises = self.case.lost is not None and self.case.lost is not self.case.gauge
            return (each.fitted / max(shown, 1e-12) if rises else shown / each.fitted), result

        try:
            left, results = zip(*run.workers.map(tried, self.explanations), strict=True)
        except InputError:
            return None

        def spread(values: Sequence[float], margin: float = 0) -> Range:
            low, high = (
                min(values) * (1 - TOLERANCE) - margin,
                max(values) * (1 + TOLERANCE) + margin,
            )
            return max(low, 0), high

        def of(key: str) -> Range:
            return spread([each[key] or 0 for each in results])

        loss = spread([self.loss_pct * each for each in left], _CURED * self.loss_pct)
        cpu = of("cpu_busy_pct")
        capped = (loss[0], min(loss[1], 100)), of("latency_us.p99"), (cpu[0], min(cpu[1], 100))
        return Prediction(*capped, of("delivered_gbps")), (min(left), max(left))


def build_twin(
    host: Evidence, finding: Finding, run: Runner, progress: Progress | None
) -> tuple[Twin | None, Finding, list[str]]:
    """The finding comes back with its fixes tried, the surest first. The texts are notes."""
    step = progress or (lambda done, total: None)
    try:
        rate = finding.drops and finding.drops.passed and finding.drops.passed.per_s
        case = case_of(host, finding, run) if (rate or 0) <= MAX_RATE else None
        if not case:
            return None, finding, []
        fitted = []
        for each in run.workers.map(lambda story: fit(case, story, run), case.stories):
            fitted.append(each)
            step(len(fitted), 2 * len(case.stories))
    except InputError as error:
        return None, finding, [f"no twin, as the model cannot describe this host: {error}"]
    if not (explanations := [each for each in fitted if each]):
        return None, finding, ["no twin gave these counters, so the fixes are not predicted"]

    twin = Twin(case, 100 * ((finding.drops and finding.drops.share) or 0), explanations)
    ranked, futile = [], []
    for done, first in enumerate(finding.fixes, start=1):
        fix, left = _smallest_that_works(twin, first, run)
        if left and left[0] > _HELPS and finding.cause != "path_loss":
            futile.append(f"{fix.what} It changes nothing in the twin.")
        else:
            ranked.append((_sureness(left), fix))
        step(len(finding.fixes) + done, 2 * len(finding.fixes))
    fixes = [fix for _, fix in sorted(ranked, key=lambda pair: pair[0])]
    return twin, replace(finding, fixes=fixes, will_not_help=[*futile, *finding.will_not_help]), []


def _smallest_that_works(twin: Twin, first: Fix, run: Runner) -> tuple[Fix, Range | None]:
    best: tuple[Fix, Range | None] = first, None
    for fix in (first, *first.larger) if first.changes else ():
        if not (outcome := twin.outcome(fix.changes, run)):
            break
        predicted, left = outcome
        # A larger one must earn its cost under some explanation.
        if not best[1] or sum(left) < sum(best[1]) - _CURED:
            best = replace(fix, predicted=predicted), left
        if left[1] <= _CURED:
            break
    return best


def _sureness(left: Range | None) -> tuple[int, float]:
    """Fixes that work under every explanation keep their order, which puts the safer first."""
    if left is None:
        return 2, 0
    return (0, 0) if left[1] <= _WORKS else (1, sum(left))
