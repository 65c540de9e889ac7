"""Fits a profile to tables of measurements."""

from __future__ import annotations

import math
import statistics
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nicsim._core import InputError
from nicsim.core.calibrated import Error, parse_calibrated
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress
from nicsim.core.scenario import PathOrName, Scenario, Setting, as_scenario
from nicsim.files.output import check_destination, replacing
from nicsim.files.wording import cell_text
from nicsim.running.parallel import Workers
from nicsim.tables.reader import TableLike
from nicsim_calibration.fit import record
from nicsim_calibration.fit.automatic import default_weights
from nicsim_calibration.fit.journal import Journal
from nicsim_calibration.fit.measurements import read_measurements
from nicsim_calibration.fit.misfit import explain_misfit
from nicsim_calibration.fit.objective import Objective
from nicsim_calibration.fit.plan import Plan
from nicsim_calibration.fit.profile_file import Provenance, profile_text, read_provenance
from nicsim_calibration.fit.settings import Settings, read_settings
from nicsim_calibration.fit.space import Space
from nicsim_calibration.fit.suggestion import Suggestion, suggest
from nicsim_calibration.fit.targets import FitRequest, requested_targets
from nicsim_calibration.fit.validation import Comparison, Validation, compare, joined
from nicsim_calibration.fit.workloads import Workload, refuse_namesakes
from nicsim_calibration.numerics.loss import Vector
from nicsim_calibration.numerics.search import Optimum, default_budget, search_roughly
from nicsim_calibration.numerics.sensitivity import Sensitivity, Verdict, analyse, outlying
from nicsim_calibration.numerics.trials import Trials
from nicsim_calibration.numerics.uncertainty import draw_ensemble, estimate_errors

# Retransmissions come mostly from the path, and the model chooses among idle states only roughly.
# Both would bend the host's costs.
_UNLESS_NAMED = ("retransmits_per_s", "idle_entries_per_s.")


@dataclass(frozen=True)
class Fitted:
    """One parameter after the fit. For a part of a cost, the values show the whole cost."""

    name: str
    prior: Any
    value: Any
    factor: float
    """The fitted value over the prior."""
    within: float
    """The factor that is one standard deviation after the fit."""
    verdict: Verdict
    partners: list[str]
    """The parameters that can make up for a change in this one."""
    tie: str
    at_limit: bool


@dataclass(frozen=True)
class Calibration:
    """A fitted profile, and what the fit found."""

    scenario: Scenario
    """The scenario with the fitted values in its profile."""
    profile: str
    """The text that `save` writes."""
    parameters: list[Fitted]
    unknowns: int
    """The number of factors fitted; a tied group has one."""
    directions: int
    """How many independent combinations of them the data fix."""
    validation: Validation
    """The errors of the saved profile on the rows that it was fitted to."""
    outliers: list[Comparison]
    """Figures that disagree with the rest, and so had little say."""
    evaluations: int
    inputs: list[str]
    errors: dict[str, Error] = field(default_factory=dict)
    """What to expect on rows that the fit never saw, by figure."""
    suggestion: Suggestion | None = None
    """The measurement that would help most next."""
    resumed: int = 0
    """How many evaluations came from the journal of an interrupted fit."""
    _journal: Path | None = field(default=None, repr=False)
    misfit: str = ""
    """If the fit misses its own rows: by how much, and what to free or measure."""

    def save(self, path: PathOrName) -> None:
        """Writes the profile, then removes the journal. A failure leaves both as they were."""
        check_destination(Path(path), self.inputs)
        with replacing(Path(path)) as file:
            file.write(self.profile.encode())
        if self._journal:
            self._journal.unlink(missing_ok=True)

    def to_dict(self) -> dict[str, Any]:
        """What `nicsim calibrate --json` prints."""
        return {
            "parameters": [asdict(parameter) for parameter in self.parameters],
            "misfit": self.misfit,
            "unknowns": self.unknowns,
            "directions": self.directions,
            "evaluations": self.evaluations,
            "outliers": [asdict(outlier) for outlier in self.outliers],
            "expected_errors": {figure: each._asdict() for figure, each in self.errors.items()},
            "suggestion": self.suggestion and asdict(self.suggestion),
            **self.validation.to_dict(),
        }


def calibrate(
    scenario: Scenario | PathOrName,
    tables: TableLike | Sequence[TableLike],
    *,
    fit: FitRequest = (),
    figures: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    noise: float | None = None,
    evaluations: int | None = None,
    seed: int | None = None,
    suggestion: bool = True,
    checkpoint: PathOrName | None = None,
    jobs: int | None = None,
    progress: Progress | bool | None = None,
    others: Sequence[tuple[Scenario | PathOrName, TableLike | Sequence[TableLike]]] = (),
) -> Calibration:
    """Fits the keys in `fit`, else in the scenario's `[fit]`, else all that the rows feel.

    `figures` and `where` select columns and rows. `noise` is the error to expect of a good fit, in
    percent. An evaluation simulates every row once. `seed` steers the search alone, and the result
    does not depend on `jobs`. `[fit]` may hold these settings too. With a `checkpoint` file, the
    same call after an interruption takes up where it stopped.

    `others` holds further scenarios that were measured on the same machine, each with its tables.
    They run under the first one's profile, and each has an app and a client of its own.
    """
    progress = as_progress(progress, "calibrate")
    scenario = as_scenario(scenario)
    settings = read_settings(scenario, noise=noise, evaluations=evaluations, seed=seed)
    provenance = read_provenance(scenario)
    scenarios = [scenario, *(_under_profile_of(scenario, other) for other, _ in others)]
    refuse_namesakes(scenarios)
    targets = requested_targets(scenarios, fit)
    workloads = [
        _workload(each, own, figures, where, automatic=not targets)
        for each, own in zip(scenarios, [tables, *(own for _, own in others)], strict=True)
    ]

    journal = None if checkpoint is None else Path(checkpoint)
    with closing(Journal(journal, workloads)) as log, Workers(jobs) as workers:
        plan = Plan(workloads, provenance.priors, workers, log)
        objective = plan.of(targets, progress) if targets else plan.automatic(progress)
        space, problem = objective.space, objective.problem(settings.noise / 100)

        budget = settings.evaluations or default_budget(len(space.axes))
        trials = Trials(problem, budget + 2 * settings.ensemble, progress)
        can_shorten = min(objective.shares) < 1
        rough = (
            trials.beside(objective.problem(problem.noise, rough=True)) if can_shorten else trials
        )
        optimum, nearby = search_roughly(trials, rough, budget, settings.seed)
        best = optimum.best
        values = space.values(best.point)
        missed = problem.misses(best.residuals)

        table = {
            "rows": objective.runs,
            "workloads": _workload_names(scenarios),
            "figures": list(dict.fromkeys(objective.figures)),
            "noise_pct": settings.noise,
            "evaluations": budget,
            "seed": settings.seed,
            **({"missed": True} if missed else {}),
            "ranges": record.ranges(workloads),
            **_uncertainty(nearby, optimum, objective, settings),
        }
        text = _profile(scenario, space, values, plan.assumed, provenance, table)
        calibrated = parse_calibrated(table, scenario.source)
        fitted = scenario.with_profile_values(plan.assumed | values).with_calibrated(calibrated)
        validation = _score(workloads, text, workers)
        sensitivity = analyse(problem, best.residuals, optimum.slopes)
        parameters = _fitted(space, best.point, sensitivity, scenarios)
        at_limit = [each.name for each in parameters if each.at_limit]
        short = budget < default_budget(len(space.axes))
        misfit = (
            explain_misfit(plan, objective, best, validation, at_limit, short) if missed else ""
        )
        measurements = workloads[0].measurements
        share = statistics.median_high(objective.shares)
        suggested = suggest(fitted, measurements, workers, share) if suggestion else None

    far = np.flatnonzero(outlying(problem, best.residuals))
    return Calibration(
        scenario=fitted,
        profile=text,
        parameters=parameters,
        unknowns=len(space.axes),
        directions=sensitivity.directions,
        validation=validation,
        outliers=[validation.comparisons[index] for index in far],
        evaluations=trials.in_all,
        inputs=[source for each in workloads for source in each.sources],
        errors=calibrated.errors,
        suggestion=suggested,
        resumed=log.resumed,
        _journal=journal,
        misfit=misfit,
    )


def _under_profile_of(first: Scenario, other: Scenario | PathOrName) -> Scenario:
    if not isinstance(other, Scenario):
        return Scenario.load(other, first.profile_name)
    same = other.profile_name == first.profile_name
    return other if same else other.with_profile(first.profile_name)


def _workload(
    scenario: Scenario,
    tables: TableLike | Sequence[TableLike],
    figures: Sequence[str],
    where: Mapping[str, object] | None,
    automatic: bool,
) -> Workload:
    weights = read_settings(scenario).weights
    measurements = read_measurements(tables, scenario, figures, where, list(weights), _UNLESS_NAMED)
    for column in {"profile", "workload"} & set(measurements.varied):
        names = ", ".join(measurements.sources)
        raise InputError(f"{names}: a fit makes one {column}, so remove the '{column}' column")
    if automatic and not weights:
        weights = default_weights(measurements.figures)
    return Workload(scenario, measurements, weights)


def _workload_names(scenarios: Sequence[Scenario]) -> list[str]:
    """Those of an earlier fit keep their values in the profile."""
    earlier = scenarios[0].calibrated.workloads if scenarios[0].calibrated else ()
    return list(dict.fromkeys([*earlier, *(each.value("workload") for each in scenarios)]))


def _uncertainty(
    trials: Trials, optimum: Optimum, objective: Objective, settings: Settings
) -> dict[str, Any]:
    errors = estimate_errors(trials.problem, optimum, objective.rows, objective.figures)
    others = draw_ensemble(trials, optimum, errors, settings.ensemble, settings.seed)
    fits = [objective.space.values(trial.point) for trial in (optimum.best, *others)]
    return {
        "errors": record.errors_by_figure(errors, objective.figures, objective.weights),
        "ensemble": {key: [fit[key] for fit in fits] for key in fits[0]},
    }


def _profile(
    scenario: Scenario,
    space: Space,
    values: Mapping[str, Any],
    assumed: Mapping[str, Any],
    provenance: Provenance,
    table: Mapping[str, Any],
) -> str:
    settings = {setting.key: setting for setting in scenario.profile_settings()}
    settings |= {key: Setting(key, value, "assumed", "") for key, value in assumed.items()}
    for key, prior in space.priors.items():
        # The old note explains the prior, so it must not read as if it explained the new value.
        note = f"Prior {cell_text(prior.value)}" + (f": {prior.note}" if prior.note else ".")
        settings[key] = Setting(key, values[key], "fitted", note)
    provenance = replace(
        provenance,
        priors=provenance.priors | space.priors,
        description=provenance.description or "Fitted to measurements by nicsim calibrate.",
    )
    return profile_text(settings.values(), provenance, table)


def _score(workloads: Sequence[Workload], profile: str, workers: Workers) -> Validation:
    """Goes through a file, so that the errors reported are those that its users will get."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "profile.toml")
        path.write_bytes(profile.encode())
        return joined(
            [compare(w.scenario.with_profile(path), w.measurements, workers) for w in workloads]
        )


def _fitted(
    space: Space, point: Vector, sensitivity: Sensitivity, scenarios: Sequence[Scenario]
) -> list[Fitted]:
    values = space.values(point)
    at_limit = np.minimum(point - space.lower, space.upper - point) < 0.005
    names = [axis[0].tie or axis[0].label(scenarios) for axis in space.axes]
    return [
        Fitted(
            name=target.label(scenarios),
            prior=space.priors[target.key].value,
            value=values[target.key],
            factor=math.exp(point[index]),
            within=math.exp(finding.spread),
            verdict=finding.verdict,
            partners=[names[partner] for partner in finding.partners],
            tie=target.tie,
            at_limit=bool(at_limit[index]),
        )
        for index, finding in enumerate(sensitivity.findings)
        for target in space.axes[index]
    ]
