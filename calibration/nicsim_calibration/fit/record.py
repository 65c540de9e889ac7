"""Makes the parts of a profile's `[calibration]` table that runs use. They hold no measurement."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nicsim_calibration.fit.measurements import configure
from nicsim_calibration.fit.workloads import Workload, scoped
from nicsim_calibration.numerics.loss import Vector
from nicsim_calibration.numerics.uncertainty import Errors

# These choose how a machine is observed, and say nothing about it.
_NOT_OF_THE_MACHINE = ("seed", "duration", "warmup")
_LISTED_KINDS = ("flag", "choice")


def ranges(workloads: Sequence[Workload]) -> dict[str, Any]:
    """The extremes of each numeric setting that the rows give, and the values of any other."""
    seen: dict[str, dict[float | str, Any]] = {}
    listed = set()
    for workload in workloads:
        scenario, measurements = workload.scenario, workload.measurements
        rows = [configure(scenario, row) for row in measurements.rows]
        for key in measurements.varied:
            if key in _NOT_OF_THE_MACHINE:
                continue
            name = scoped(scenario, key) if len(workloads) > 1 else key
            seen.setdefault(name, {}).update({row.comparable(key): row.value(key) for row in rows})
            if rows[0].quantity(key).kind in _LISTED_KINDS:
                listed.add(name)

    found: dict[str, Any] = {}
    for key, values in seen.items():
        numbers = [each for each in values if isinstance(each, float)]
        if len(numbers) == len(values) and key not in listed:
            found[key] = {"min": values[min(numbers)], "max": values[max(numbers)]}
        else:
            found[key] = list(values.values())
    return found


def errors_by_figure(
    errors: Errors, figures: Sequence[str], weights: Vector
) -> dict[str, dict[str, float]]:
    """`figures` and `weights` are those of each residual. The weights are taken out again."""

    def percent(sizes: Vector, figure: str) -> float:
        size = (sizes / weights)[np.array(figures) == figure].max()
        return round(100 * math.expm1(min(size, 10)), 1)

    return {
        figure: {
            "residual_pct": percent(errors.residual, figure),
            "left_out_pct": percent(errors.left_out, figure),
        }
        for figure in figures
    }
