"""Which CPUs there are, and which share a core or a NUMA node: lscpu, numactl and nproc."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from nicsim.importing.reading import (
    CPU_LISTS,
    Layout,
    Reading,
    Section,
    Settings,
    UnreadableError,
    cpus_in_list,
    labelled,
    whole,
)

# lscpu translates its labels, but for these words.
_NODE = r"[^\d:\n]{0,30}NUMA[^\d:\n]{0,12}(\d+)[^\d:\n]{0,24}[:\uff1a]"
_THREADS = r"Thread\(s\) \w+ \w+ ?:"
_LSCPU = rf"(CPU\(s\)|On-line CPU\(s\) list|NUMA node\(s\)):|{_THREADS}|{_NODE}(?= ?[\d,-]*$)"


def nodes_of(lists: Iterable[tuple[str, str]]) -> dict[int, list[int]]:
    """The CPUs of each node that has any, from pairs of a number and a list."""
    nodes = {int(node): cpus_in_list(text) for node, text in lists}
    if None in nodes.values():
        raise UnreadableError("the CPUs of a NUMA node are not understood")
    return {node: cpus for node, cpus in nodes.items() if cpus}


def _read_lscpu(section: Section) -> Reading:
    texts = dict(labelled(section.lines))
    threads, count = whole(section.find(rf"^{_THREADS} (\d+)")), whole(texts.get("numa node(s)"))
    lists = re.findall(rf"^{_NODE}(.*(?:\n[\d,-]+$)*)", section.text, re.MULTILINE)
    nodes = nodes_of((node, text.replace("\n", "")) for node, text in lists)
    settings = {"cpu.smt": threads and threads == 2, "cpu.numa_nodes": len(nodes) or count}
    online = cpus_in_list(texts.get("on-line cpu(s) list", ""))
    # CPU(s) includes those that are offline.
    hints = {"cpu.cores": len(online) if online else whole(texts.get("cpu(s)"))}
    reading = Reading("lscpu", settings | {"nodes": nodes, "cpus": online}, None, settings, hints)
    if count and 0 < len(lists) < count:
        reading.values["nodes"], reading.settings["cpu.numa_nodes"] = {}, count
    if threads and threads > 2:
        reading.notes.append(f"has {threads} threads a core, which the model takes as cores")
    return reading


def _read_columns(section: Section) -> Reading:
    """`lscpu -e` and `lscpu -p`."""
    names, *rows = (re.split("[ ,]", line.lstrip("# ").lower()) for line in section.lines)
    cells = [dict(zip(names, row, strict=False)) for row in rows]
    online = [each for each in cells if each.get("online") != "no" and each.get("core") != "-"]
    groups: dict[str, dict[Any, list[int]]] = {"node": {}, "core": {}}
    for each in online:
        if each.get("node", "").isdigit():
            groups["node"].setdefault(int(each["node"]), []).append(int(each["cpu"]))
        if "core" in each:
            groups["core"].setdefault((each.get("socket"), each["core"]), []).append(
                int(each["cpu"])
            )
    cpus = [int(each["cpu"]) for each in online]
    values = {"cpus": cpus, "nodes": groups["node"], "siblings": list(groups["core"].values())}
    return Reading("lscpu", values, hints={"cpu.cores": len(cpus) or None})


def _read_numactl(section: Section) -> Reading:
    lists = re.findall(r"^node (\d+) cpus:(.*(?:\n[\d ]+$)*)", section.text, re.MULTILINE)
    nodes = nodes_of((node, text.replace("\n", " ")) for node, text in lists)
    if not nodes or len(lists) < (whole(section.find(r"available: (\d+)")) or 0):
        raise UnreadableError("numactl's output lacks the CPUs of some nodes")
    return Reading("numactl", {"nodes": nodes}, hints={"cpu.cores": sum(map(len, nodes.values()))})


def read_bare(section: Section) -> Reading | None:
    """None unless the command counts CPUs. A shell's affinity may hide some from nproc."""
    counts = re.search(
        r"\bnproc\b|_NPROCESSORS_ONLN|-c \S*processor\S* /proc/cpuinfo", section.command
    )
    if counts and (count := whole(section.text)):
        return Reading("nproc", {}, hints={"cpu.cores": count})
    return None


def last_value(readings: Sequence[Reading], name: str) -> tuple[Any, str]:
    """The last value of that name, and its tool."""
    found = ((each.values.get(name), each.tool) for each in reversed(readings))
    return next((pair for pair in found if pair[0]), (None, ""))


def close_gaps(readings: Sequence[Reading], notes: list[str]) -> None:
    """The model's CPUs and nodes count from 0 without gaps, so every list is renumbered alike."""
    nodes, _ = last_value(readings, "nodes")
    online = last_value(readings, "cpus")[0] or sorted(
        cpu for each in (nodes or {}).values() for cpu in each
    )
    index = {cpu: place for place, cpu in enumerate(online)}
    gaps = any(cpu != place for cpu, place in index.items())
    if gaps:
        notes.append(f"the CPUs {online} are numbered from 0 without gaps in the scenario")
    for reading in readings:
        for settings in (reading.settings, *reading.devices.values()):
            for key in CPU_LISTS:
                if gaps and settings.get(key):
                    settings[key] = [index[cpu] for cpu in settings[key] if cpu in index]
            if nodes and settings.get("nic.numa_node") in nodes:
                settings["nic.numa_node"] = sorted(nodes).index(settings["nic.numa_node"])
        if gaps and reading.values.get("nodes"):
            reading.values["nodes"] = {
                node: [index[cpu] for cpu in cpus if cpu in index]
                for node, cpus in reading.values["nodes"].items()
            }
        if gaps and reading.values.get("siblings"):
            cores = reading.values["siblings"]
            reading.values["siblings"] = [[index.get(cpu, -1) for cpu in core] for core in cores]


def arrangement(
    readings: Sequence[Reading], host: Settings, notes: list[str]
) -> dict[str, tuple[Any, str]]:
    """The keys that say where each CPU is, with their tools. Only what the defaults get wrong."""
    found: dict[str, tuple[Any, str]] = {}
    (nodes, tool), (siblings, told_by) = (
        last_value(readings, "nodes"),
        last_value(readings, "siblings"),
    )
    place = {cpu: at for at, node in enumerate(sorted(nodes or ())) for cpu in nodes[node]}
    cores = host.get("cpu.cores") or len(place)
    if place and sorted(place) != list(range(cores)):
        notes.append(
            f"the NUMA nodes that are shown do not hold the {cores} CPUs, and are left out"
        )
        place = {}
    node_of = [place[cpu] for cpu in sorted(place)]
    smt, stride = host.get("cpu.smt"), cores // 2
    if siblings:
        strides = {core[1] - core[0] if len(core) == 2 else 0 for core in siblings}
        smt = len(strides) == 1 and 0 not in strides
        found["cpu.smt"], stride = (smt, told_by), strides.pop() if smt else stride
        if not smt and any(core[1:] for core in siblings):
            notes.append("not every core has two threads alike, so the model takes each as a core")
    elif smt and node_of[:stride] != node_of[stride:]:
        stride, told_by = 1, tool
        notes.append("neighbouring CPUs are taken as the threads of a core; lscpu -e shows them")
    elif smt and any(key.rpartition(".")[2].endswith("_cpus") for key in host):
        notes.append("CPUs i and i + cores/2 are taken as the threads of a core; see lscpu -e")
    if smt and stride != cores // 2:
        found["cpu.smt_stride"] = stride, told_by
    if node_of:
        count = max(node_of) + 1
        found["cpu.numa_nodes"] = count, tool
        group, physical = (stride, cores // 2) if smt else (cores, cores)
        usual = [
            (cpu // (2 * group) * group + cpu % group) * count // physical for cpu in range(cores)
        ]
        if node_of != usual or physical % count:
            period = next(n for n in range(1, cores + 1) if node_of[n:] == node_of[: cores - n])
            found["cpu.numa_map"] = node_of[:period], tool
    elif host.get("cpu.numa_nodes", 1) > 1:
        notes.append("the CPUs are split among the NUMA nodes in order; lscpu shows the real split")
    return found


LAYOUTS = [
    Layout(
        _read_lscpu,
        opens=r"Architecture: \w+$",
        holds=_LSCPU,
        body=r"[A-Z][\w ()/-]*:|[a-z0-9_ ,-]+$",
        once=_LSCPU,
    ),
    Layout(_read_columns, opens=r"(# )?CPU[ ,].*\b(?i:core|node)\b", body=r"\d+[ ,]"),
    Layout(
        _read_numactl,
        opens=r"available: \d+ nodes",
        holds=r"node \d+ cpus:",
        body=r"node |[\d: ]+$",
    ),
]
