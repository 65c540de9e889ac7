"""The protocols' counters, under nstat's names: nstat, netstat -s, /proc/net/{snmp,netstat}."""

import re

from nicsim.importing.counters.count import WHOLE, Count, Cursor, Key, Kind, integer

_GROUPS = r"Ip|Icmp|IcmpMsg|Tcp|Udp|UdpLite|TcpExt|IpExt|MPTcpExt|Ip6|Icmp6|Udp6|UdpLite6|Sctp"
_NSTAT = re.compile(rf"((?:{_GROUPS})[A-Z]\w{{1,60}}) ({WHOLE})( \d+[.,]\d)?")
_ROW = re.compile(rf"({_GROUPS}): (\w+(?: -?\w+)*)")
_LABELLED = re.compile(rf"([A-Za-z]\w{{3,60}}): ({WHOLE})")
_SENTENCE = re.compile(rf"({WHOLE}) ([A-Za-z][\w /-]+?)\.?")
_LEVELS = ("TcpCurrEstab", "TcpMaxConn")

# net-tools' sentences, in each spelling that it has had.
_WORDING = {
    "total packets received": "IpInReceives",
    "forwarded": "IpForwDatagrams",
    "with unknown protocol": "IpInUnknownProtos",
    "with invalid addresses": "IpInAddrErrors",
    "incoming packets discarded": "IpInDiscards",
    "incoming packets delivered": "IpInDelivers",
    "requests sent out": "IpOutRequests",
    "outgoing packets dropped": "IpOutDiscards",
    "reassemblies required": "IpReasmReqds",
    "packets reassembled ok": "IpReasmOKs",
    "packet reassembles failed|packet reassemblies failed": "IpReasmFails",
    "fragments dropped after timeout": "IpReasmTimeout",
    "active connections? openings": "TcpActiveOpens",
    "passive connection openings": "TcpPassiveOpens",
    "connections established": "TcpCurrEstab",
    "segments received": "TcpInSegs",
    "segments sen[dt] out": "TcpOutSegs",
    "segments retransmitt?ed": "TcpRetransSegs",
    "bad segments received": "TcpInErrs",
    "packets received": "UdpInDatagrams",
    "packets to unknown port received": "UdpNoPorts",
    "packet receive errors": "UdpInErrors",
    "packets sent": "UdpOutDatagrams",
    "receive buffer errors": "UdpRcvbufErrors",
    "send buffer errors": "UdpSndbufErrors",
    "times the listen queue of a socket overflowed": "TcpExtListenOverflows",
    "SYNs to LISTEN sockets (?:ignored|dropped)": "TcpExtListenDrops",
    "SYN cookies sent": "TcpExtSyncookiesSent",
    "packets pruned from receive queue because of socket buffer overrun": "TcpExtPruneCalled",
    "packets pruned from receive queue": "TcpExtRcvPruned",
    "packets dropped from out-of-order queue because of socket buffer overrun": "TcpExtOfoPruned",
    "packets collapsed in receive queue due to low socket buffer": "TcpExtTCPRcvCollapsed",
    "connections aborted due to memory pressure": "TcpExtTCPAbortOnMemory",
    "fast retransmits": "TcpExtTCPFastRetrans",
    "other TCP timeouts": "TcpExtTCPTimeouts",
    "DSACKs received": "TcpExtTCPDSACKRecv",
}
_SENTENCES = re.compile("|".join(f"(?P<{name}>{text})" for text, name in _WORDING.items()), re.I)
_LOW_ON_MEMORY = re.compile(r"TCP ran low on memory (\d{1,20}) times")


def _add(cursor: Cursor, tool: str, name: str, value: int, kind: Kind = Kind.TOTAL) -> bool:
    if name in _LEVELS:
        return cursor.add(tool, "snmp", "", {name: value}, Kind.LEVEL)
    # These tools leave out what is zero, so a counter may first appear in the second reading.
    if kind is Kind.TOTAL and len(cursor.runs) > 1 and tool in ("nstat", "netstat -s"):
        key = Key("snmp", "", name)
        cursor.counts.append(Count(key, 0, Kind.UNLESS_SHOWN, tool, cursor.line, cursor.runs[0]))
    return cursor.add(tool, "snmp", "", {name: value}, kind)


def _nstat(line: str, cursor: Cursor) -> bool:
    if line == "kernel":
        cursor.seen["#kernel"] += 1
        return True
    if not (found := _NSTAT.fullmatch(line)):
        return False
    if not found[3] and "nstat" not in cursor.command:
        return _add(cursor, "/proc/net/snmp6", found[1], integer(found[2]))
    options = "".join(
        re.findall(r" -([a-z]+)", cursor.command.rpartition("nstat")[2].split("|")[0])
    )
    again = "since" in cursor.state or cursor.command.count("nstat") > 1
    grew = "a" not in options and (again or cursor.seen["#kernel"] > 1)
    return _add(cursor, "nstat", found[1], integer(found[2]), Kind.CHANGE if grew else Kind.TOTAL)


def _table(line: str, cursor: Cursor) -> bool:
    """The fields differ between kernels, so they are read by their heading."""
    if not (found := _ROW.fullmatch(line)):
        return False
    group, words = found[1], found[2].split()
    if not any(re.fullmatch(WHOLE, word) for word in words):
        cursor.state[group] = found[2]
        return True
    names = cursor.state.get(group, "").split()
    if len(words) > len(names) or not all(re.fullmatch(WHOLE, word) for word in words):
        return False
    # The last number of a line that was cut short may have lost digits.
    whole = words if len(words) == len(names) else words[:-1]
    tool = "/proc/net/netstat" if group.endswith("Ext") else "/proc/net/snmp"
    for name, word in zip(names, whole, strict=False):
        _add(cursor, tool, group + name, integer(word))
    return True


def _netstat(line: str, cursor: Cursor) -> bool:
    if re.fullmatch(rf"({_GROUPS}):", line):
        cursor.state["protocol"] = line[:-1]
        return True
    group = cursor.state.get("protocol", "")
    if found := _LABELLED.fullmatch(line):
        guessed = "Udp" if found[1].endswith("bufErrors") else ""
        guessed = "TcpExt" if found[1].startswith(("TCP", "Listen", "IPReverse")) else guessed
        if group or guessed:
            return _add(cursor, "netstat -s", (group or guessed) + found[1], integer(found[2]))
        return False
    if found := _LOW_ON_MEMORY.fullmatch(line):
        return _add(cursor, "netstat -s", "TcpExtTCPMemoryPressures", int(found[1]))
    found = _SENTENCE.fullmatch(line)
    sentence = found and _SENTENCES.fullmatch(found[2])
    if not (found and sentence and sentence.lastgroup):
        return bool(group) and not re.search(r"[:=]\S|<", line) and bool(found)
    name = sentence.lastgroup
    if name.startswith("Udp") and group.startswith("Udp"):
        name = group + name.removeprefix("Udp")
    return _add(cursor, "netstat -s", name, integer(found[1]))


def _sockstat(line: str, cursor: Cursor) -> bool:
    if not (found := re.fullmatch(r"(TCP|UDP): inuse \d+ (?:\w+ \d+ )*mem (\d{1,20})", line)):
        return bool(re.fullmatch(r"(sockets: used|(UDPLITE|RAW|FRAG): inuse) \d[\w ]*", line))
    pages = {f"{found[1].lower()}_pages": int(found[2])}
    return cursor.add("/proc/net/sockstat", "memory", "", pages, Kind.LEVEL)


def _conntrack(line: str, cursor: Cursor) -> bool:
    if found := re.fullmatch(r"cpu=(\d{1,4})((?: \w+=\d{1,20})+)", line):
        values = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", found[2])}
        return cursor.add("conntrack -S", "conntrack", found[1], values)
    if re.search(r"conntrack: table full(?: in netns \d+)?, dropping packet", line):
        cursor.seen["full"] += 1
        return cursor.add("dmesg", "conntrack", "", {"table_full": cursor.seen["full"]}, Kind.LEVEL)
    if re.match(r"entries (searched|clashres) found ", line):
        cursor.state["conntrack"] = line
        cursor.seen["conntrack"] = 0
        return True
    names, words = cursor.state.get("conntrack", "").split(), line.split()
    if len(words) == len(names) and re.fullmatch(r"[0-9a-f]{8}( [0-9a-f]{8})+", line):
        values = {name: int(word, 16) for name, word in zip(names, words, strict=True)}
        tool, row = "/proc/net/stat/nf_conntrack", str(cursor.seen["conntrack"])
        cursor.seen["conntrack"] += 1
        cursor.add(tool, "conntrack", "", {"count": values.pop("entries")}, Kind.LEVEL)
        return cursor.add(tool, "conntrack", row, values)
    size = re.fullmatch(r"(?:\S*conntrack_(count|max) ?[=:] ?)?(\d{1,12})", line)
    typed = re.findall(r"conntrack_(count|max)\b", cursor.command.replace(" -C", "_count"))
    if size and (size[1] or typed):
        name = size[1] or typed[cursor.seen["size"] % len(typed)]
        cursor.seen["size"] += 1
        cursor.add("sysctl", "conntrack", "", {name: int(size[2])}, Kind.LEVEL)
        return name == "count"  # The other is a setting too.
    return False


READERS = (_nstat, _table, _sockstat, _conntrack, _netstat)
