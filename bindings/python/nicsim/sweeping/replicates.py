"""Joins the runs of one point under several seeds into means and confidence intervals."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from nicsim.core.keys import CONFIDENCE_GROUP
from nicsim.tables.writer import Outcome


def combine(outcomes: Sequence[Outcome]) -> Outcome:
    """Each number becomes its mean, and `ci95.KEY` half the width of Student's 95% interval."""
    if failed := next((outcome for outcome in outcomes if outcome.error), None):
        return failed
    if len(outcomes) == 1:
        return outcomes[0]
    means: dict[str, Any] = {}
    reaches = {}
    for key in outcomes[0].figures:
        values = [v for each in outcomes if (v := each.figures.get(key)) is not None]
        if values and isinstance(values[0], list):
            means[key] = list(dict.fromkeys(item for value in values for item in value))
        elif values and isinstance(values[0], str):
            means[key] = values[0]
        else:
            means[key], reaches[CONFIDENCE_GROUP + key] = _mean_and_reach(values)
    return Outcome(outcomes[0].settings, means | reaches, None)


def _mean_and_reach(values: Sequence[float]) -> tuple[float | None, float | None]:
    count = len(values)
    if count < 2:
        return (values[0] if values else None), None
    if min(values) == max(values):
        return float(values[0]), 0.0
    mean = math.fsum(values) / count
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    return mean, _student(count - 1) * math.sqrt(variance / count)


@functools.cache
def _student(degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))
