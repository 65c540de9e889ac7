"""Joins what several outputs say about one host, and follows its settings from run to run."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from nicsim._core import InputError
from nicsim.core.drivers import Driver, bundled_drivers
from nicsim.importing import topology
from nicsim.importing.interrupts import PCI_ADDRESS
from nicsim.importing.reading import Reading, Settings
from nicsim.importing.system import RFS_QUEUES, RFS_TABLE
from nicsim.importing.tc import QDISCS

MAX_INTERFACES = 64

_NAMELESS = re.compile(rf"virtio\d+|{PCI_ADDRESS}|")
_SHARED_OPTIONS = ("qdisc.limit", "qdisc.quantum", "qdisc.mq")

_Buses = dict[str | None, str | None]
"""The PCI address of each NIC, or of the one that has no name."""


@dataclass
class Host:
    """The last value of each key, with the tool that gave it."""

    settings: Settings = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)
    history: dict[str, list[tuple[int, Any]]] = field(default_factory=dict)
    """Each value that a key had, after the position of the reading that first showed it."""
    notes: list[str] = field(default_factory=list)

    def derive(self, key: str, sources: Sequence[str], rule: Callable[..., object]) -> None:
        """Gives a key, at each time, what follows from the values that others had then."""
        histories = [dict(self.history.get(source, ())) for source in sources]
        now: list[Any] = [next(iter(values.values()), None) for values in histories]
        states: list[tuple[int, Any]] = []
        for since in sorted({since for values in histories for since in values}):
            now = [values.get(since, old) for values, old in zip(histories, now, strict=True)]
            if not states or rule(*now) != states[-1][1]:
                states.append((since, rule(*now)))
        self.history[key], self.settings[key] = states, states[-1][1]
        self.tools[key] = next(self.tools[source] for source in sources if source in self.tools)

    def changed_at(self, position: int, source: str) -> Settings:
        """The values, at the time of a run, of the keys that changed between runs."""
        found = {}
        for key, values in self.history.items():
            if len(values) > 1 and key in self.settings:
                earlier = [value for since, value in values if since < position]
                if not earlier:
                    raise InputError(
                        f"{source}: {key} has several values, and none comes before this run; "
                        "put each run after the settings that it had"
                    )
                found[key] = earlier[-1]
        if "qdisc.kind" in found:
            # Another kind's options must not carry over from the scenario.
            found |= {key: "auto" for key in _SHARED_OPTIONS if key in self.settings}
            for option in ("mq", *QDISCS[found["qdisc.kind"]]):
                for since, value in self.history.get(f"qdisc.{option}", []):
                    if since < position:
                        found[f"qdisc.{option}"] = value
        return found


def join(readings: Sequence[Reading], interface: str | None, chosen: Driver | None) -> Host:
    """Raises InputError where two files disagree and no run lies between them."""
    nics = _nics(readings, interface)
    names: Sequence[str | None] = nics if nics else (None,)
    buses = {nic: _bus_of(nic, readings, alone=len(nics) < 2) for nic in names}
    host = Host()
    topology.close_gaps(readings, host.notes)
    drivers = [*filter(None, [chosen]), *bundled_drivers()]
    for reading in readings:
        if name := reading.values.get("driver"):
            if driver := next((d for d in drivers if name in d["ethtool.drivers"]), chosen):
                reading.settings["nic.driver"] = driver.setting
            else:
                reading.notes.append(
                    f"the model has no rules for the driver {name}; generic ones apply, unless "
                    "--driver names others"
                )
    hints: dict[str, tuple[Any, str]] = {}
    unknown: set[str] = set()
    latest: dict[str, int] = {}
    for position, reading in enumerate(readings):
        if reading.measured:
            continue
        for key, value, certain in _facts(reading, buses, nics, host.notes):
            if value is None:
                unknown.add(key)
            elif not certain:
                if key == "cpu.cores" and hints.get(key, (value,))[0] != value:
                    value = max(value, hints[key][0])
                    host.notes.append(f"{reading.source}: the counts of CPUs differ; took {value}")
                hints[key] = (value, reading.tool)
            else:
                if host.settings.get(key) != value:
                    if key in latest:
                        _check_change(key, value, readings[latest[key] : position + 1], host)
                    elif reading.follows_change:
                        host.notes.append(
                            f"{reading.source}: the runs before the change are given these values "
                            "too; show the settings before the first run as well"
                        )
                    host.history.setdefault(key, []).append((position, value))
                host.settings[key], host.tools[key], latest[key] = value, reading.tool, position
    for key, (value, tool) in hints.items():
        if key not in host.settings and key not in unknown:
            host.settings[key], host.tools[key] = value, tool
    if host.tools.get("qdisc.kind") == "sysctl":
        host.notes.append("qdisc.kind is the host's default; `tc qdisc show` gives the one in use")
    _forget_replaced_qdiscs(host)
    _settle_rfs(host)
    prefixes = ["nic"] if len(nics) < 2 else [f"nic.{_table_name(nic)}" for nic in nics]
    for prefix in prefixes:
        _settle_driver(host, prefix, drivers, chosen)
        _settle_queues(host, prefix)
    _settle_cpus(host, readings, prefixes)
    return host


def _nics(readings: Sequence[Reading], interface: str | None) -> list[str]:
    named = list(dict.fromkeys(each.interface for each in readings if each.interface))
    if interface is None:
        if len(named) > MAX_INTERFACES:
            raise InputError(
                f"the files have more than the limit of {MAX_INTERFACES} interfaces; "
                "choose one with --interface"
            )
        return named
    listed = [name for each in readings for name in each.devices if not _NAMELESS.fullmatch(name)]
    if (present := dict.fromkeys(named + listed)) and interface not in present:
        raise InputError(f"the files have no interface {interface}, only {', '.join(present)}")
    return [interface]


def _bus_of(nic: str | None, readings: Sequence[Reading], alone: bool) -> str | None:
    about = (each for each in readings if each.interface == nic or (alone and not each.interface))
    return next(filter(None, (each.values.get("bus_info") for each in about)), None)


def _facts(
    reading: Reading, buses: _Buses, nics: list[str], notes: list[str]
) -> Iterator[tuple[str, Any, bool]]:
    """Each key under its full name, its value, and whether that was stated outright."""
    if reading.interface and reading.interface not in nics:
        return
    groups = [
        (reading.interface, reading.settings, True),
        (reading.interface, reading.hints, False),
    ]
    for nic, device in _wanted_devices(reading, buses, nics, notes):
        # Drivers may hold interrupts for more queues than are in use.
        groups.append((nic, reading.devices[device], reading.tool != "/proc/interrupts"))
        if reading.devices[device].get("nic.irq_cpus", []) is None:
            notes.append(
                f"{reading.source}: nic.irq_cpus is unknown, as a queue of {device} has no count "
                "or has moved between CPUs; see /proc/irq/N/effective_affinity_list"
            )
    for nic, settings, certain in groups:
        for key, value in settings.items():
            if key.startswith("nic.") and len(nics) > 1:
                if nic is None:
                    notes.append(f"{reading.source}: names no interface, so {key} is left out")
                    continue
                yield f"nic.{_table_name(nic)}.{key.removeprefix('nic.')}", value, certain
            elif nic is None or nic == nics[0] or len(nics) == 1:
                yield "link.speed" if key == "nic.speed" else key, value, certain


def _table_name(interface: str) -> str:
    name = re.sub(r"[^a-z0-9_]", "_", interface.lower())
    return name if name[0].isalpha() else f"if{name}"


def _wanted_devices(
    reading: Reading, buses: _Buses, nics: list[str], notes: list[str]
) -> list[tuple[str | None, str]]:
    """The devices of a listing that are the scenario's NICs, each after its NIC's name."""
    devices = list(reading.devices)
    addresses = reading.values.get("addresses", {})
    pairs: list[tuple[str | None, str]] = []
    for nic, bus in buses.items():
        found = [name for name in devices if name == nic or (bus and addresses.get(name) == bus)]
        if not found and len(nics) < 2:
            possible = [name for name in devices if not (bus and addresses.get(name))]
            found = [name for name in possible if nic is None or _NAMELESS.fullmatch(name)]
            if nic is None and reading.tool.startswith("tc") and len(found) > 1:
                queued = (n for n in found if reading.devices[n].get("qdisc.kind") != "noqueue")
                found = [next(queued, found[0])]
                notes.append(f"{reading.source}: took {found[0]}; --interface chooses another")
        if len(found) == 1:
            pairs.append((nic, found[0]))
        elif devices:
            notes.append(
                f"{reading.source}: cannot tell which of {', '.join(map(repr, devices))} is "
                f"{nic or 'meant'}; give --interface, or add the output of ethtool -i"
            )
    return pairs


def _check_change(key: str, value: object, span: Sequence[Reading], host: Host) -> None:
    first, last = span[0], span[-1]
    if any(each.measured for each in span):
        return
    if first.file != last.file:
        raise InputError(
            f"{last.source}: {key} is {_brief(value)}, but {_brief(host.settings[key])} at "
            f"{first.source}; import one state of one host, or put each run after its settings"
        )
    host.notes.append(f"{last.source}: {key} changes to {_brief(value)}, which is kept")


def _brief(value: object) -> str:
    text = str(value)
    return text if len(text) < 30 else f"{text[:27]}..."


def _forget_replaced_qdiscs(host: Host) -> None:
    """A qdisc's options end with it."""
    own = ("kind", "mq", *QDISCS.get(host.settings.get("qdisc.kind", ""), ()))
    for key in [key for key in host.settings if key.startswith("qdisc.")]:
        if key.removeprefix("qdisc.") not in own:
            del host.settings[key]


def _settle_rfs(host: Host) -> None:
    """get_rps_cpu steers by flow only where both the host and the queue have a table."""
    table, queues = (host.settings.pop(key, None) for key in (RFS_TABLE, RFS_QUEUES))
    if table is not None or queues is False:
        host.derive("kernel.rfs", (RFS_TABLE, RFS_QUEUES), lambda *both: False not in both)
    if table and queues is None:
        host.notes.append(f"RFS is taken to be on; it also needs each queue's {RFS_QUEUES}")
    elif queues and table is None:
        host.notes.append(f"kernel.rfs is unknown, as it also needs net.core.{RFS_TABLE}")


def _settle_cpus(host: Host, readings: Sequence[Reading], prefixes: list[str]) -> None:
    settings = host.settings
    used = [cpu for key, cpus in settings.items() if key.endswith("_cpus") for cpu in cpus]
    found = topology.arrangement(readings, settings, host.notes)
    for key, (value, tool) in found.items():
        settings[key], host.tools[key] = value, tool
    if "cpu.cores" not in settings:
        nodes, tool = topology.last_value(readings, "nodes")
        if cpus := [cpu for each in (nodes or {}).values() for cpu in each]:
            settings["cpu.cores"], host.tools["cpu.cores"] = max(cpus) + 1, tool
        elif used:
            settings["cpu.cores"], host.tools["cpu.cores"] = max(*used, 1) + 1, "a mask of CPUs"
            host.notes.append(
                "cpu.cores is the least that the masks allow; add the output of nproc"
            )
    if settings.get("cpu.numa_nodes", 1) > 1 and f"{prefixes[0]}.numa_node" not in settings:
        host.notes.append(
            "the NIC is taken to be on node 0; see /sys/class/net/IF/device/numa_node"
        )


def _settle_driver(host: Host, prefix: str, drivers: list[Driver], chosen: Driver | None) -> None:
    """What ethtool -c means depends on the driver."""
    settings = host.settings
    key, usecs, adaptive = (f"{prefix}.{leaf}" for leaf in ("driver", "rx_usecs", "adaptive_rx"))
    if chosen and key not in settings:
        settings[key], host.tools[key] = chosen.setting, "--driver"
    elif chosen and settings[key] != chosen.setting:
        host.notes.append(f"{key} is {settings[key]}, as the files say, and not {chosen.name}")
    driver = next((each for each in drivers if each.setting == settings.get(key)), None)
    if not driver:
        alike = [each.name for each in drivers if settings.get(usecs) in each["usecs.modes"]]
        if alike and not settings.get(adaptive):
            host.notes.append(
                f"on {', '.join(alike)}, rx-usecs {settings[usecs]} means adaptive; add the output "
                "of ethtool -i"
            )
        return
    # Older releases of ethtool print 0 or off for what a driver lacks.
    for leaf in ("adaptive_tx", "tx_usecs"):
        lacks = leaf.replace("_", "-") not in driver["ethtool.coalesce"]
        if lacks and not settings.get(f"{prefix}.{leaf}"):
            settings.pop(f"{prefix}.{leaf}", None)
    if driver["usecs.modes"] and usecs in host.history:
        host.derive(adaptive, [usecs], lambda value: value in driver["usecs.modes"])
    elif usecs in settings and adaptive not in settings and driver.defaults.get("adaptive_rx"):
        host.notes.append(
            f"{usecs} is taken as fixed, though {driver.name} is adaptive by default; add the "
            "line `Adaptive RX` of ethtool -c"
        )


def _settle_queues(host: Host, prefix: str) -> None:
    settings = host.settings
    queues, table = f"{prefix}.queues", settings.get(f"{prefix}.rss_table")
    if table and queues not in settings:
        settings[queues], host.tools[queues] = max(table) + 1, "ethtool -x"
        host.notes.append(f"{queues} counts those in the RSS table; ethtool -l may show more")
    if (cpus := settings.get(f"{prefix}.irq_cpus")) and queues in settings:
        settings[f"{prefix}.irq_cpus"] = cpus[: settings[queues]]
        if len(cpus) < settings[queues]:
            del settings[f"{prefix}.irq_cpus"]
            host.notes.append(f"/proc/interrupts has only {len(cpus)} of {settings[queues]} queues")
