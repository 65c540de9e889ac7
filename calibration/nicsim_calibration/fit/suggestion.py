"""Names the measurement that would help most: the one on which acceptable fits disagree most."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nicsim._core import InputError
from nicsim.core.intervals import members
from nicsim.core.result import Result
from nicsim.core.scenario import Scenario
from nicsim.running.parallel import Workers
from nicsim.sweeping.plan import plan_grid
from nicsim_calibration.fit.measurements import Measurements, configure

# Trying as many candidates as there are rows costs an evaluation for each member of the ensemble.
_FEWEST_TRIED = 8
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


def suggest(scenario: Scenario, measurements: Measurements, workers: Workers) -> Suggestion | None:
    """`scenario` has the fitted profile. None means that no candidate would tell fits apart."""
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
    best, most = None, 0.0
    for settings in _candidates(scenario, measurements):
        try:
            results = list(workers.map(workers.run, members(scenario.with_(settings))))
        except InputError:
            continue
        ratios = {}
        for figure, error in errors.items():
            if values := _positive(results, figure):
                noise = math.log1p(error.residual_pct / 100)
                ratios[figure] = float(np.std(np.log(values))) / noise
        # The information that a measurement brings grows with the logarithm of this ratio.
        gain = sum(math.log1p(ratio**2) for ratio in ratios.values())
        if gain > most + 1e-9 and fingerprint(settings) not in measured:
            figure = max(ratios, key=ratios.__getitem__)
            values = _positive(results, figure)
            best, most = Suggestion(settings, figure, min(values), max(values)), gain
    return best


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
