"""/proc/interrupts: the CPUs, and which of them each receive queue interrupts."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from nicsim.core.drivers import Driver, bundled_drivers
from nicsim.files.wording import counted
from nicsim.importing.reading import Layout, Reading, Section, Settings, UnreadableError, whole
from nicsim.importing.topology import last_value

PCI_ADDRESS = r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d"

# Totals count from boot, so a few interrupts may date from before the affinity was set.
_SETTLED_SHARE = 0.99
_INTERFACE = r"(?:eth|en[opsxP]|em\d|p\d+p)[\w.]*"
# Customs of drivers that have no file. A virtio device is named after its bus.
_OTHER_DRIVERS = (
    r"(?P<interface>virtio\d+)-(?P<side>input|output)\.(?P<queue>\d+)",
    rf"(?:\w+-(?={_INTERFACE}-))?(?P<interface>\S+?)-"
    r"(?P<side>(?i:tx-?rx|rx-?tx|rx|tx|fp))-(?P<queue>\d+)",
    r"(?P<interface>\S+)-q(?P<queue>\d+)(?:-(?P<side>rx|tx))?",
    rf"(?P<interface>{_INTERFACE})(?:-(?P<queue>\d+))?",
)
_HOUSEKEEPING = r"async|misc|mgmnt|config|ctrl|mbx|fdir|event|-tx-"
_Name = tuple[re.Pattern[str], Driver | None]


def _read(section: Section) -> Reading:
    # Mail wraps the long lines of a host with many CPUs.
    heading, *rows = re.split(r"(?:^|\n)(?=\w+:(?:\s|$))", section.text)
    interrupts = []
    for number, *words in (row.split() for row in rows if row[0].isdigit()):
        counts = next((at for at, word in enumerate(words) if not word.isdigit()), len(words))
        interrupts.append(
            (int(number[:-1]), [int(word) for word in words[:counts]], words[counts:])
        )
    if not any(words for _, _, words in interrupts):
        raise UnreadableError("/proc/interrupts is cut short before the names of its interrupts")
    cpus = [int(number) for number in re.findall(r"CPU(\d+)", heading)]
    values = {"cpus": cpus, "interrupts": interrupts}
    widths = {len(counts) for _, counts, words in interrupts if words}
    # Columns that were picked out or left out leave no word for the chip, or dots.
    picked = any(len(words) == 1 or {"...", "\u2026"} & set(words) for _, _, words in interrupts)
    if len(widths) > 1 or widths == {0} or (widths != {len(cpus)} if cpus else picked):
        values = {"interrupts": [(irq, [], words) for irq, _, words in interrupts]}
        return Reading("/proc/interrupts", values, notes=["lacks columns, so its CPUs are unknown"])
    cores = {"cpu.cores": widths.pop()}
    return Reading("/proc/interrupts", values, None, *((cores, {}) if cpus else ({}, cores)))


def find_queues(readings: Sequence[Reading], chosen: Driver | None) -> None:
    """Gives each listing its devices, by the names that drivers give their interrupts."""
    listings = [each for each in readings if "interrupts" in each.values]
    names = _names(chosen) if listings else []
    affinity = {irq: cpus for each in readings for irq, cpus in each.values.get("irqs", {}).items()}
    online = last_value(readings, "cpus")[0] or []
    interfaces = {each.interface for each in readings}
    for reading in listings:
        cpus = reading.values.get("cpus") or online
        _find(reading, names, cpus, affinity, interfaces)
    if affinity and not listings:
        reading = next(each for each in readings if each.values.get("irqs"))
        reading.notes.append("add /proc/interrupts, which says whose interrupts these are")


def _names(chosen: Driver | None) -> list[_Name]:
    """The most particular first, each with the driver that only it can belong to."""
    names: dict[str, _Name] = {}
    for driver in (*bundled_drivers(), *filter(None, [chosen])):
        for text, pattern in zip(
            driver["interrupts.names"], driver.interrupt_patterns(), strict=True
        ):
            # Many drivers that the model lacks share the plainer names.
            own = any(each in text for each in (driver.name, *driver["ethtool.drivers"]))
            names[text] = pattern, driver if own else None
    order = sorted(names, key=lambda text: -len(re.sub(r"\{\w+\}", "", text)))
    return [names[text] for text in order] + [(re.compile(each), None) for each in _OTHER_DRIVERS]


def _matches(
    words: list[str], names: list[_Name], interfaces: set[str | None]
) -> Iterator[tuple[str, dict[str, Any], Driver | None]]:
    """Devices that share an interrupt are listed with commas."""
    for word in [word[:-1] for word in words if word.endswith(",")] + words[-1:]:
        found = [(match, driver) for name, driver in names if (match := name.fullmatch(word))]
        # A pattern that starts with the interface also fits names that have something before it.
        found.sort(key=lambda pair: "-" in (pair[0].groupdict().get("interface") or ""))
        for match, driver in found:
            parts = match.groupdict()
            interface = parts.get("interface")
            literal = re.search("[A-Za-z]", word.removeprefix(interface or ""))
            if literal or interface in interfaces or re.fullmatch(_INTERFACE, interface or ""):
                yield word, parts, driver


def _find(
    reading: Reading,
    names: list[_Name],
    cpus: list[int],
    affinity: dict[int, list[int]],
    interfaces: set[str | None],
) -> None:
    values = reading.values
    values |= {"queue_irqs": [], "addresses": {}}
    placed: dict[str, dict[int | None, int | None]] = {}
    unknown = []
    for irq, counts, words in values.pop("interrupts"):
        found = next(_matches(words, names, interfaces), None)
        if not found:
            unknown += [word for word in words[-1:] if not re.search(_HOUSEKEEPING, word)]
            continue
        name, parts, driver = found
        numbers = cpus if len(cpus) == len(counts) else range(len(counts))
        queue = whole(parts.get("queue"))
        if queue is not None:
            per_cpu = dict(zip(map(str, numbers), counts, strict=True))
            values["queue_irqs"].append(
                {"irq": irq, "name": name, "queue": queue, "per_cpu": per_cpu}
            )
        if (parts.get("side") or "").lower() in ("tx", "output"):
            continue
        address = re.search(PCI_ADDRESS, " ".join(words))
        device = parts.get("interface") or (address[0] if address else "")
        values["addresses"][device] = address and address[0]
        cpu = None
        if len(affinity.get(irq, ())) == 1:
            cpu = affinity[irq][0]
        elif counts and max(counts) >= _SETTLED_SHARE * sum(counts) > 0:
            cpu = numbers[counts.index(max(counts))]
        placed.setdefault(device, {})[queue] = cpu
        if driver:
            reading.devices[device] = {"nic.driver": driver.setting}
    for device, queues in placed.items():
        reading.devices[device] = reading.devices.get(device, {}) | _placement(queues)
    if placed and values.get("cpus"):
        # A whole listing has the disks' interrupts too.
        unknown = [name for name in unknown if re.search(rf"\b{_INTERFACE}.*\d$", name)]
    if unknown:
        shown = ", ".join(name[:40] for name in unknown[-3:])
        reading.notes.append(
            f"{counted(len(unknown), 'interrupt')}, such as {shown}, cannot be told to be a NIC's "
            "receive queues; set nic.queues and nic.irq_cpus, or give a driver's file with --driver"
        )


def _placement(found: dict[int | None, int | None]) -> Settings:
    """The CPUs are None if nothing shows where some queue interrupts now."""
    # An interrupt without a number is the link's, unless the NIC has no other.
    queues = {queue: cpu for queue, cpu in found.items() if queue is not None} or {0: found[None]}
    first = min(queues)
    if first > 1 or sorted(queues) != list(range(first, first + len(queues))):
        return {"nic.irq_cpus": None}
    cpus = [queues[queue] for queue in sorted(queues)]
    return {"nic.queues": len(queues), "nic.irq_cpus": None if None in cpus else cpus}


def _is_table(above: Section) -> bool:
    """The RSS table and numactl's distances have rows of the same form."""
    return bool(above.lines) and bool(
        re.match(r"RX flow|0:( \d+){8}$|available|node ", above.lines[0])
    )


LAYOUTS = [
    Layout(
        _read,
        holds=r"CPU\d+( CPU\d+)*( \S{1,3})?$|\d+:( \d+)+( \S.*)?$|\d+: \S+-\d+$",
        unless=_is_table,
        body=r"\w+: \d|\d+( |$)|\S+$|\S*(MSI|APIC|edge)"
        r"|[A-Z][\w -]+ (interrupts|polls|shootdowns)$",
        once=r"CPU0\b|\d+:",
    )
]
