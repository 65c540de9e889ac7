"""All that some files say of a host: its settings, its counters, and what follows from those."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nicsim._core import InputError
from nicsim.core.scenario import PathOrName
from nicsim.diagnosing.figures import Counters, Figure, added
from nicsim.importing.counters import Count, Kind, cards
from nicsim.importing.counters.count import INTERFACE, Key
from nicsim.importing.imported import Imported, joined
from nicsim.importing.reading import Reading
from nicsim.importing.transcript import Transcript, read_file

_WORDS = ("driver", "hash", "rss_key", "moderation", "congestion_control")
_QDISC_TOTALS = ("packets", "bytes", "dropped", "flows_plimit", "drop_overlimit")


@dataclass(frozen=True)
class Nic:
    """An interface, under the names that its outputs had. Any of them may be empty."""

    name: str
    """Safe in a command, or empty."""
    link: dict[str, Figure]
    marks: dict[str, list[float]]
    card: dict[str, Figure]
    driver: str | None

    def of_card(self, what: str) -> Figure | None:
        """By a meaning of cards.toml."""
        amounts = {name: each.amount for name, each in self.card.items()}
        totals = {name: each.total or 0 for name, each in self.card.items()}
        names = [*cards.meaning(amounts if any(amounts.values()) else totals, what, self.driver)]
        label = re.sub(r"\d+", "N", names[0]) if names[1:] else None
        return added((self.card[name] for name in names), label)

    @property
    def received(self) -> Figure | None:
        found = [each for each in (self.link.get("rx_packets"), self.of_card("received")) if each]
        return max(found, key=lambda each: each.fresh, default=None)

    @property
    def peer(self) -> str | None:
        """What follows the @ in its name."""
        return next((mark[1:] for mark in self.marks if mark.startswith("@")), None)

    def mean_bytes(self, side: str) -> float | None:
        packets, size = (self.link.get(f"{side}_{each}") for each in ("packets", "bytes"))
        if side == "rx" and not (packets and size):
            packets, size = self.of_card("received"), self.of_card("received_bytes")
        return (
            (size.over(packets) or 0) / packets.amount or None
            if size and packets and packets.amount
            else None
        )


class Evidence:
    """Raises InputError if the files hold no counters."""

    def __init__(
        self, paths: Sequence[PathOrName], interface: str | None, seconds: float | None
    ) -> None:
        if interface is not None and not re.fullmatch(INTERFACE, interface):
            raise InputError(f"--interface: '{interface[:40]}' is not the name of an interface")
        self.files = list(dict.fromkeys(os.fspath(each) for each in paths))
        transcripts = [read_file(name) for name in self.files]
        self.imported: Imported = joined(transcripts, None, None)
        counts = [count for each in transcripts for count in _counts(each)]
        if not any(each.kind is not Kind.LEVEL or each.key.group != "link" for each in counts):
            raise InputError(f"{self.files[0]}: holds no counters; `nicsim snapshot` saves them")
        self.counters = Counters(counts, seconds)
        self._interface = interface
        if interface and interface not in (names := self._names()) and any(names):
            known = ", ".join(filter(None, names))
            raise InputError(f"the files have no counters of {interface}, only of {known}")

    def setting(self, key: str, nic: Nic | None = None) -> Any:
        """None if the files do not show it."""
        value = self._setting(key, nic)
        # JSON can spell a number as any text, which must not reach a command.
        return None if isinstance(value, str) and not key.endswith(_WORDS) else value

    def _setting(self, key: str, nic: Nic | None) -> Any:
        settings = self.imported.settings
        if nic and key.startswith("nic."):
            own = f"nic.{re.sub(r'[^a-z0-9_]', '_', nic.name.lower())}.{key[4:]}"
            named = {each.interface for each in self.imported.readings} - {None}
            if own in settings or (named and nic.name and nic.name not in named):
                return settings.get(own)
        return settings.get(key)

    def most(self, what: str, nic: Nic) -> int | None:
        """The largest `ring` or number of `queues` that ethtool allows."""
        for each in self.imported.readings:
            limits = {"ring": each.values.get("rx_max")}
            limits["queues"] = each.values["max"]["combined"] if each.tool == "ethtool -l" else None
            if each.interface in (None, nic.name) and isinstance(limit := limits[what], int):
                return limit
        return None

    def bus(self, nic: Nic) -> str | None:
        """Its PCI address."""
        own = (each for each in self.imported.readings if each.interface in (None, nic.name))
        return next((each.values["bus_info"] for each in own if each.tool == "ethtool -i"), None)

    def snmp(self, *names: str) -> Figure | None:
        """The sum of these, as for IPv4 and IPv6."""
        return added(self.counters.get("snmp", "", name) for name in names)

    @cached_property
    def nics(self) -> list[Nic]:
        """Without a bond whose ports are shown too, since it repeats their counts."""
        names = self._names()
        named = [name for name in names if name and name != "lo"]
        alone = self._interface or (named[0] if len(named) == 1 else "")
        found = [
            self._nic(name, name == alone) for name in dict.fromkeys(n or alone for n in names)
        ]
        ports = any("SLAVE" in each.marks for each in found)
        return [each for each in found if not (ports and "MASTER" in each.marks)]

    def is_wanted(self, nic: Nic) -> bool:
        return self._interface in (None, nic.name)

    @cached_property
    def busiest_nic(self) -> Nic | None:
        """The one whose settings the files show, or else the one that receives most."""
        named = (
            {self._interface} if self._interface else {r.interface for r in self.imported.readings}
        )
        return max(
            self.nics,
            key=lambda nic: (nic.name in named, nic.received.amount if nic.received else 0),
            default=None,
        )

    @cached_property
    def cpus(self) -> dict[int, dict[str, float]]:
        """Each CPU's recent time by mode, in percent."""
        found = {}
        for group in ("cpu", "ticks"):
            for owner in filter(str.isdigit, self.counters.owners(group)):
                modes = {
                    n: f.amount for n, f in self.counters.figures(group, owner).items() if f.fresh
                }
                whole = sum(modes.values()) / 100 if group == "ticks" else 1
                if whole and "idle" in modes:
                    found[int(owner)] = {mode: time / whole for mode, time in modes.items()}
        return found

    @property
    def cores(self) -> int | None:
        rows = len([each for each in self.counters.owners("softnet") if each != "all"])
        return self.setting("cpu.cores") or max(rows, max(self.cpus, default=-1) + 1) or None

    def sockets(self, kind: str) -> list[str]:
        return [each for each in self.counters.owners("socket") if each.startswith(kind + " ")]

    def threads(self, sockets: Sequence[str]) -> list[tuple[float, float]]:
        """For each busy thread of their processes, its shares of time running and waiting."""
        pids = {self.counters.level("socket", each, "pid") for each in sockets}
        found = []
        for owner in self.counters.owners("thread"):
            ran, waited = (self.counters.get("thread", owner, n) for n in ("ran_ns", "waited_ns"))
            ours = pids <= {None} or int(owner.partition("/")[0]) in pids
            if ours and ran and waited and ran.per_s:
                found.append((ran.per_s / 1e9, (waited.per_s or 0) / 1e9))
        most = max((ran for ran, _ in found), default=0)
        return sorted((each for each in found if each[0] > most / 5), reverse=True)

    def _names(self) -> list[str]:
        owners = [*self.counters.owners("link"), *self.counters.owners("card")]
        owners += [each.partition(" ")[0] for each in self.counters.owners("qdisc")]
        return list(dict.fromkeys(owners))

    def _nic(self, name: str, takes_unnamed: bool) -> Nic:
        owners = ["", name] if takes_unnamed else [name]
        link, card = (
            {
                key: each
                for owner in owners
                for key, each in self.counters.figures(group, owner).items()
            }
            for group in ("link", "card")
        )
        nic = Nic(name.partition("?")[0], link, self.counters.levels("link", name), card, None)
        return replace(nic, driver=self.setting("nic.driver", nic) or cards.driver_by_names(card))


def _counts(transcript: Transcript) -> Iterator[Count]:
    """With those of tc, which the readers of settings have taken apart."""
    if scan := transcript.counters:
        yield from scan.counts
        for reading in transcript.readings:
            yield from _of_qdiscs(reading, scan.time_at(reading.line))


def _of_qdiscs(reading: Reading, time_s: float | None) -> Iterator[Count]:
    """A qdisc's owner is its device, its kind, and its parent or `root`."""
    for node in reading.values.get("qdiscs", ()):
        device = node["device"] if re.fullmatch(INTERFACE, node["device"]) else ""
        kind, parent = str(node["kind"]), str(node["parent"] or "root")
        if not re.fullmatch(
            r"\w{1,16} (root|[0-9a-f]{0,4}:[0-9a-f]{0,4})", f"{kind} {parent}", re.ASCII
        ):
            continue
        for name, value in (node["options"] | node["counters"]).items():
            if isinstance(value, int | float) and 0 <= value < 1e19:
                how = Kind.TOTAL if name in _QDISC_TOTALS else Kind.LEVEL
                key = Key("qdisc", f"{device} {kind} {parent}", name)
                yield Count(key, value, how, "tc -s qdisc", reading.line, time_s)
