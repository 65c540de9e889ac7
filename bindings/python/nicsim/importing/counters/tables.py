"""Tables with a heading: mpstat, sar and netstat -i. Rows are matched to it from the right."""

import re

from nicsim.importing.counters.count import INTERFACE, Cursor, Kind

_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d{1,6})?")
_STAMP = re.compile(r"(?:(?:\d\d[:.]\d\d[:.]\d\d|[AP]M|[^\W\d]+ ?:) )*")
_MODES = {"usr": "user", "sys": "system", "soft": "softirq", "gnice": "guest_nice"}
_LINK = {
    "rxpck/s": "rx_packets",
    "txpck/s": "tx_packets",
    "rxkB/s": "rx_bytes",
    "txkB/s": "tx_bytes",
    "rxerr/s": "rx_errors",
    "rxdrop/s": "rx_dropped_or_missed",
    "txdrop/s": "tx_dropped",
    "rxfram/s": "rx_frame_errors",
    "rxfifo/s": "rx_fifo_errors",
    "RX-OK": "rx_packets",
    "RX-ERR": "rx_errors",
    "RX-DRP": "rx_dropped_or_missed",
    "RX-OVR": "rx_fifo_errors",
    "TX-OK": "tx_packets",
    "TX-DRP": "tx_dropped",
}
_SOFTNET = {"total/s": "processed", "dropd/s": "dropped", "squeezd/s": "time_squeeze"}
_SNMP = {
    "idgm/s": "UdpInDatagrams",
    "odgm/s": "UdpOutDatagrams",
    "noport/s": "UdpNoPorts",
    "idgmerr/s": "UdpInErrors",
    "passive/s": "TcpPassiveOpens",
    "iseg/s": "TcpInSegs",
    "oseg/s": "TcpOutSegs",
    "retrans/s": "TcpRetransSegs",
    "retrseg/s": "TcpRetransSegs",
}
_KNOWN = {"%idle", *_LINK, *_SOFTNET, *_SNMP}
_MPSTAT = "CPU %usr %nice %sys %iowait %irq %soft %steal %guest %gnice %idle"
_TOP = re.compile(r"%?Cpu(\d{1,4}|\(s\)) ?:((?: ?[\d.,]+%? ?[a-z]{2},?+)++)")
_TOP_MODES = {
    "us": "user",
    "sy": "system",
    "id": "idle",
    "hi": "irq",
    "si": "softirq",
    "st": "steal",
}


def _row(line: str, cursor: Cursor) -> bool:
    stamp = _STAMP.match(line)
    words = line[stamp.end() if stamp else 0 :].split()
    if _KNOWN.intersection(words):
        cursor.state["heading"] = " ".join(words)
        return True
    if re.match(r"Kernel Interface table|Linux \S+ \(\S+\) \S+ _\w+_", line):
        return not line.startswith("Linux")
    heading = cursor.state.get("heading", _MPSTAT if "mpstat" in cursor.command else "").split()
    if not heading or len(words) != len(heading):
        return False
    named = heading[0] in ("CPU", "IFACE", "Iface")
    cells = dict(zip(heading[named:], words[named:], strict=True))
    cells.pop("Flg", None)
    if not all(map(_NUMBER.fullmatch, cells.values())):
        return False
    values = {name: float(text.replace(",", ".")) for name, text in cells.items()}
    return _record(heading[0], words[0] if named else "", values, cursor)


def _record(first: str, owner: str, values: dict[str, float], cursor: Cursor) -> bool:
    def renamed(names: dict[str, str]) -> dict[str, float]:
        scaled = {name: value * (1024 if "kB" in name else 1) for name, value in values.items()}
        return {names[name]: value for name, value in scaled.items() if name in names}

    if not re.fullmatch(r"all|\d{1,4}" if first == "CPU" else f"{INTERFACE}|", owner):
        return False
    if "%idle" in values:
        shares = {_MODES.get(name[1:], name[1:]): v for name, v in values.items() if name[0] == "%"}
        return cursor.add("mpstat", "cpu", owner, shares, Kind.RATE)
    if first == "Iface":
        return cursor.add("netstat -i", "link", owner, renamed(_LINK))
    group, names = {"IFACE": ("link", _LINK), "CPU": ("softnet", _SOFTNET)}.get(
        first, ("snmp", _SNMP)
    )
    return cursor.add("sar", group, owner, renamed(names), Kind.RATE)


def _top(line: str, cursor: Cursor) -> bool:
    if not (found := _TOP.fullmatch(line)):
        return False
    pairs = re.findall(r"(\d{1,3}[.,]\d)%? ?([a-z]{2})", found[2])
    shares = {_TOP_MODES.get(mode, mode): float(text.replace(",", ".")) for text, mode in pairs}
    return cursor.add("top", "cpu", found[1].replace("(s)", "all"), shares, Kind.RATE)


READERS = (_row, _top)
