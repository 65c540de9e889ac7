"""What a set of changes costs beside the goal: in CPU time, in latency and in risk. Breaks ties."""

import math
from collections.abc import Iterable
from statistics import fmean

from nicsim.tuning.bench import Candidate
from nicsim.tuning.figures import CPU, TAIL
from nicsim.tuning.host import plain_key

# Each change weighs as much as this factor in CPU time. The first prefix that fits decides.
_RISKS = {
    "app.cpu_quota": 1.3,  # Someone pays for it, though the program stays as it is.
    "app.": 2.0,  # The program must be changed, and started again.
    "cpu.": 1.3,  # Shallow idle states cost power that the CPU figure does not show.
    "nic.queues": 1.1,  # These three take the link down for a moment.
    "nic.rx_ring": 1.1,
    "nic.tx_ring": 1.1,
    "": 1.03,
}
_LATENCY_WEIGHT = 0.25


def burden(candidate: Candidate) -> float:
    """A logarithm, like a goal's cost."""
    loads = candidate.figures.values()
    # A core that polls in C0 draws the power of a busy one.
    awake = str(candidate.changes.get("cpu.max_cstate")).upper() == "C0"
    cpu = fmean(math.log(100 if awake else figures[CPU] + 1) for figures in loads)
    latency = fmean(math.log((figures[TAIL] or 0) + 1) for figures in loads)
    risks = (
        next(risk for prefix, risk in _RISKS.items() if plain_key(key).startswith(prefix))
        for key in candidate.changes
    )
    return cpu + _LATENCY_WEIGHT * latency + sum(map(math.log, risks))


def is_gentle(keys: Iterable[str]) -> bool:
    """Whether changes to these keys leave the program and the idle states alone."""
    return not any(key.startswith(("app.", "cpu.")) for key in keys)
