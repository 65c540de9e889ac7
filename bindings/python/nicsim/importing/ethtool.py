"""ethtool's settings, as text or JSON. Both forms are brought to the same labels first."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from nicsim.importing.reading import (
    Layout,
    Reading,
    Section,
    UnreadableError,
    known,
    labelled,
    whole,
)

_COALESCING = ("adaptive_rx", "adaptive_tx", "rx_usecs", "rx_frames", "tx_usecs", "tx_frames")
_OTHER_COALESCING = ("rx_frames_irq", "rx_usecs_high", "cqe_mode_rx", "cqe_mode_tx")
_FEATURES = {
    "gro": "generic-receive-offload",
    "gso": "generic-segmentation-offload",
    "tso": "tcp-segmentation-offload",
    "lro": "large-receive-offload",
    "sg": "scatter-gather",
    "rxhash": "receive-hashing",
    "ntuple": "ntuple-filters",
    "rx_checksum": "rx-checksumming",
}
_CHANNELS = ("rx", "tx", "other", "combined")
_KEY_BYTES = 40
_DELAYS = (
    r"(?i:adaptive[ -][rt]x|cqe mode rx|[rt]x-(usecs|frames?)[\w-]*|stats-block-usecs"
    r"|sample-interval|pkt-rate-\w+) ?:"
)
_SIZES = r"Pre-set maximums|Current hardware settings|([RT]X|RX Mini|RX Jumbo|Combined|Other) ?: ?"


def _value(text: str) -> int | bool | None:
    """People add remarks to what they paste, as in `512 <-- too small`."""
    word = re.sub(r" (<?[-=]+>?|[#(\u2190]|//)(?!.*max).*", "", text)
    return {"on": True, "off": False}.get(word.lower(), whole(word))


def _noting_unread(read: Callable[[Section], Reading]) -> Callable[[Section], Reading]:
    """With a note for each size or delay that is neither a number nor `n/a`."""

    def noting(section: Section) -> Reading:
        reading = read(section)
        reading.notes += [
            f"the value of {label} is not understood"
            for label, text in labelled(section.lines)
            if re.fullmatch(r"[rt]x(-usecs|-frames)?|combined", label)
            if _value(text) is None and not re.search(r"^n/a$|\d \(current\)", text.lower())
        ]
        return reading

    return noting


def _interface(section: Section) -> str | None:
    if name := section.find(r"\A.* for ([^\s:]+)(?::$| with )"):
        return name
    typed = re.search(r"\bethtool(?: -\S+)* ([A-Za-z][\w.-]*)(?:[ |]|$)", section.command)
    return typed[1] if typed else None


def _coalescing_fields(lines: list[str]) -> dict[str, Any]:
    fields = {label: _value(text) for label, text in labelled(lines)}
    for line in lines:
        if pair := re.fullmatch(r"(adaptive|cqe mode) rx: (\S+) tx: (\S+)", line.lower()):
            fields |= {f"{pair[1]} rx": _value(pair[2]), f"{pair[1]} tx": _value(pair[3])}
    return fields


def _coalescing_values(fields: Mapping[str, Any], name: str | None) -> dict[str, Any]:
    named = {re.sub("[- ]", "_", label): value for label, value in fields.items()}
    if not named.keys() & set(_COALESCING):
        raise UnreadableError("ethtool -c lists no settings")
    return {"ifname": name} | {key: named.get(key) for key in _COALESCING + _OTHER_COALESCING}


def _coalescing(values: dict[str, Any]) -> Reading:
    settings = {f"nic.{key}": values[key] for key in _COALESCING}
    if values["cqe_mode_rx"] is not None:
        settings["nic.moderation"] = "cqe" if values["cqe_mode_rx"] else "timer"
    return Reading("ethtool -c", values, values["ifname"], settings)


def _read_coalescing(section: Section) -> Reading:
    return _coalescing(_coalescing_values(_coalescing_fields(section.lines), _interface(section)))


def _read_per_queue(section: Section) -> Reading:
    parts = re.split(r"^Queue: (\d+)$", section.text, flags=re.MULTILINE)[1:]
    queues = {
        queue: _coalescing_values(_coalescing_fields(text.splitlines()), None)
        for queue, text in zip(parts[::2], parts[1::2], strict=True)
    }
    seen = {key: {each[key] for each in queues.values()} for key in _COALESCING}
    shared = {f"nic.{key}": min(values) for key, values in seen.items() if len(values) == 1}
    reading = Reading("ethtool --per-queue", {"queues": queues}, _interface(section), hints=shared)
    if differing := [key for key, values in seen.items() if len(values) > 1]:
        reading.notes.append(
            f"the queues differ in {', '.join(differing)}, and the model has one value for a NIC"
        )
    return reading


def _read_sizes(section: Section) -> Reading:
    """-g and -l. Some releases print no headings, so a label's return starts the current values."""
    limits: dict[str, Any] = {}
    current: dict[str, Any] = {}
    block = limits
    for words, text in labelled(section.lines):
        label = words.replace(" ", "-")
        if marked := re.search(r"(\d+) \(current\)", text):
            current[label] = int(marked[1])
        if label.startswith("current") or label in block:
            block = current
        block.setdefault(label, _value(text))
    if not current.keys() & {"rx", "tx", "combined"}:
        raise UnreadableError("shows rings or channels, but not which are the current settings")
    fields = {f"{label}-max": value for label, value in limits.items()} | current
    if re.search(r"^(Channel parameters|Combined|Other)", section.text, re.MULTILINE):
        rings = False
    elif section.text.startswith("Ring") or "rx-mini" in current:
        rings = True
    elif flag := re.search(r" (-g|--show-ring|-l|--show-channels) ", section.of("ethtool").command):
        rings = flag[1].endswith("g")
    elif not (rings := max(fields.get(key) or 0 for key in ("rx", "tx", "rx-max")) > 128):
        raise UnreadableError(
            "could be rings or channels; keep ethtool's first line or its command"
        )
    return (_rings if rings else _channels)(fields, _interface(section))


def _rings(fields: Mapping[str, Any], name: str | None) -> Reading:
    values = {key.replace("-", "_"): fields.get(key) for key in ("rx-max", "tx-max", "rx", "tx")}
    split = fields.get("tcp-data-split")
    values |= {"ifname": name, "tcp_data_split": _value(split) if isinstance(split, str) else split}
    # Old releases print 0 for what a device does not have.
    settings = {"nic.rx_ring": values["rx"] or None, "nic.tx_ring": values["tx"] or None}
    return Reading("ethtool -g", values, name, settings)


def _channels(fields: Mapping[str, Any], name: str | None) -> Reading:
    current = {kind: fields.get(kind) for kind in _CHANNELS}
    rx, tx = ((current[side] or 0) + (current["combined"] or 0) or None for side in ("rx", "tx"))
    limits = {kind: fields.get(f"{kind}-max") for kind in _CHANNELS}
    values = {"ifname": name, "max": limits, "current": current, "rx_queues": rx, "tx_queues": tx}
    reading = Reading("ethtool -l", values, name, {"nic.queues": rx})
    if rx and tx and rx != tx:
        reading.notes.append(f"has {tx} transmit queues, and the model pairs one with each of {rx}")
    return reading


def _features(states: Mapping[str, Mapping[str, Any]], name: str | None) -> Reading:
    values = {key: states.get(label, {}).get("active") for key, label in _FEATURES.items()}
    settings = {f"nic.{key}": values[key] for key in ("gro", "gso", "tso", "lro", "sg")}
    values |= {"ifname": name, "lro_requested": states.get(_FEATURES["lro"], {}).get("requested")}
    return Reading("ethtool -k", values, name, settings)


def _read_features(section: Section) -> Reading:
    states = {}
    for label, text in labelled(section.lines):
        if match := re.match(r"(on|off)\b(?: \[requested (on|off)\])?", text):
            requested = match[2] or match[1]
            states[label.replace(" ", "-")] = {
                "active": match[1] == "on",
                "requested": requested == "on",
            }
    return _features(states, _interface(section))


def _rss(values: dict[str, Any]) -> Reading:
    table, key = values["table"], values["key_hex"]
    values["table_size"] = len(table) if table else None
    values["entries_per_queue"] = table and {str(q): n for q, n in Counter(table).items()}
    reading = Reading("ethtool -x", values, values["ifname"])
    if values["rings"]:
        reading.hints["nic.queues"] = values["rings"]
    if table:
        reading.settings["nic.rss_table"] = table
    if values["function"] not in (None, "toeplitz") or values["symmetric_xor"]:
        reading.notes.append("the model hashes with plain Toeplitz, so flows may land elsewhere")
    if key and len(key) >= 2 * _KEY_BYTES:
        reading.settings["nic.rss_key"] = key
    elif key:
        reading.notes.append(f"the RSS key has under {_KEY_BYTES} bytes, so one is drawn at random")
    return reading


def _read_rss(section: Section) -> Reading:
    table: list[int] = []
    for start, entries in re.findall(r"^(\d+):((?: \d+)+)$", section.text, re.MULTILINE):
        if int(start) != len(table):
            raise UnreadableError(f"the indirection table lacks its entries before {start}")
        table += map(int, entries.split())
    switches = {label: _value(text) for label, text in labelled(section.lines)}
    if len(table) & (len(table) - 1):
        raise UnreadableError(f"the indirection table is cut short at {len(table)} entries")
    # Mail may have wrapped the key's line.
    key = section.find(r"^((?:[0-9a-fA-F]\n?[0-9a-fA-F]\n?:\n?){7,}[0-9a-fA-F]{2})$")
    values = {
        "ifname": _interface(section),
        "rings": whole(section.find(r"with (\d+) RX ring")),
        "table": table or None,
        "key_hex": key and re.sub(r"[:\n]", "", key).lower(),
        "function": next((f for f in ("toeplitz", "xor", "crc32") if switches.get(f)), None),
        "symmetric_xor": switches.get("symmetric-xor"),
    }
    return _rss(values)


def _read_driver(section: Section) -> Reading:
    fields = dict(labelled(section.lines))
    values = {"driver": fields.get("driver"), "bus_info": fields.get("bus-info") or None}
    return Reading("ethtool -i", values, _interface(section))


def _read_link(section: Section) -> Reading:
    speed = whole(section.find(r"^Speed: (\d+)Mb/s"))
    return Reading("ethtool", {"speed_mbps": speed}, _interface(section), {"nic.speed": speed})


def _read_pause(section: Section) -> Reading:
    fields = {label: _value(text) for label, text in labelled(section.lines)}
    sends = fields.get("tx negotiated", fields.get("tx"))
    return Reading("ethtool -a", {"tx": sends}, _interface(section), {"nic.flow_control": sends})


def _read_hash_fields(section: Section) -> Reading:
    fields = "sdfn" if "L4 bytes" in section.text else "sd" if "IP SA" in section.text else None
    key = f"nic.{section.text[:3].lower()}_hash"
    return Reading("ethtool -n", {"fields": fields}, _interface(section), {key: fields})


def read_json(document: Any, _: Section) -> Reading | None:
    """None if the document is not ethtool's."""
    fields = document[0] if isinstance(document, list) and len(document) == 1 else document
    if not isinstance(fields, dict) or not isinstance(name := fields.get("ifname"), str):
        return None
    if not name:
        raise UnreadableError("ethtool's JSON names no interface")
    fields = {label: None if value == "n/a" else value for label, value in fields.items()}
    if any(label.startswith("rss-") for label in fields):
        key = fields.get("rss-hash-key")
        values = {
            "ifname": name,
            "rings": None,
            "table": fields.get("rss-indirection-table"),
            "key_hex": bytes(list(key)).hex() if key else None,
            "function": fields.get("rss-hash-function"),
            "symmetric_xor": fields.get("rss-input-transformation", {}).get("symmetric-xor"),
        }
        return _rss(values)
    if fields.keys() & set(_FEATURES.values()):
        return _features(fields, name)
    if any(re.fullmatch(r"[rt]x-(usecs|frames)|adaptive-rx", label) for label in fields):
        # Some releases call both pairs `rx` and `tx`: first adaptive, and CQE mode after the rest.
        first = next((label for label in fields if label != "ifname"), "")
        pairs = ["adaptive", "cqe-mode"] if first in ("rx", "tx") else ["cqe-mode"]
        renamed = {
            f"{pair}-{side}": fields.get(side + "'" * index)
            for index, pair in enumerate(pairs)
            for side in ("rx", "tx")
        }
        return _coalescing(_coalescing_values(known(renamed) | fields, name))
    if fields.keys() & {"combined", "combined-max", "other-max"}:
        return _channels(fields, name)
    if "rx-max" in fields:
        return _rings(fields, name) if _is_rings(fields) else _channels(fields, name)
    return None


def _is_rings(fields: Mapping[str, Any]) -> bool:
    """Rings and separate channels share labels. Rings have others beside them, or are long."""
    return (
        bool(fields.keys() - {"ifname", "rx", "tx", "rx-max", "tx-max"}) or fields["rx-max"] > 128
    )


def _is_per_queue(above: Section) -> bool:
    return bool(above.lines) and above.lines[0].startswith("Queue:")


LAYOUTS = [
    Layout(
        _noting_unread(_read_coalescing),
        opens=r"Coalesce parameters for ",
        holds=_DELAYS,
        unless=_is_per_queue,
        body=r"[rt]x-(aggr|profile)[\w-]*:|\{\.usec",
        once=_DELAYS,
    ),
    Layout(_read_per_queue, holds=r"Queue: \d+$", body=rf"{_DELAYS}|tx-aggr"),
    Layout(
        _noting_unread(_read_sizes),
        opens="(Ring|Channel) parameters for ",
        holds=rf"{_SIZES}(\d|n/a)",
        body=r"([RT]X|CQE|TCP|HDS)[A-Za-z ]*:",
        once="Current hardware",
    ),
    Layout(
        _read_features,
        opens=r"(Features|Offload parameters) for ",
        holds=rf"({'|'.join(_FEATURES.values()).replace('-', '[- ]')}): o(n|ff)",
        body=r"[\w -]+: o(n|ff)\b",
        once=r"[\w -]+(offload|gather):",
    ),
    Layout(
        _read_rss,
        opens=r"RX flow hash indirection table for ",
        holds=r"0:( \d+){8}$|RSS hash key:",
        unless=lambda above: bool(above.lines) and above.lines[-1].startswith("CPU"),
        body=r"RSS |[0-9a-fA-F: ]+$|[\w-]+: o(n|ff)$|Operation not supported",
    ),
    Layout(
        _read_driver,
        opens=r"driver: [\w-]+$",
        holds="bus-info:",
        body=r"[\w-]*version:|supports-[\w-]+:",
    ),
    Layout(
        _read_link,
        opens=r"Settings for \S+:$",
        holds=r"Speed: \d+Mb/s",
        body=r"[A-Za-z][\w -]+:|\d+base|(drv|probe|link|timer|ifdown|rx_err)\b",
        once="Speed:",
    ),
    Layout(_read_pause, opens=r"Pause parameters for ", holds="Autonegotiate: ", body=r"[\w ]+:"),
    Layout(
        _read_hash_fields, opens=r"(UDP|TCP) over IPV4 flows use these", body="IP |L[234] |VLAN"
    ),
]
