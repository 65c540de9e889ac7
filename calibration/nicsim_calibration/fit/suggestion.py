"""Names the measurement that would help most: the one on which acceptable fits disagree most."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nicsim._core import InputError
from nicsim.core.calibrated import Error
from nicsim.core.intervals import members
from nicsim.core.result import Result
from nicsim.core.scenario import Scenario
from nicsim.running.lengths import shortened
from nicsim.running.parallel import Workers
from nicsim.sweeping.plan import plan_grid
from nicsim_calibration.fit.measurements import Measurements, configure

_FEWEST_TRIED, _FINALISTS, _FEWEST_FITS = 8, 2, 4
_MOST_CONSIDERED = 500
# These say how a configuration is run or modelled. Changing one gives nothing new to measure.
_INCIDENTAL = re.compile(
    r"duration|warmup|seed|profile|(peer\.)?costs\..*|traffic\.(.*\.)?(count|start)"
)


@dataclass(frozen=True)
class Suggestion:
    """A configuration to measure, and the range of what the ensemble predicts for it."""

    settings: dict[str, Any]
    figure: str
    low: float
    high: float


def suggest(
    scenario: Scenario, measurements: Measurements, workers: Workers, share: float
) -> Suggestion | None:
    """`scenario` has the fitted profile. None means that no candidate would tell fits apart.

    Half of the ensemble picks the finalists, in runs of that share of their length.
    """
    if scenario.calibrated is None:
        return None
    errors = scenario.calibrated.errors

    def fingerprint(settings: dict[str, Any]) -> str | None:
        try:
            return str(workers.run(scenario.with_(_essential(settings)))["fingerprint"])
        except InputError:
            return None

    # A setting without effect, such as a limit that is never reached, makes no new row either.
    measured = set(workers.map(fingerprint, (row.settings for row in measurements.rows))) - {None}

    def judged(settings: dict[str, Any], roughly: bool) -> tuple[float, Suggestion | None]:
        try:
            fits = members(scenario.with_(settings))
            if roughly:
                fits = [
                    shortened(each, share) for each in fits[: max(len(fits) // 2, _FEWEST_FITS)]
                ]
            results = list(workers.map(workers.run, fits))
        except InputError:
            return 0.0, None
        return _disagreement(settings, results, errors)

    ranked = sorted(_candidates(scenario, measurements), key=lambda each: -judged(each, True)[0])
    new = (settings for settings in ranked if fingerprint(settings) not in measured)
    finalists = [judged(settings, False) for settings in itertools.islice(new, _FINALISTS)]
    return max(finalists, key=lambda pair: pair[0], default=(0, None))[1]


def _disagreement(
    settings: dict[str, Any], results: Sequence[Result], errors: Mapping[str, Error]
) -> tuple[float, Suggestion | None]:
    """What measuring there would tell, and the figure that would tell most."""
    ratios = {}
    for figure, error in errors.items():
        if values := _positive(results, figure):
            ratios[figure] = float(np.std(np.log(values))) / math.log1p(error.residual_pct / 100)
    # The information that a measurement brings grows with the logarithm of this ratio.
    gain = sum(math.log1p(ratio**2) for ratio in ratios.values())
    if gain < 1e-9:
        return 0.0, None
    figure = max(ratios, key=ratios.__getitem__)
    values = _positive(results, figure)
    return gain, Suggestion(settings, figure, min(values), max(values))


def _essential(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not _INCIDENTAL.fullmatch(key)}


def _positive(results: Sequence[Result], figure: str) -> list[float]:
    values = [result.flat().get(figure) for result in results]
    return [value for value in values if value] if all(values) else []


def _candidates(scenario: Scenario, measurements: Measurements) -> list[dict[str, Any]]:
    """Valid configurations that are not yet measured, the least like any other first."""
    names = list(_essential(dict.fromkeys([*measurements.varied, *scenario.sweep_axes])))

    def position(configured: Scenario) -> list[float | str]:
        return [configured.comparable(name) for name in names]

    taken = [position(configure(scenario, row)) for row in measurements.rows]
    pool = []
    for settings in itertools.islice(_variations(scenario, measurements), _MOST_CONSIDERED):
        try:
            configured = scenario.with_(settings)
            configured.check()
            pool.append((settings, position(configured)))
        except InputError:
            continue

    chosen: list[dict[str, Any]] = []
    gaps = [min(_distance(place, other) for other in taken) for _, place in pool]
    while len(chosen) < max(_FEWEST_TRIED, len(taken)) and any(gaps):
        settings, newest = pool[int(np.argmax(gaps))]
        chosen.append(settings)
        gaps = [min(gap, _distance(p, newest)) for gap, (_, p) in zip(gaps, pool, strict=True)]
    return chosen


def _variations(scenario: Scenario, measurements: Measurements) -> Iterator[dict[str, Any]]:
    """The points of `[sweep]`, then each row with one setting taken from another row."""
    if axes := _essential(scenario.sweep_axes):
        points = plan_grid(scenario, axes).points
        yield from (point.settings for point in itertools.islice(points, _MOST_CONSIDERED // 2))
    cells = {repr(cell): cell for row in measurements.rows for cell in row.settings.items()}
    for (key, value), row in itertools.product(cells.values(), measurements.rows):
        if key in row.settings and not _INCIDENTAL.fullmatch(key):
            yield row.settings | {key: value}


def _distance(first: Sequence[float | str], second: Sequence[float | str]) -> float:
    """Each setting adds up to 1."""
    return sum(
        abs(a - b) / (abs(a) + abs(b)) if isinstance(a, float) and isinstance(b, float) else 1.0
        for a, b in zip(first, second, strict=True)
        if a != b
    )
