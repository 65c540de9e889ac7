"""The facts of a NIC's driver, as the core has read them from its data file."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nicsim.core.scenario import PathOrName, Scenario, parameters

_PLACEHOLDERS = {
    "{interface}": r"(?P<interface>\S+?)",
    "{queue}": r"(?P<queue>\d+)",
    "{pci}": r"(?P<pci>\S+)",
}


@dataclass(frozen=True)
class Driver:
    """`driver["usecs.max"]` is a fact of docs/drivers.md. Numbers are in Linux's units."""

    facts: Mapping[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    @property
    def name(self) -> str:
        """The name of its file, without the ending."""
        return str(self["name"])

    @property
    def setting(self) -> str:
        """The value of `nic.driver` that chooses it: a bundled name or an absolute path."""
        return str(self["setting"])

    @property
    def defaults(self) -> dict[str, Any]:
        """The keys of `[nic]` that it gives a default, without the table's name."""
        return {
            key.removeprefix("defaults."): value
            for key, value in self.facts.items()
            if key.startswith("defaults.")
        }

    def interrupt_patterns(self) -> list[re.Pattern[str]]:
        """Its names in /proc/interrupts, with the groups `interface`, `queue` and `pci`."""
        return [_pattern(name) for name in self["interrupts.names"]]


def _pattern(name: str) -> re.Pattern[str]:
    unused = dict(_PLACEHOLDERS)
    parts = re.split(r"(\{\w+\})", name)
    return re.compile("".join(unused.pop(part, re.escape(part)) for part in parts))


def driver_of(scenario: Scenario, key: str = "nic.driver") -> Driver:
    """The driver that `key`, such as `nic.eth1.driver`, chooses, under the scenario's kernel."""
    return Driver({fact.key: fact.value for fact in scenario._driver_facts(key)})


def driver_named(name_or_path: PathOrName) -> Driver:
    """A bundled driver, or that of a file, under the default kernel."""
    return driver_of(Scenario.parse("").with_({"nic.driver": os.fspath(name_or_path)}, ""))


@functools.cache
def bundled_drivers() -> list[Driver]:
    """In the order of their names, with `generic` and `veth`."""
    names = next(each.choices for each in parameters() if each.key == "nic.driver")
    return [driver_named(name) for name in names]


def refusals(scenario: Scenario) -> list[str]:
    """The warnings about settings that the model runs, though no real host would take them."""
    return [warning for warning in scenario.check() if "Linux would refuse" in warning]
