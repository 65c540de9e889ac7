"""Reads a scenario's values table by table, for hosts with several NICs or apps."""

import functools
import re
import textwrap
from collections.abc import Iterator, Mapping

from nicsim._core import InputError
from nicsim.core.scenario import Scenario
from nicsim.core.settings import spelled
from nicsim.files.wording import cell_text

# A key of each table that any host takes again at the value that it has.
_NAMED = {"nic": "numa_node", "app": "priority", "traffic": "flows"}


class Host:
    """The scenario as it is before tuning."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.names = functools.cache(self._names)
        self._words = list(_words(scenario.snapshot()))

    def copies(self, key: str) -> dict[str, str]:
        """The key of each named table that `key` sets, by that table's name."""
        table, _, leaf = key.partition(".")
        if table not in _NAMED:
            return {"": key}
        name, _, rest = leaf.partition(".")
        if rest:
            return {name: key}
        return {name: f"{table}.{name}.{leaf}" for name in self.names(table)}

    def count(self, key: str) -> int:
        """A whole number; of the first table, if there are several."""
        return int(self.scenario.quantity(next(iter(self.copies(key).values()), key)).number or 0)

    def servers(self) -> list[str]:
        """The apps that are more than neighbours, as prefixes of their keys."""
        kinds = self.copies("app.kind").values()
        own = [key for key in kinds if self.scenario.comparable(key) != "compute"]
        return ["app."] if len(kinds) == len(own) == 1 else [k.removesuffix("kind") for k in own]

    def threads(self, app: str) -> int:
        """Of one of those, pinned or not."""
        floating = self.scenario.quantity(f"{app}threads").number
        return int(floating or len(numbers(self.scenario, f"{app}cpus")) or 1)

    def floats(self, app: str) -> bool:
        """Whether the scheduler moves its threads."""
        return self.scenario.comparable(f"{app}threads") != "auto"

    def uses_tcp(self) -> bool:
        sockets = {self.scenario.comparable(key) for key in self.copies("app.socket").values()}
        return bool(sockets & {"tcp", "io_uring_zcrx"})

    def text(self, key: str) -> str:
        """The value for people; each table's, if they differ."""
        values = (cell_text(self.scenario.value(each)) for each in self.copies(key).values())
        return textwrap.shorten(", ".join(dict.fromkeys(values)), 40, placeholder=" ...")

    def differences(
        self, settings: Mapping[str, object], after: Mapping[str, object] | None = None
    ) -> dict[str, object]:
        """Those of the settings that change something, in the scenario or `after` other changes."""
        changed, start = (self.scenario.with_(each, "tune") for each in (settings, after or {}))
        return {
            key: value
            for key, value in settings.items()
            if any(
                changed.comparable(each) != start.comparable(each)
                for each in self.copies(key).values()
            )
        }

    def _names(self, table: str) -> list[str]:
        """Each name is among the words of the scenario's layers, and the loader knows which."""
        found: dict[str, None] = {}
        for word in dict.fromkeys([*self._words, table]):
            try:
                key = self.scenario.canonical_key(f"{table}.{word}.{_NAMED[table]}")
                self.scenario.with_({key: self.scenario.value(key)}).check()
            except InputError:
                continue
            found[key.split(".")[1] if key.count(".") == 2 else table] = None
        return list(found)


def plain_key(key: str) -> str:
    """Without the name of its table: `nic.eth0.queues` gives `nic.queues`."""
    table, *middle, leaf = key.split(".") if "." in key else ("", key)
    return f"{table}.{leaf}" if table in _NAMED and middle else key


def flag(scenario: Scenario, key: str) -> bool:
    """A flag in any of its spellings."""
    return scenario.comparable(key) in (1, "1", "true", "on", "yes")


def has_release(scenario: Scenario, *release: int) -> bool:
    """Whether the kernel has what that release of Linux brought."""
    version = re.findall(r"\d+", str(scenario.value("kernel.version")))[:2]
    return tuple(map(int, version)) >= release or flag(scenario, "kernel.backports")


def numbers(scenario: Scenario, key: str) -> list[int]:
    """A list of CPUs or queues in any of its spellings; empty for `auto`."""
    return [*map(int, re.findall(r"\d+", spelled(scenario, key)))]


def _words(node: object) -> Iterator[str]:
    if isinstance(node, list | tuple):
        for child in node:
            yield from _words(child)
    elif isinstance(node, str) and re.fullmatch(r"[A-Za-z][\w-]*", node):
        yield node
