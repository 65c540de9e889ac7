"""Says that a fit misses its own rows, and what might let it meet them."""

from collections.abc import Sequence

import numpy as np

from nicsim.files.wording import percent
from nicsim_calibration.fit.objective import Objective
from nicsim_calibration.fit.plan import Plan
from nicsim_calibration.fit.validation import Validation
from nicsim_calibration.fit.workloads import is_of_workload
from nicsim_calibration.numerics.loss import Vector
from nicsim_calibration.numerics.trials import Trial

# Something is worth freeing if it could take this share off the sum of squares.
_HELPS = 0.25
_MOST_NAMED = 3


def explain_misfit(
    plan: Plan,
    objective: Objective,
    best: Trial,
    validation: Validation,
    at_limit: Sequence[str],
    cut_short: bool,
) -> str:
    """Takes an evaluation for each group of keys that the fit left alone."""
    errors = [abs(each.error_pct) for each in validation.comparisons]
    worst = validation.worst[0]
    sentences = [
        f"This fit misses its own rows, by a median of {percent(float(np.median(errors)))} and by "
        f"{percent(worst.error_pct, signed=True)} in {worst.figure} at {worst.source}."
    ]
    if cut_short:
        sentences.append("Its search had fewer evaluations than by default, so first give it more.")
    rest, fixed = plan.rest(objective, objective.space.values(best.point))
    if helpful := _helpful(rest, best.residuals, plan) if rest else []:
        sentences.append(
            f"Freeing {' or '.join(helpful)} would help most; --fit machine frees every cost."
        )
    if held := list(dict.fromkeys(t.key for t in fixed if is_of_workload(t.written))):
        names = " and ".join(
            key.split(".", 2)[-1] if key.startswith("workloads.") else key for key in held
        )
        sentences.append(f"The scenario sets {names}; remove what you have not measured.")
    if at_limit:
        sentences.append(f"It stopped at the limit of {', '.join(at_limit[:_MOST_NAMED])}.")
    sentences.append(
        "Check that the scenario has the driver, coalescing, idle states and placement of the host "
        "as it was measured. Measuring irqs_per_s and cpu_busy_pct in the same rows would show "
        "which is off."
    )
    return " ".join(sentences)


def _helpful(rest: Objective, residuals: Vector, plan: Plan) -> list[str]:
    """The axes whose effect on the figures is most like the residuals, the strongest first."""
    strides = rest.strides() * rest.weights
    along = strides @ residuals
    # No more than two such strides, or a cost that the rows barely feel would seem to explain them.
    steps = np.clip(-along / np.maximum(np.sum(strides**2, axis=1), 1e-12), -2, 2)
    left = np.sum((residuals + steps[:, None] * strides) ** 2, axis=1) / (residuals @ residuals)
    order = np.lexsort((np.abs(steps), np.round(left, 1)))
    axes = [rest.space.axes[index] for index in order if left[index] < 1 - _HELPS]
    return list(dict.fromkeys(axis[0].label(plan.scenarios) for axis in axes))[:_MOST_NAMED]
