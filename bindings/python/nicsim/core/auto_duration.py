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


def is_automatic(scenario: Scenario) -> bool:
    """Whether its runs find their own length."""
    return scenario.quantity("duration").number is None


def with_duration(scenario: Scenario, duration: str | float) -> Scenario:
    """A precision that stayed beside a given duration would be warned of, as having no effect."""
    unasked = {"precision": "auto"} if is_automatic(scenario) else {}
    return scenario.with_({"duration": duration, **unasked})


def with_fixed_duration(scenario: Scenario, simulate: Callable[[Scenario], Result]) -> Scenario:
    """The scenario with the duration that it needs. `simulate` is called only for "auto"."""
    if not is_automatic(scenario):
        return scenario
    return with_duration(scenario, f"{round(simulate(scenario)[DURATION] * 1e6)}us")


def sentence(figures: Mapping[str, Any]) -> str:
    """How long a run chose to be and what it reached, or nothing if its duration was given."""
    if (seconds := figures.get(DURATION)) is None:
        return ""
    text = f"The run measured {number(1000 * seconds)} ms"
    if (reached := figures.get(PRECISION)) is None:
        return f"{text}, and cannot tell how precise its figures are."
    within = percent(math.ceil(10 * reached) / 10)
    return f"{text}. Its headline figures are known to within {within}, with 95% confidence."
