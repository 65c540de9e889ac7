"""Makes the parts of a profile's `[calibration]` table that runs use. They hold no measurement."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from nicsim.core.scenario import Scenario
from nicsim_calibration.fit.measurements import Measurements, configure
from nicsim_calibration.numerics.uncertainty import Errors

# These choose how a machine is observed, and say nothing about it.
_NOT_OF_THE_MACHINE = ("seed", "duration", "warmup")
_LISTED_KINDS = ("flag", "choice")


def ranges(scenario: Scenario, measurements: Measurements) -> dict[str, Any]:
    """The extremes of each numeric setting that the rows give, and the values of any other."""
    rows = [configure(scenario, row) for row in measurements.rows]
    found: dict[str, Any] = {}
    for key in measurements.varied:
        if key in _NOT_OF_THE_MACHINE:
            continue
        values = {row.comparable(key): row.value(key) for row in rows}
        numbers = [each for each in values if isinstance(each, float)]
        if len(numbers) == len(values) and rows[0].quantity(key).kind not in _LISTED_KINDS:
            found[key] = {"min": values[min(numbers)], "max": values[max(numbers)]}
        else:
            found[key] = list(values.values())
    return found


def errors_by_figure(
    errors: Errors, figures: Sequence[str], weights: Mapping[str, float]
) -> dict[str, dict[str, float]]:
    """`figures` names each residual's figure. The weights of the fit are taken out again."""

    def percent(size: float, figure: str) -> float:
        return round(100 * math.expm1(min(size / weights.get(figure, 1.0), 10)), 1)

    return {
        figure: {
            "residual_pct": percent(errors.residual[index], figure),
            "left_out_pct": percent(errors.left_out[index], figure),
        }
        for index, figure in enumerate(figures)
    }
