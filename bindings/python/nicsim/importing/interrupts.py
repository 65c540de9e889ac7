"""/proc/interrupts: the CPUs, and which of them each receive queue interrupts."""

import re
from typing import Any

from nicsim.importing.reading import Layout, Reading, Section, Settings, UnreadableError

PCI_ADDRESS = r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d"

# Totals count from boot, so a few interrupts may date from before the affinity was set.
_SETTLED_SHARE = 0.99
_QUEUE_NAMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<driver>mlx5)_comp(?P<queue>\d+)(?:@pci:(?P<device>\S+))?",
        r"mlx4-(?P<queue>\d+)@(?P<device>\S+)",
        r"(?P<device>virtio\d+)-(?P<side>input|output)\.(?P<queue>\d+)",
        r"(?:(?P<driver>i40e|ice|iavf|idpf)-)?(?P<device>\S+?)-"
        r"(?P<side>tx-?rx|rx-?tx|rx|tx|fp)-(?P<queue>\d+)",
        r"(?P<device>(?:eth|en|em|p\d+p)[\w.]*)-(?P<queue>\d+)",
    )
]


def _read(section: Section) -> Reading:
    cpus = [int(number) for number in re.findall(r"CPU(\d+)", section.lines[0])]
    rows = [line.split() for line in section.lines[1:] if re.match(r"\d+: ", line)]
    if not rows:
        raise UnreadableError("/proc/interrupts is cut short after its heading")
    values: dict[str, Any] = {"cpus": cpus, "queue_irqs": [], "addresses": {}}
    reading = Reading("/proc/interrupts", values, None, {"cpu.cores": len(cpus)})
    queues: dict[str, dict[int, list[int]]] = {}
    for row in rows:
        match = next(filter(None, (name.fullmatch(row[-1]) for name in _QUEUE_NAMES)), None)
        if not match:
            continue
        counts = [int(word) for word in row[1 : 1 + len(cpus)]]
        parts, queue = match.groupdict(), int(match["queue"])
        per_cpu = dict(zip(map(str, cpus), counts, strict=True))
        values["queue_irqs"].append(
            {"irq": int(row[0][:-1]), "name": row[-1], "queue": queue, "per_cpu": per_cpu}
        )
        if (parts.get("side") or "").lower() in ("tx", "output"):
            continue
        address = re.search(PCI_ADDRESS, " ".join(row))
        device = parts["device"] or (address[0] if address else parts["driver"])
        values["addresses"][device] = address and address[0]
        queues.setdefault(device, {})[queue] = counts
        if parts.get("driver") in ("mlx5", "i40e", "ice"):
            reading.devices[device] = {"nic.driver": parts["driver"]}
    for device, counted in queues.items():
        reading.devices[device] = reading.devices.get(device, {}) | _placement(counted)
    if cpus != list(range(len(cpus))):
        reading.notes.append(f"the CPUs {cpus} are numbered from 0 without gaps in the scenario")
    return reading


def _placement(queues: dict[int, list[int]]) -> Settings:
    """The CPUs are None if the totals do not show where some queue interrupts now."""
    first = min(queues)
    if first > 1 or sorted(queues) != list(range(first, first + len(queues))):
        return {"nic.irq_cpus": None}
    totals = [queues[queue] for queue in sorted(queues)]
    settled = all(max(counts) >= _SETTLED_SHARE * sum(counts) > 0 for counts in totals)
    cpus = [counts.index(max(counts)) for counts in totals] if settled else None
    return {"nic.queues": len(queues), "nic.irq_cpus": cpus}


LAYOUTS = [Layout(_read, opens=r"CPU\d+( CPU\d+)*$")]
