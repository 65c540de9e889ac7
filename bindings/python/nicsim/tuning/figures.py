"""The short names of figures in goals and limits, and the numbers that they are compared with."""

import math
import re
from collections.abc import Iterable

from nicsim._core import InputError
from nicsim.core import keys
from nicsim.files.wording import suggestion

LOSS, RATE, CPU = "loss_pct", "delivered_pps", "cpu_busy_pct"
TAIL, GROWTH = "latency_us.p99", "queue_growth_pct"
RETRANSMITS, POWER, BIT_RATE = "retransmits_per_s", "power_w", "delivered_gbps"
BUSIEST = "busiest_cpu_pct"
"""The mean over all cores hides one that is full, so this is shown beside it."""
SHORT_NAMES = {
    **{name: f"latency_us.{name}" for name in ("mean", "p50", "p90", "p99", "max")},
    "p99.9": "latency_us.p99_9",
    "loss": LOSS,
    "rate": RATE,
    "cpu": CPU,
    "power": POWER,
    "irqs": "irqs_per_s",
}
SLOWER = {
    "latency_us.p50": 0.5,
    "latency_us.p90": 0.1,
    "latency_us.p99": 0.01,
    "latency_us.p99_9": 0.001,
    "latency_us.max": 0.0,
}
"""The share of the messages that are slower than each of these figures."""

_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}


def figure_key(name: str) -> str:
    """The result key that a short name or a key stands for."""
    wanted = name.strip().lower()
    aliases = {"latency": "p99", "p99_9": "p99.9", "throughput": "rate"}
    key = SHORT_NAMES.get(aliases.get(wanted, wanted)) or keys.result_key(name)
    if not key or not keys.is_measurable(key):
        raise InputError(
            f"unknown figure '{name}': give one of {', '.join(SHORT_NAMES)}, or a result key"
            + suggestion(name, [*SHORT_NAMES, *keys.common_figures()])
        )
    return key


def short_name(key: str) -> str:
    """The inverse of `figure_key`."""
    return next((name for name, full in SHORT_NAMES.items() if full == key), key)


def unit(key: str) -> str:
    """What follows a figure's value in a sentence."""
    if key == POWER:
        return " W"
    return "%" if key.endswith("_pct") else " us" if "_us" in key else ""


def is_rate(key: str) -> bool:
    return key.endswith((RATE, BIT_RATE, "transactions_per_s"))


def more_is_better(key: str) -> bool:
    return is_rate(key) or key.endswith(("packets.delivered", ".idle_pct"))


def idle_keys(keys: Iterable[str]) -> dict[int, str]:
    """Each core's number, and the key of its idle time."""
    found = (
        re.fullmatch(r"cpus\.(\d+)\.idle_pct", key) for key in keys if key.endswith("idle_pct")
    )
    return {int(match[1]): match[0] for match in found if match}


def amount(key: str, written: str | float) -> float:
    """A bound in the unit that the key names, which is also that of a bare number."""
    match = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?) *(\S*)", str(written).strip())
    scales: dict[str, float] = {"": 1} | (_PREFIXES if re.search("_pps|_per_s", key) else {})
    scales |= {"w": 1} if key == POWER else {}
    scale = match and (scales.get(match[2].lower()) or keys.unit_scale(key, match[2]))
    if not match or not scale or math.isinf(float(match[1])):
        raise InputError(
            f"{short_name(key)}: '{written}' is not a number of zero or more, bare or with a unit "
            f"of {key}"
        )
    value = float(match[1]) * scale
    if key.endswith("_pct") and value > 100:
        raise InputError(f"{short_name(key)}: {written} is out of range; allowed: 0 to 100%")
    return value
