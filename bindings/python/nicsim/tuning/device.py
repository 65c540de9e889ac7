"""One NIC of a scenario: its driver's facts, and its settings as Linux would show them."""

import functools
from dataclasses import dataclass

from nicsim.core.drivers import Driver, driver_of
from nicsim.core.scenario import Scenario
from nicsim.tuning.host import flag, numbers, plain_key


@dataclass(frozen=True)
class Device:
    """Keys without a table, such as `rx_ring`, are those of this NIC."""

    scenario: Scenario
    name: str

    @functools.cached_property
    def driver(self) -> Driver:
        return driver_of(self.scenario, self.key("driver"))

    @property
    def is_virtual(self) -> bool:
        """Whether there is no card behind it, and so no interrupt and no transmit ring."""
        facts = ("ethtool.coalesce", "ethtool.rings", "interrupts.names")
        return not any(self.driver[fact] for fact in facts)

    @property
    def queues(self) -> int:
        return self.count("queues")

    def key(self, leaf: str) -> str:
        return leaf if "." in leaf else f"nic.{self.name}.{leaf}"

    def comparable(self, leaf: str) -> float | str:
        return self.scenario.comparable(self.key(leaf))

    def count(self, leaf: str) -> int:
        return round(self.scenario.quantity(self.key(leaf)).number or 0)

    def usecs(self, leaf: str) -> float | None:
        """None for `auto`."""
        seconds = self.scenario.quantity(self.key(leaf)).number
        return None if seconds is None else round(seconds * 1e6, 6)

    def numbers(self, leaf: str) -> list[int]:
        return numbers(self.scenario, self.key(leaf))

    def states(self, leaf: str, one: object, other: object) -> bool:
        """Whether the scenario sets it, so that it would hide either value in the profile."""
        key = plain_key(self.key(leaf))
        under = (self.scenario.with_profile_values({key: value}) for value in (one, other))
        return len({each.comparable(self.key(leaf)) for each in under}) == 1

    def is_adaptive(self, direction: str) -> bool:
        """Some drivers have no switch for it, and take a value of rx-usecs as one."""
        if direction == "rx" and (modes := self.driver["usecs.modes"]):
            if self.usecs("rx_usecs") in modes:
                return True
            if not flag(self.scenario, self.key("adaptive_rx")):
                return False
            # A scenario's delay ends a profile's adaptive mode.
            return self.states("adaptive_rx", True, False) or not self.states("rx_usecs", 0, 20)
        if direction == "tx" and self.comparable("adaptive_tx") == "auto":
            return self.is_adaptive("rx") and self.usecs("tx_usecs") is None
        return flag(self.scenario, self.key(f"adaptive_{direction}"))

    def irq_cpus(self) -> list[int]:
        """The CPU of each queue's interrupt."""
        return self._for_each_queue(self.numbers("irq_cpus") or [*range(self.count("cpu.cores"))])

    def napi_cpus(self) -> list[int]:
        """The CPU of each queue's NAPI thread."""
        usual = [self.count("cpu.cores") - 1] if self.is_virtual else self.irq_cpus()
        return self._for_each_queue(self.numbers("kernel.napi_cpus") or usual)

    def rss_spread(self) -> str | None:
        """The words after `ethtool -X` that give its RSS table, if any do."""
        table = self.numbers("rss_table")
        if not table:
            return "default"
        used = max(table) + 1
        if table != [entry % used for entry in range(len(table))]:
            return None
        usual = min(self.queues, self.driver["queues.rss"])
        if self.driver["queues.rss_power_of_two"]:
            usual = 1 << (usual.bit_length() - 1)
        return "default" if used == usual else f"equal {used}"

    def _for_each_queue(self, cpus: list[int]) -> list[int]:
        return [cpus[queue % len(cpus)] for queue in range(self.queues)]
