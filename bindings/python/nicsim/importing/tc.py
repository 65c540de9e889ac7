"""`tc qdisc show` and `tc class show`, as text or JSON."""

import re
from dataclasses import asdict, dataclass
from typing import Any

from nicsim.importing.reading import Layout, Reading, Section, Settings, known, whole

QDISCS = {
    "noqueue": (),
    "pfifo": ("limit",),
    "pfifo_fast": (),
    "fq_codel": (
        "limit",
        "flows",
        "quantum",
        "target",
        "interval",
        "memory_limit",
        "drop_batch",
        "ce_threshold",
    ),
    "fq": (
        *("limit", "flow_limit", "quantum", "initial_quantum"),
        *("maxrate", "refill_delay", "timer_slack"),
    ),
    "tbf": ("rate", "burst", "latency", "limit"),
    "htb": ("r2q",),
}
"""The kinds that the model has, with the options that it takes from each."""

_RATES = ("rate", "ceil", "maxrate")
_SPELLINGS = {
    "rate": "rate_bits_per_s",
    "burst": "burst_bytes",
    "latency": "latency_us",
    "target": "target_us",
    "interval": "interval_us",
}
_COUNTERS = {
    "packets": r"^\d+ bytes (\d+) pkt",
    "dropped": r"\(dropped (\d+)",
    "overlimits": r"overlimits (\d+)",
    "requeues": r"requeues (\d+)",
    "backlog_bytes": r"backlog (\S+) \d+p",
    "backlog_packets": r"backlog \S+ (\d+)p",
    "flows_plimit": r"flows_plimit (\d+)",
    "bytes": r"^(\d+) bytes",
    "drop_overlimit": r"drop_overlimit (\d+)",
}
_JSON_COUNTERS = {"drops": "dropped", "backlog": "backlog_bytes", "qlen": "backlog_packets"}
# Rates become bits a second, sizes bytes and times microseconds.
_UNITS = {"": 1, "p": 1, "b": 1, "bit": 1, "ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}
for _power, _prefix in enumerate("kmgt", start=1):
    _UNITS |= {
        f"{_prefix}b": 1024**_power,
        f"{_prefix}bit": 1000**_power,
        f"{_prefix}ibit": 1024**_power,
    }


@dataclass
class _Node:
    """A qdisc or a class."""

    kind: str
    handle: str
    device: str
    parent: str | None
    options: dict[str, Any]
    counters: dict[str, Any]

    @property
    def values(self) -> dict[str, Any]:
        options = {_SPELLINGS.get(name, name): value for name, value in self.options.items()}
        return {"kind": self.kind, "limit": None} | options | self.counters

    @property
    def settings(self) -> Settings:
        found = known({f"qdisc.{name}": self.options.get(name) for name in QDISCS[self.kind]})
        if "qdisc.timer_slack" in found:
            found["qdisc.timer_slack"] = round(found["qdisc.timer_slack"] * 1000)
        if "qdisc.limit" in found:
            found.pop("qdisc.latency", None)
        return {"qdisc.kind": self.kind} | found


def _quantity(text: str) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([a-z]*)(?:/\d+)?", text.lower())
    if not match or match[2] not in _UNITS:
        return None
    number = round(float(match[1]) * _UNITS[match[2]], 3)
    return int(number) if number.is_integer() else number


def _text_nodes(section: Section, noun: str) -> list[_Node]:
    nodes = []
    for block in re.split(rf"^{noun} ", section.text, flags=re.MULTILINE)[1:]:
        # The options may have been wrapped over several lines.
        head, _, statistics = block.partition("\nSent ")
        kind, handle, *words = head.split()
        following = dict(zip(words, [*words[1:], ""], strict=False))
        options = known({name: _quantity(text) for name, text in following.items()})
        options |= known({"latency": options.pop("lat", None), "ecn": "ecn" in words or None})
        matches = {name: re.search(pattern, statistics) for name, pattern in _COUNTERS.items()}
        counters = {name: _quantity(match[1]) for name, match in matches.items() if match}
        device = following.get("dev") or section.option("dev") or ""
        nodes.append(_Node(kind, handle, device, following.get("parent"), options, counters))
    return nodes


def _json_node(entry: dict[str, Any], section: Section) -> _Node:
    options = dict(entry.get("options", entry))
    for name, value in list(options.items()):
        if isinstance(value, str):
            options[name] = _quantity(value)
        elif name in _RATES:
            options[name] = 8 * value
        elif name == "timer_slack":
            options[name] = value / 1000
    options["latency"] = options.pop("lat", None)
    counters = {_JSON_COUNTERS.get(name, name): value for name, value in entry.items()}
    return _Node(
        entry.get("kind") or entry["class"],
        entry["handle"],
        str(entry.get("dev") or section.option("dev") or ""),
        entry.get("parent"),
        known(options),
        {name: counters[name] for name in _COUNTERS if name in counters},
    )


def _major(handle: str) -> str:
    return handle.partition(":")[0].lstrip("0")


def _device(
    root: _Node, children: list[_Node], notes: list[str]
) -> tuple[dict[str, Any], Settings]:
    """One device's values and settings."""
    values, served = root.values, [root]
    name = root.device or "the device"
    if root.kind == "mq":
        served = children
        leaves = [
            leaf.values | {"tx_queue": int(str(leaf.parent).partition(":")[2], 16) - 1}
            for leaf in children
        ]
        totals = {f"total_{name}": root.counters.get(name) for name in ("packets", "dropped")}
        values = {"root": "mq", "leaves": leaves} | totals
    elif children:
        notes.append(f"the qdiscs below {root.kind} on {name} are taken as FIFOs")
    kinds = {node.kind for node in served}
    if len(kinds) != 1 or not kinds <= QDISCS.keys():
        listed = " and ".join(sorted(kinds)) or "mq without its children"
        notes.append(f"the qdisc of {name}, {listed}, is not in the model")
        return values, {"qdisc.kind": None}
    first, *others = (node.settings for node in served)
    settings = {k: v for k, v in first.items() if all(each.get(k) == v for each in others)}
    if len(settings) < len(first):
        notes.append(f"the queues of {name} differ in {', '.join(sorted(first.keys() - settings))}")
    if root.kind == "mq":
        settings["qdisc.mq"] = True
    elif root.kind not in ("noqueue", "tbf", "htb"):
        settings["qdisc.mq"] = False
    return values, settings


def _qdiscs(nodes: list[_Node]) -> Reading:
    reading = Reading("tc qdisc", {"devices": {}, "qdiscs": [asdict(node) for node in nodes]})
    children: dict[tuple[str, str], list[_Node]] = {}
    for node in nodes:
        if node.parent:
            children.setdefault((node.device, _major(node.parent)), []).append(node)
    rooted = {node.device for node in nodes if node.parent is None}
    for (device, major), orphans in children.items():
        if device not in rooted:
            # grep has left out the root. Only mq's children have no handle of their own.
            if not any(_major(node.handle) for node in orphans):
                nodes.append(_Node("mq", f"{major}:", device, None, {}, {}))
            else:
                reading.notes.append(f"the root qdisc of {device or 'the device'} is not shown")
    for root in {node.device: node for node in nodes if node.parent is None}.values():
        below = children.get((root.device, _major(root.handle)), [])
        values, settings = _device(root, below, reading.notes)
        reading.values["devices"][root.device] = values
        if root.device != "lo":
            reading.devices[root.device] = settings
    if len(reading.values["devices"]) == 1:
        reading.values |= next(iter(reading.values["devices"].values()))
    return reading


def _classes(nodes: list[_Node]) -> Reading:
    def name(handle: str) -> str:
        return "c" + re.sub("[^0-9a-z]", "_", handle.lower())

    reading = Reading("tc class", {})
    for node in sorted((node for node in nodes if node.kind == "htb"), key=lambda n: n.handle):
        options = {key: node.options.get(key) for key in ("rate", "ceil", "burst", "cburst")}
        options["prio"] = whole(str(node.options.get("prio")))
        options["parent"] = name(node.parent) if node.parent else None
        reading.devices.setdefault(node.device, {}).update(
            {f"htb_class.{name(node.handle)}.{key}": v for key, v in known(options).items()}
        )
    if reading.devices:
        reading.notes.append("filters are not read: give each stream its traffic.htb_class")
    return reading


def read_json(document: Any, section: Section) -> Reading | None:
    """None if the document is not tc's."""
    if not isinstance(document, list) or not document:
        return None
    for label, read in (("kind", _qdiscs), ("class", _classes)):
        if all(isinstance(each, dict) and {label, "handle"} <= each.keys() for each in document):
            return read([_json_node(entry, section) for entry in document])
    return None


_MORE = r"Sent \d|[a-z0-9_]+(:? .*\d|$)|(ecn|nopacing|horizon_\w+)\b"
LAYOUTS = [
    Layout(lambda s: _qdiscs(_text_nodes(s, "qdisc")), holds=r"qdisc \w+ [0-9a-f]+: ", body=_MORE),
    Layout(
        lambda s: _classes(_text_nodes(s, "class")),
        holds=r"class \w+ [0-9a-f]*:[0-9a-f]+ ",
        body=_MORE,
    ),
]
