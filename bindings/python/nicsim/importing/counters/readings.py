"""A file's counters as readings of an import: each tool's last values."""

from collections.abc import Callable, Sequence
from typing import Any

from nicsim.importing.counters import cards
from nicsim.importing.counters.count import Count, Kind
from nicsim.importing.counters.cpus import SOFTNET_COLUMNS
from nicsim.importing.reading import Reading

_Owners = dict[str, dict[str, float]]


def readings_of(counts: Sequence[Count]) -> list[Reading]:
    """One for each tool, and for `ethtool -S` one for each interface."""
    tools: dict[tuple[str, str], _Owners] = {}
    lines: dict[tuple[str, str], int] = {}
    for count in counts:
        if count.kind is not Kind.UNLESS_SHOWN and count.tool not in ("ip link", "sysctl"):
            output = count.tool, count.key.owner if count.key.group == "card" else ""
            owners = tools.setdefault(output, {})
            owners.setdefault(count.key.owner, {})[count.key.name] = count.value
            lines.setdefault(output, count.line)
    return [
        Reading(tool, _VALUES.get(tool, _plain)(owners), line=lines[tool, nic])
        for (tool, nic), owners in tools.items()
    ]


def _plain(owners: _Owners) -> dict[str, Any]:
    """Owners are numbered where their names are paths."""
    if list(owners) == [""]:
        return {"counters": owners[""]}
    named = {f"#{i}" if "/" in name else name: v for i, (name, v) in enumerate(owners.items())}
    return {"counters": named}


def _card(owners: _Owners) -> dict[str, Any]:
    (counters,) = owners.values()
    driver = cards.driver_by_names(counters)

    def total(what: str) -> float | None:
        found = cards.meaning(counters, what, driver)
        return sum(found.values()) if found else None

    def listed(what: str) -> list[float] | None:
        return list(cards.by_queue(counters, what).values()) or None

    drops = cards.named(counters, "ring", "fifo", "other", driver=driver)
    shaped = cards.named(counters, "shaped", driver=driver)
    # Of the zeros, only that of the counter which people look at first says something.
    lost = {name: value for name, value in drops.items() if value}
    return {
        "counters": counters,
        "rx_packets_per_queue": listed("received"),
        "drop_counters": lost | cards.named(counters, "other", driver=driver),
        "shaping_counters": {name: value for name, value in shaped.items() if value},
        "pause_frames_sent": total("pause_sent"),
        "xdp_drop": total("xdp_drop"),
        "interrupts_per_queue": listed("interrupts"),
        "polls_per_queue": listed("polls"),
    }


def _softnet(owners: _Owners) -> dict[str, Any]:
    rows = [
        {"cpu": int(owner) if owner.isdigit() else None} | {n: row.get(n) for n in SOFTNET_COLUMNS}
        for owner, row in owners.items()
    ]
    return {"columns": max(row["columns"] for row in owners.values()), "rows": rows}


def _snmp(owners: _Owners) -> dict[str, Any]:
    counters = owners[""]
    udp = {n[3:]: v for n, v in counters.items() if n[:3] == "Udp" and n[:7] != "UdpLite"}
    return {"counters": counters, "udp": udp, "tcp_retrans_segs": counters.get("TcpRetransSegs")}


_VALUES: dict[str, Callable[[_Owners], dict[str, Any]]] = {
    "ethtool -S": _card,
    "/proc/net/softnet_stat": _softnet,
    "/proc/net/snmp": _snmp,
}
