"""An interface's counters: ip -s link, ifconfig, /proc/net/dev and the files in sysfs.

/proc/net/dev, from which ifconfig and sar read, adds rx_missed_errors to rx_dropped
(dev_seq_printf_stats). That sum is kept apart as `rx_dropped_or_missed`.
"""

import re

from nicsim.importing.counters.count import INTERFACE, WHOLE, Cursor, Kind, integer

_HEADING = re.compile(
    r"(?:\d+: )?(?P<name>\S+?)(?:@(?P<peer>\S+?))?:? "
    r"(?:(?:flags=\d+)?<(?P<flags>[A-Z_,-]*)> mtu \d|Link encap:(?P<encap>\w+))"
)
_IP_COLUMNS = re.compile(r"([RT])X( errors)?: ((?:[a-z_]+ ?)+)")
_IP_NAMES = {"missed": "missed_errors", "overrun": "over_errors", "mcast": "multicast"}
_SIZES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?)([kKMGTP]?)")
_IFCONFIG = re.compile(rf"(?:([RT])X )?(packets|bytes|errors|dropped|overruns|frame)[: ]({WHOLE})")
_IFCONFIG_NAMES = {"overruns": "fifo_errors", "frame": "frame_errors"}
_PROC = re.compile(rf"({INTERFACE}): ?(\d{{1,20}}(?: \d{{1,20}}){{15}})")
_PROC_NAMES = (
    "rx_bytes rx_packets rx_errors rx_dropped_or_missed rx_fifo_errors rx_frame_errors "
    "rx_compressed rx_multicast tx_bytes tx_packets tx_errors tx_dropped tx_fifo_errors"
)
_SYSFS = re.compile(rf"/sys/class/net/({INTERFACE})/statistics/([a-z_]+)")


def _mark(cursor: Cursor, **marks: float) -> None:
    cursor.add("ip link", "link", cursor.state.get("link", ""), marks, Kind.LEVEL)


def _heading(line: str, cursor: Cursor) -> bool:
    """These lines give settings too, so they are left to the other readers."""
    if found := _HEADING.match(line):
        safe = re.fullmatch(INTERFACE, found["name"])
        cursor.seen["unsafe"] += not safe
        cursor.state = {"link": found["name"] if safe else f"?{cursor.seen['unsafe']}"}
        flags = set((found["flags"] or "").split(","))
        _mark(cursor, **dict.fromkeys(flags & {"MASTER", "SLAVE", "POINTOPOINT"}, 1))
        if re.fullmatch(INTERFACE, found["peer"] or ""):
            _mark(cursor, **{f"@{found['peer']}": 1})
    elif "link" not in cursor.state:
        return False
    elif re.match(r"UP .*\bMTU:", line):
        _mark(cursor, **dict.fromkeys(re.findall(r"\b(MASTER|SLAVE|POINTOPOINT)\b", line), 1))
        return True
    if length := re.search(r"\b(?:qlen |txqueuelen[: ])(\d{1,9})\b", line):
        _mark(cursor, txqueuelen=int(length[1]))
    return bool(re.match(r"collisions:\d|inet6? addr:|Interrupt:|\S+ Link encap:", line))


def _ip(line: str, cursor: Cursor) -> bool:
    if found := _IP_COLUMNS.fullmatch(line):
        side, errors = f"{found[1].lower()}x_", "_errors" if found[2] else ""
        names = (_IP_NAMES.get(word, word + errors) for word in found[3].split())
        cursor.state["columns"] = " ".join(side + name for name in names)
        return True
    columns = cursor.state.pop("columns", "").split()
    sizes = [_SIZE.fullmatch(word) for word in line.split()] if columns else []
    if not sizes or len(sizes) != len(columns) or None in sizes:
        return False
    numbers = (
        float(size[1]) * _SIZES[size[2]] if size[2] or "." in size[1] else int(size[1])
        for size in sizes
        if size
    )
    return cursor.add(
        "ip -s link", "link", _owner(cursor), dict(zip(columns, numbers, strict=True))
    )


def _owner(cursor: Cursor) -> str:
    typed = re.search(
        rf"\b(?:ifconfig|link (?:show|list|ls)(?: dev)?) ({INTERFACE})(?: |$)", cursor.command
    )
    return cursor.state.get("link") or (typed[1] if typed else "")


def _ifconfig(line: str, cursor: Cursor) -> bool:
    if not re.match(r"[RT]X (packets|bytes|errors)[: ]\d", line):
        return False
    values, side = {}, ""
    for letter, name, value in _IFCONFIG.findall(line):
        side = letter.lower() or side
        name = f"{side}x_{_IFCONFIG_NAMES.get(name, name)}"
        values["rx_dropped_or_missed" if name == "rx_dropped" else name] = integer(value)
    return cursor.add("ifconfig", "link", _owner(cursor), values)


def _proc(line: str, cursor: Cursor) -> bool:
    if not (found := _PROC.fullmatch(line)):
        return bool(re.match(r"Inter-\| Receive|face ?\|bytes", line))
    values = zip(_PROC_NAMES.split(), map(int, found[2].split()), strict=False)
    return cursor.add("/proc/net/dev", "link", found[1], dict(values))


def _sysfs(line: str, cursor: Cursor) -> bool:
    path, _, value = line.rpartition(":")
    found = _SYSFS.fullmatch(path or cursor.command.removeprefix("cat "))
    if not found or not re.fullmatch(r"\d{1,20}", value):
        return False
    return cursor.add("sysfs", "link", found[1], {found[2]: int(value)})


READERS = (_heading, _ip, _ifconfig, _proc, _sysfs)
