"""Result keys in words, with their units."""

from nicsim.files.wording import counted, number
from nicsim.tuning.figures import BUSIEST, CPU, GROWTH, LOSS, POWER, RATE

CAPACITY, TCP_LOST = "capacity.rate_pps", "tcp_segments_lost"

_WORDS = {
    CAPACITY: ("capacity", "messages/s"),
    "offered_pps": ("offered rate", "messages/s"),
    RATE: ("delivered rate", "messages/s"),
    "delivered_gbps": ("throughput", "Gbit/s"),
    "transactions_per_s": ("transaction rate", "requests/s"),
    LOSS: ("loss", "%"),
    GROWTH: ("backlog growth", "%"),
    "irqs_per_s": ("interrupt rate", "IRQs/s"),
    POWER: ("package power", "W"),
    "clock_ghz": ("delivered clock", "GHz"),
    BUSIEST: ("busiest core", "%"),
}


def name_of(key: str) -> str:
    """As it stands within a sentence."""
    return _words(key)[0]


def title_of(key: str, cores: int = 0) -> str:
    """A heading, with the unit. `cores` is 0 where the rows differ in it or do not say."""
    name, unit = _words(key, cores)
    name = name.capitalize() if key in _WORDS else name
    return f"{name}, {unit}" if unit else name


def unit_of(key: str, cores: int = 0) -> str:
    """As it follows a number, from which no line break parts it."""
    unit = _words(key, cores)[1]
    return unit if unit[:1] in ("", "%") else f"\xa0{unit}"


def amount(key: str, value: float | None, cores: int = 0) -> str:
    return "unknown" if value is None else number(value) + unit_of(key, cores)


def _words(key: str, cores: int = 0) -> tuple[str, str]:
    if key.startswith("latency_us."):
        return f"{key.partition('.')[2].replace('_', '.')} latency", "µs"
    if key == CPU:
        return "CPU busy", f"% of {counted(cores, 'core') if cores else 'all cores'}"
    return _WORDS.get(key, (key, ""))
