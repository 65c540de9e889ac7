"""What `duration = "auto"` came to."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from nicsim.core.figures import Result
from nicsim.core.scenario import Scenario
from nicsim.files.wording import number, percent

GROUP = "auto."
DURATION = "auto.duration_s"
PRECISION = "auto.precision_pct"


def with_fixed_duration(scenario: Scenario, simulate: Callable[[Scenario], Result]) -> Scenario:
    """The scenario with the duration that it needs. `simulate` is called only for "auto"."""
    if scenario.quantity("duration").number is not None:
        return scenario
    seconds = simulate(scenario)[DURATION]
    # A precision that stayed would be warned of, as having no effect.
    return scenario.with_({"duration": f"{round(seconds * 1e6)}us", "precision": "auto"})


def sentence(figures: Mapping[str, Any]) -> str:
    """How long a run chose to be and what it reached, or nothing if its duration was given."""
    if (seconds := figures.get(DURATION)) is None:
        return ""
    text = f"The run measured {number(1000 * seconds)} ms"
    if (reached := figures.get(PRECISION)) is None:
        return f"{text}, and cannot tell how precise its figures are."
    within = percent(math.ceil(10 * reached) / 10)
    return f"{text}. Its headline figures are known to within {within}, with 95% confidence."
