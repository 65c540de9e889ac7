"""Sockets: ss, netstat's list and /proc/net/udp. A socket is known by its ports, and no address."""

import re

from nicsim.importing.counters.count import Cursor, Kind

_END = r"\S*:([\w*-]{1,30})"
_SS = re.compile(
    r"(?:(?P<netid>tcp|udp|mptcp) )?(?:(?P<state>[A-Z][A-Z12-]{3,10}) )?"
    rf"(?P<recv_q>\d{{1,20}}) (?P<send_q>\d{{1,20}}) {_END} {_END}(?P<rest>(?: .*)?)"
)
_NETSTAT = re.compile(rf"(tcp|udp)6? (\d{{1,20}}) (\d{{1,20}}) {_END} {_END}( [A-Z_12]+)?.*")
_PROC = re.compile(
    r"\d+: [0-9A-F]+:([0-9A-F]{4}) [0-9A-F]+:[0-9A-F]{4} 0[17] [0-9A-F]{8}:([0-9A-F]{8})"
    r"(?: \S+){7} (\d{1,20})"
)
_HEADING = re.compile(r"(Netid )?(State )?(Proto )?Recv-Q Send-Q|sl local_address|Active Internet")
_MEMORY = {"r": "rmem_alloc", "rb": "rcvbuf", "tb": "sndbuf"}
_TOTALS = {
    "drops": r"skmem:\(.*,d(\d{1,20})\)",
    "bytes_acked": r"\bbytes_acked:(\d{1,20})",
    "bytes_received": r"\bbytes_received:(\d{1,20})",
    "segs_out": r"(?<!_)segs_out:(\d{1,20})",
    "retrans": r"\bretrans:\d+/(\d{1,20})",
    "busy_ms": r"\bbusy:(\d{1,20})ms",
    "rwnd_limited_ms": r"\brwnd_limited:(\d{1,20})ms",
    "sndbuf_limited_ms": r"\bsndbuf_limited:(\d{1,20})ms",
}
_LEVELS = {
    "rtt_ms": r"(?<![\w])rtt:(\d{1,9}(?:\.\d{1,9})?)/",
    "minrtt_ms": r"\bminrtt:(\d{1,9}(?:\.\d{1,9})?)",
    "cwnd": r"\bcwnd:(\d{1,12})",
    "mss": r"\bmss:(\d{1,9})",
    "snd_wnd": r"\bsnd_wnd:(\d{1,12})",
    "pid": r"\bpid=(\d{1,9})",
}


def _begin(cursor: Cursor, tool: str, kind: str, ports: str, levels: dict[str, float]) -> bool:
    """Sockets that share a port are told apart by their order."""
    cursor.seen[name := f"{kind} {ports}"] += 1
    owner = cursor.state["socket"] = name + (f" #{n}" if (n := cursor.seen[name]) > 1 else "")
    return cursor.add(tool, "socket", owner, levels, Kind.LEVEL)


def _ss(line: str, cursor: Cursor) -> bool:
    if _HEADING.match(line):
        cursor.seen.clear()
        return True
    if not (found := _SS.fullmatch(line)):
        informs = re.search(r"skmem:\(|\b(cwnd|rtt|rwnd_limited|sndbuf_limited):\d", line)
        return bool(informs) and _details(line, cursor)
    local, peer, state = found[5], found[6], found["state"]
    typed = re.search(r"\bss((?: -\w+)+)", cursor.command)
    options = typed[1] if typed else ""
    if found["netid"] == "udp" or state == "UNCONN" or ("u" in options and "t" not in options):
        kind = "udp"
    else:
        kind = "listener" if state == "LISTEN" or (not state and peer == "*") else "tcp"
    queues: dict[str, float] = {name: int(found[name]) for name in ("recv_q", "send_q")}
    _begin(cursor, "ss", kind, f"{local} to {peer}" if kind == "tcp" else local, queues)
    return _details(found["rest"], cursor)


def _details(text: str, cursor: Cursor) -> bool:
    def matches(patterns: dict[str, str]) -> dict[str, float]:
        found = {name: re.search(pattern, text) for name, pattern in patterns.items()}
        return {name: float(match[1]) for name, match in found.items() if match}

    owner = cursor.state.get("socket", "tcp ? to ?")
    totals = matches(_TOTALS)
    # ss leaves out what is zero.
    if "busy_ms" in totals:
        totals = dict.fromkeys(("retrans", "rwnd_limited_ms", "sndbuf_limited_ms"), 0.0) | totals
    memory = {name: rf"skmem:\((?:\w+,)*{code}(\d{{1,12}})[,)]" for code, name in _MEMORY.items()}
    cursor.add("ss", "socket", owner, matches(_LEVELS | memory), Kind.LEVEL)
    return cursor.add("ss", "socket", owner, totals)


def _netstat(line: str, cursor: Cursor) -> bool:
    """Its Send-Q of a listener is not the backlog, as that of ss is."""
    if not (found := _NETSTAT.fullmatch(line)):
        return False
    kind = "listener" if found[6] == " LISTEN" else found[1]
    ports = f"{found[4]} to {found[5]}" if kind == "tcp" else found[4]
    return _begin(cursor, "netstat", kind, ports, {"recv_q": int(found[2])})


def _proc(line: str, cursor: Cursor) -> bool:
    if not (found := _PROC.fullmatch(line)):
        return False
    tool = "/proc/net/udp"
    _begin(cursor, tool, "udp", str(int(found[1], 16)), {"recv_q": int(found[2], 16)})
    return cursor.add(tool, "socket", cursor.state["socket"], {"drops": int(found[3])})


READERS = (_netstat, _ss, _proc)
