"""pktgen, xdpsock and MoonGen. Each sees one part of an experiment."""

import re
from bisect import bisect_left
from itertools import accumulate
from statistics import fmean
from typing import Any

from nicsim.importing.reading import (
    Layout,
    Reading,
    Section,
    UnreadableError,
    latency_figures,
    whole,
)
from nicsim.tables.notation import Notation

_FCS_BYTES = 4
_SOCKET = r"sock(\d+)@(\S+):(\d+) (\w+) ?(xdp-\w+)?"
_APPS = {"rxdrop": "sink", "txonly": "source", "l2fwd": "forward"}
_CELL = r'"?(\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)"?'
_BIN = rf"(?:{_CELL} ?[,;]+|(\d+,\d+) ?;) ?{_CELL}[,;]*$"
_PERMILLES = {"p50": 500, "p90": 900, "p99": 990, "p99_9": 999}


def _read_pktgen(section: Section) -> Reading:
    # Old kernels print `nsec` here, but the number has always been microseconds.
    result = re.search(r"Result: OK: (\d+)\(\S+\) [un]sec, (\d+) \((\d+)byte", section.text)
    if not result:
        raise UnreadableError("pktgen has no result: it has not run, or is still running")
    seconds, packets, size = int(result[1]) / 1e6, int(result[2]), int(result[3])
    rate = round(packets / seconds)
    burst = whole(section.find(r"\bburst: (\d+)")) or 1
    sizes = {section.find(rf"{end}_pkt_size: (\d+)") for end in ("min", "max")}
    low, high = (whole(section.find(rf"udp_src_{end}: (\d+)")) or 0 for end in ("min", "max"))
    values = {
        "device": section.find(r"ifname: (\S+)"),
        "packets": packets,
        "seconds": seconds,
        "sent_pps": rate,
        "packet_bytes": size,
        "frame_bytes_with_fcs": size + _FCS_BYTES,
        "burst": burst,
        "errors": whole(section.find(r"bps\) errors: (\d+)")),
        "received_pps": None,
    }
    settings = {
        "traffic.pattern": "burst" if burst > 1 else "constant",
        "traffic.burst": burst if burst > 1 else None,
        "traffic.rate": rate,
        "traffic.frame": max(size + _FCS_BYTES, 64) if len(sizes) == 1 else None,
        # pktgen never reaches udp_src_max.
        "traffic.flows": high - low if high > low else None,
    }
    return Reading("pktgen", values, None, settings, measured={"offered_pps": rate})


def _read_xdpsock(section: Section) -> Reading:
    heading = re.match(_SOCKET, section.lines[0])
    assert heading, "the layout starts at such a line"
    side = "tx" if heading[4] == "txonly" else "rx"
    rates: dict[str, list[int]] = {}
    totals: dict[str, int] = {}
    socket = ""
    for line in section.lines:
        if start := re.match(_SOCKET, line):
            socket = start[1]
        elif row := re.fullmatch(r"((?:rx|tx|fill)[a-z ]*) (\d.*)", line):
            rate, total = _two_counts(row[2])
            totals[row[1]] = total
            if row[1] == side:
                rates.setdefault(socket, []).append(rate)
    # The first interval began before the traffic, and the last ones may have outlasted it.
    busy = [[rate for rate in series if rate] for series in rates.values()]
    delivered = sum(fmean(series[1:] or series) for series in busy if series)
    if not delivered:
        raise UnreadableError("xdpsock counted no packets")
    flags = set(section.words)
    copies = heading[5] == "xdp-skb" or bool(flags & {"-c", "--copy"})
    zero_copy = True if flags & {"-z", "--zero-copy"} else False if copies else None
    values = {
        "ifname": heading[2],
        "queue": int(heading[3]),
        "bench": heading[4],
        "attach": heading[5],
        "zero_copy": zero_copy,
        f"{side}_pps": next(iter(rates.values())),
        f"{side}_total": totals.get(side),
        "rx_queue_full": totals.get("rx queue full"),
        "fill_ring_empty": totals.get("fill ring empty"),
    }
    settings = {
        "app.kind": _APPS.get(heading[4]),
        "app.socket": {True: "xdp_zerocopy", False: "xdp_copy", None: None}[zero_copy],
        "nic.xdp_mode": "generic" if heading[5] == "xdp-skb" else None,
    }
    reading = Reading("xdpsock", values, None, settings, measured={"delivered_pps": delivered})
    if zero_copy is None:
        reading.notes.append("xdpsock does not show app.socket: set xdp_zerocopy or xdp_copy")
    return reading


def _two_counts(text: str) -> tuple[int, int]:
    words = text.split()
    # Where a locale groups with spaces, the second number starts at a group that is not of three.
    cuts = [1] if len(words) == 2 else [i for i in range(1, len(words)) if len(words[i]) != 3]
    if len(cuts) == 1:
        rate, total = whole(" ".join(words[: cuts[0]])), whole(" ".join(words[cuts[0] :]))
        if rate is not None and total is not None:
            return rate, total
    raise UnreadableError(f"cannot tell the two numbers in '{text}'; run xdpsock with LC_ALL=C")


def _latencies(values: dict[str, Any], tool: str) -> Reading:
    microseconds = {name: v / 1000 for name, v in values.items() if isinstance(v, float)}
    figures = latency_figures(microseconds, values["samples"])
    return Reading(tool, values | {"unit": "ns"}, measured=figures)


def without_tabs(lines: list[str]) -> list[str]:
    """Among other output, two numbers and a tab could be anything. Alone, they are a histogram."""
    if not all(re.fullmatch(r"([\d.,]+\t\d+)?", line.strip()) for line in lines):
        return lines
    return [line.strip().replace("\t", ";" if "," in line else ",") for line in lines]


def _read_histogram(section: Section) -> Reading:
    rows = [re.match(_BIN, line) for line in section.lines]
    cells = [(row[1] or row[2], row[3]) for row in rows if row]
    notation = Notation((time for time, _ in cells), ";" if ";" in section.lines[0] else ",")
    try:
        bins = [(float(notation.plain(time)), round(float(count))) for time, count in cells]
    except ValueError as error:
        raise UnreadableError(str(error)) from None
    times = [time for time, _ in bins]
    if len(bins) < max(len(rows), 2) or times != sorted(set(times)):
        raise UnreadableError("is not a MoonGen histogram, whose lines are `ns,count`, ascending")
    running = list(accumulate(count for _, count in bins))
    samples = running[-1]
    values = {
        "samples": samples,
        "min": times[0],
        "max": times[-1],
        "mean": sum(time * count for time, count in bins) / samples,
        "percentile_rule": "nearest rank",
    }
    for name, permille in _PERMILLES.items():
        values[name] = times[bisect_left(running, -(-samples * permille // 1000))]
    return _latencies(values, "MoonGen histogram")


def _has_two_columns(above: Section) -> bool:
    """Below a heading or a damaged line, two numbers are some other table's row, or a mask."""
    if not above.lines:
        return bool(re.search(r"netperf|/sys/|/proc/|sysctl|nproc", above.command))
    return len(re.findall(r"[,;]+(?!$)", above.lines[-1])) == 1


def _read_summary(section: Section) -> Reading:
    match = re.search(
        r"Samples: (\d+), Average: (\S+) ns, StdDev: (\S+) ns, Quartiles: (\S+)/(\S+)/(\S+) ns",
        section.lines[0],
    )
    if not match or not int(match[1]):
        raise UnreadableError("MoonGen took no latency samples")
    names = ("mean", "stddev", "p25", "p50", "p75")
    values = dict(zip(names, map(float, match.groups()[1:]), strict=True))
    return _latencies({"samples": int(match[1]), "p99": None, **values}, "MoonGen summary")


LAYOUTS = [
    Layout(_read_pktgen, opens=r"Params: count \d+"),
    Layout(_read_xdpsock, holds=_SOCKET),
    Layout(_read_summary, opens=r".{0,40}Samples: \d+, Average: "),
    Layout(_read_histogram, holds=_BIN, unless=_has_two_columns),
]
