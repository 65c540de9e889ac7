"""Tells result keys from scenario keys, and suggests the nearest name for a wrong one."""

import functools
import re
from collections.abc import Mapping

from nicsim._core import unit_size
from nicsim.core import auto_duration, intervals
from nicsim.core.result import run
from nicsim.core.scenario import Scenario
from nicsim.files import wording

HEADLINE = intervals.HEADLINE
nearest, suggestion = wording.nearest, wording.suggestion

CONFIDENCE_GROUP = "ci95."
SI_GROUP = "si."
COST_GROUP = "cpu_by_cost_pct."
_DERIVED_GROUPS = (intervals.GROUP, auto_duration.GROUP, CONFIDENCE_GROUP, SI_GROUP)
# Which members these groups have depends on the scenario, so only a run can check them.
_OPEN_GROUPS = (
    "stages_us.",
    "drops.",
    "counters.",
    "cpus.",
    "streams.",
    COST_GROUP,
    *_DERIVED_GROUPS,
)
# The unit that a key's name gives, and the kind of parameter that is measured in it.
_UNITS = {
    "us": ("us", "duration"),
    "pps": ("pps", "rate"),
    "gbps": ("Gbit/s", "bit_rate"),
    "pct": ("%", "number"),
    "ghz": ("GHz", "frequency"),
}


@functools.cache
def result_sample() -> Mapping[str, object]:
    """A tiny run's figures. The model alone decides which keys there are."""
    return run(Scenario.parse('profile = ""\nduration = "1ms"\nwarmup = "0ms"')).flat()


def common_figures() -> set[str]:
    """The numeric keys that every run has."""
    return {key for key in result_sample() if not is_text(key) and not key.startswith(_OPEN_GROUPS)}


def result_key(name: str) -> str | None:
    """The result key that `name` spells, in any letter case, or None."""
    parts = re.sub("[µμ]", "u", name.strip()).split(".")
    # A stream's name is the user's own, so it keeps its spelling.
    kept = 1 if parts[0].lower() == "streams" else None
    key = ".".join(
        part if index == kept else re.sub(r"[-\s]", "_", part.lower())
        for index, part in enumerate(parts)
    )
    key = key.replace("p99.9", "p99_9")
    return _spellings().get(key.lower(), key if key.startswith(_OPEN_GROUPS) else None)


@functools.cache
def _spellings() -> dict[str, str]:
    """Counters keep Linux's capitals: `counters.UdpRcvbufErrors`."""
    return {key.lower(): key for key in result_sample() if not key.startswith("streams.")}


def is_text(key: str) -> bool:
    """Whether a result key holds words, such as `bottleneck`, and not a number."""
    return isinstance(result_sample().get(key), str | list)


def is_measurable(key: str) -> bool:
    """Whether a result key is a number that a real host could give, unlike an interval's ends."""
    return not is_text(key) and not key.startswith(_DERIVED_GROUPS)


def unit_scale(key: str, written: str) -> float | None:
    """What a unit comes to in the one that a result key names: 1000 for `ms` of a latency."""
    named = [_UNITS[name] for name in re.findall(r"_([a-z]+)(?![^.])", key) if name in _UNITS]
    for unit, kind in named[-1:]:
        if (size := unit_size(written, kind)) and (own := unit_size(unit, kind)):
            return float(f"{size / own:.12g}")
    return None
